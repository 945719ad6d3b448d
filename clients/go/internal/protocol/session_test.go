package protocol

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
)

var pods = kube.Type{Resource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}}

// pipe is a stream whose other end the test plays.
type pipe struct {
	requests  chan *pb.RunRequest
	responses chan *pb.RunResponse
}

func (p pipe) Send(request *pb.RunRequest) error { p.requests <- request; return nil }

func (p pipe) Recv() (*pb.RunResponse, error) {
	if response, open := <-p.responses; open {
		return response, nil
	}
	return nil, io.EOF
}

func started(t *testing.T) (*Session, pipe) {
	p := pipe{make(chan *pb.RunRequest, 16), make(chan *pb.RunResponse, 16)}
	p.responses <- &pb.RunResponse{Kind: &pb.RunResponse_Started_{Started: &pb.RunResponse_Started{ClaimMillis: 3_600_000}}}
	ctx, abort := context.WithCancelCause(t.Context())
	session, err := Begin(ctx, abort, p, &pb.RunRequest_Begin{Key: &pb.RunKey{}})
	if err != nil {
		t.Fatal(err)
	}
	<-p.requests
	return session, p
}

func TestAClaimCountsFromWhenEachRequestWasSent(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	c := claim{length: 4 * time.Second, until: at(4)}
	c.request(at(1))
	c.request(at(2))
	for _, until := range []int64{4, 5, 6, 6} {
		if !c.holds(at(until-1)) || c.holds(at(until)) {
			t.Errorf("it holds until %v, not %d", c.until.Unix(), until)
		}
		c.confirm()
	}
}

func TestNoWriteStartsOnceTheClaimHasRunOutOrTheStreamHasBroken(t *testing.T) {
	session, p := started(t)
	session.claim.until = time.Now()
	if permit, _, err := session.tryPermit(pods.Resource); permit != nil || err != nil {
		t.Fatalf("got %v, %v", permit, err)
	}
	session.claim.request(time.Now())
	p.responses <- &pb.RunResponse{Kind: &pb.RunResponse_Renewed_{Renewed: &pb.RunResponse_Renewed{}}}
	if _, err := session.Permit(t.Context(), pods.Resource); err != nil {
		t.Fatal(err)
	}

	lost := make(chan error)
	session.OnLoss(func(err error) { lost <- err })
	close(p.responses)
	<-lost
	if _, err := session.Permit(t.Context(), pods.Resource); !errors.Is(err, ErrLost) {
		t.Fatalf("got %v", err)
	}
}

func TestAWriteWithNoAnswerIsUnknownAtTheEnd(t *testing.T) {
	session, p := started(t)
	answered, _ := session.Permit(t.Context(), schema.GroupVersionResource{Resource: "services"})
	answered.Settle(nil)
	for range 2 {
		_, _ = session.Permit(t.Context(), pods.Resource)
	}
	ended := make(chan error)
	go func() { ended <- session.End(&pb.RunRequest_End{}) }()
	if unknown := (<-p.requests).GetEnd().UnknownWrites; len(unknown) != 1 || Resource(unknown[0]) != pods.Resource {
		t.Errorf("got %v", unknown)
	}
	if _, err := session.Permit(t.Context(), pods.Resource); !errors.Is(err, ErrEnded) {
		t.Errorf("got %v", err)
	}
	p.responses <- &pb.RunResponse{Kind: &pb.RunResponse_Ended_{Ended: &pb.RunResponse_Ended{}}}
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

type listing []kube.Object

func (l listing) List(context.Context, kube.Type, kube.Selection) ([]kube.Object, error) {
	return l, nil
}

func TestALargeLiveReadIsObservedInPartsWithoutBodies(t *testing.T) {
	var api listing
	for _, name := range []string{"a", "b", "c"} {
		body := `{"metadata": {"generateName": "` + strings.Repeat("x", partBytes/2) + `"}, "data": "hunter2"}`
		api = append(api, kube.Object{Key: types.NamespacedName{Name: name}, JSON: []byte(body)})
	}
	session, p := started(t)
	var sizes []int
	go func() {
		live := &pb.RunResponse_ReadLive{Id: (<-p.requests).GetRead().Id, Requests: []*pb.RunResponse_ReadLive_Request{{}}}
		p.responses <- &pb.RunResponse{Kind: &pb.RunResponse_ReadLive_{ReadLive: live}}
		for more := true; more; {
			part := (<-p.requests).GetObserved()
			if sizes, more = append(sizes, len(part.Objects)), part.More; strings.Contains(string(part.Objects[0]), "hunter2") {
				t.Error("a body was sent")
			}
		}
		p.responses <- &pb.RunResponse{Kind: &pb.RunResponse_Selected_{Selected: &pb.RunResponse_Selected{Id: live.Id, Places: []uint32{2}}}}
	}()
	found, err := session.Read(t.Context(), api, Read{Type: pods})
	if err != nil || len(found) != 1 || found[0].Key.Name != "c" || !slices.Equal(sizes, []int{2, 1}) {
		t.Errorf("got %d objects in parts of %v, and %v", len(found), sizes, err)
	}
}

func TestAServerIsLeftAfterFourRoundsAlone(t *testing.T) {
	var rounds isolation
	var left []int
	// Each round is the client's server, a colon, and the servers that answered.
	for i, round := range strings.Fields("a:a a:a a:a a:ab a:a a: a:a a:a a:a b:b") {
		server, answered, _ := strings.Cut(round, ":")
		if rounds.shouldLeave(server, strings.Split(answered, "")) {
			left = append(left, i)
		}
	}
	if !slices.Equal(left, []int{8}) {
		t.Errorf("left in the rounds %v", left)
	}
}

package protocol

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/go/internal/pb"
)

var (
	// ErrEnded means that the run is over, and that its claim was never lost.
	ErrEnded = errors.New("the run has ended")
	// ErrLost means that another replica may be running the primary.
	ErrLost = errors.New("the claim was lost")
)

// Stream is the replica's end of a Run call.
type Stream interface {
	Send(*pb.RunRequest) error
	Recv() (*pb.RunResponse, error)
}

// Session is one run, from its claim to its receipt. It renews the claim by itself.
type Session struct {
	Key     types.NamespacedName
	Started *pb.RunResponse_Started

	stream Stream
	// ctx ends with ErrEnded or ErrLost as its cause.
	ctx   context.Context
	abort context.CancelCauseFunc

	// sending is held over a change of state and the message that goes with it.
	sending sync.Mutex
	ending  bool
	writes  map[*Permit]schema.GroupVersionResource

	// mu is never held while sending, so that responses are always taken.
	mu       sync.Mutex
	claim    claim
	renewed  chan struct{}
	lastRead uint64
	reads    map[uint64]*pendingRead
}

// Begin asks for the claim. The session is nil if the run is skipped. The stream must end with ctx.
func Begin(ctx context.Context, abort context.CancelCauseFunc, stream Stream, begin *pb.RunRequest_Begin) (*Session, error) {
	sent := time.Now()
	// The reason for a failure comes with Recv.
	_ = stream.Send(&pb.RunRequest{Kind: &pb.RunRequest_Begin_{Begin: begin}})
	answer, err := stream.Recv()
	if answer.GetStarted() == nil {
		return nil, err
	}
	length := time.Duration(answer.GetStarted().ClaimMillis) * time.Millisecond
	s := &Session{
		Key:     Key(begin.Key.Primary),
		Started: answer.GetStarted(),
		stream:  stream,
		ctx:     ctx,
		abort:   abort,
		writes:  map[*Permit]schema.GroupVersionResource{},
		claim:   claim{length: length, until: sent.Add(length)},
		renewed: make(chan struct{}),
		reads:   map[uint64]*pendingRead{},
	}
	go s.receive()
	go s.renew(length / renewalsPerClaim)
	return s, nil
}

// OnLoss calls f if the claim is lost.
func (s *Session) OnLoss(f func(error)) {
	context.AfterFunc(s.ctx, func() {
		if cause := context.Cause(s.ctx); !errors.Is(cause, ErrEnded) {
			f(cause)
		}
	})
}

func (s *Session) receive() {
	for {
		response, err := s.stream.Recv()
		switch {
		case err != nil:
			s.abort(fmt.Errorf("%w: %v", ErrLost, err))
			return
		case response.GetEnded() != nil:
			s.abort(ErrEnded)
			return
		case response.GetRenewed() != nil:
			s.mu.Lock()
			s.claim.confirm()
			close(s.renewed)
			s.renewed = make(chan struct{})
			s.mu.Unlock()
		default:
			s.answerRead(response)
		}
	}
}

func (s *Session) renew(interval time.Duration) {
	for Pause(s.ctx, interval) {
		s.mu.Lock()
		s.claim.request(time.Now())
		s.mu.Unlock()
		if s.send(&pb.RunRequest{Kind: &pb.RunRequest_Renew_{Renew: &pb.RunRequest_Renew{}}}) != nil {
			return
		}
	}
}

// over says why nothing more may begin. It needs the sending lock.
func (s *Session) over() error {
	if cause := context.Cause(s.ctx); cause != nil || !s.ending {
		return cause
	}
	return ErrEnded
}

func (s *Session) send(request *pb.RunRequest) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if err := s.over(); err != nil {
		return err
	}
	// The reason for a failure comes with Recv.
	_ = s.stream.Send(request)
	return nil
}

// End reports the outcome, and waits until the receipt is stored.
func (s *Session) End(end *pb.RunRequest_End) error {
	silence := time.AfterFunc(2*indexerTimeout, func() { s.abort(fmt.Errorf("%w: the indexer does not answer", ErrLost)) })
	defer silence.Stop()
	s.sending.Lock()
	for resource := range sets.New(slices.Collect(maps.Values(s.writes))...) {
		end.UnknownWrites = append(end.UnknownWrites, TypeKey(resource))
	}
	s.ending = true
	_ = s.stream.Send(&pb.RunRequest{Kind: &pb.RunRequest_End_{End: end}})
	s.sending.Unlock()

	<-s.ctx.Done()
	if cause := context.Cause(s.ctx); !errors.Is(cause, ErrEnded) {
		return cause
	}
	return nil
}

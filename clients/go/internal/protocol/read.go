package protocol

import (
	"context"
	"errors"
	"fmt"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
)

// How much of an Observed is sent at a time.
const partBytes = 1 << 20

// ErrRefused means that a query is invalid, undeclared or one too many. The run goes on.
var ErrRefused = errors.New("the indexer refuses the read")

// API is the API server, for the reads that the index cannot answer.
type API interface {
	List(context.Context, kube.Type, kube.Selection) ([]kube.Object, error)
}

// Read is a query to record.
type Read struct {
	Type  kube.Type
	Query *pb.Query
	// NoObjects spares the result, if the query is only to be recorded.
	NoObjects bool
	// Live takes the result from the API server, as after a write that the indexer cannot follow.
	Live bool
}

type pendingRead struct {
	items  []*pb.RunResponse_Item
	answer chan *pb.RunResponse
}

// Read records a query and answers it. The objects may lack their bodies.
func (s *Session) Read(ctx context.Context, api API, read Read) ([]kube.Object, error) {
	pending := &pendingRead{answer: make(chan *pb.RunResponse, 1)}
	s.mu.Lock()
	s.lastRead++
	id := s.lastRead
	s.reads[id] = pending
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.reads, id)
	}()

	answer, err := s.exchange(ctx, pending, &pb.RunRequest{Kind: &pb.RunRequest_Read_{Read: &pb.RunRequest_Read{
		Id:        id,
		TypeKey:   TypeKey(read.Type.Resource),
		Query:     read.Query,
		Live:      read.Live,
		NoObjects: read.NoObjects,
	}}})
	switch {
	case err != nil:
		return nil, err
	case answer.GetRefused() != nil:
		return nil, fmt.Errorf("%w: %s", ErrRefused, answer.GetRefused().Reason)
	case answer.GetReadLive() != nil:
		return s.readLive(ctx, api, read.Type, answer.GetReadLive(), pending)
	}
	return Unpack(pending.items...)
}

func (s *Session) readLive(ctx context.Context, api API, t kube.Type, live *pb.RunResponse_ReadLive, pending *pendingRead) ([]kube.Object, error) {
	var found []kube.Object
	for _, request := range live.Requests {
		objects, err := api.List(ctx, t, kube.Selection{Namespace: request.Namespace, Name: request.Name, Labels: request.LabelSelector})
		if err != nil {
			return nil, err
		}
		found = append(found, objects...)
	}

	part, size := &pb.RunRequest_Observed{Id: live.Id}, 0
	for _, object := range found {
		if size >= partBytes {
			part.More = true
			if err := s.send(&pb.RunRequest{Kind: &pb.RunRequest_Observed_{Observed: part}}); err != nil {
				return nil, err
			}
			part, size = &pb.RunRequest_Observed{Id: live.Id}, 0
		}
		report, err := s.Report(t.Resource, object)
		if err != nil {
			return nil, err
		}
		part.Objects, size = append(part.Objects, report), size+len(report)
	}
	answer, err := s.exchange(ctx, pending, &pb.RunRequest{Kind: &pb.RunRequest_Observed_{Observed: part}})
	if err != nil {
		return nil, err
	}

	var selected []kube.Object
	for _, place := range answer.GetSelected().GetPlaces() {
		if int(place) >= len(found) {
			return nil, fmt.Errorf("the indexer selected object %d of %d", place, len(found))
		}
		selected = append(selected, found[place])
	}
	return selected, nil
}

func (s *Session) exchange(ctx context.Context, pending *pendingRead, request *pb.RunRequest) (*pb.RunResponse, error) {
	if err := s.send(request); err != nil {
		return nil, err
	}
	select {
	case answer := <-pending.answer:
		return answer, nil
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Session) answerRead(response *pb.RunResponse) {
	found := response.GetFound()
	// At most one of these is set, and an ID is never 0.
	id := max(found.GetId(), response.GetReadLive().GetId(), response.GetSelected().GetId(), response.GetRefused().GetId())
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := s.reads[id]
	if pending == nil {
		return
	}
	if found != nil {
		pending.items = append(pending.items, found.Items...)
	}
	if !found.GetMore() && len(pending.answer) == 0 {
		pending.answer <- response
	}
}

package protocol

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
)

// Permit allows one write to start at once. Until it is settled, the write may or may not have landed.
type Permit struct {
	session  *Session
	resource schema.GroupVersionResource
}

// Permit waits until the claim is known to hold.
func (s *Session) Permit(ctx context.Context, resource schema.GroupVersionResource) (*Permit, error) {
	for {
		permit, renewed, err := s.tryPermit(resource)
		if permit != nil || err != nil {
			return permit, err
		}
		select {
		case <-renewed:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Session) tryPermit(resource schema.GroupVersionResource) (*Permit, <-chan struct{}, error) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if err := s.over(); err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.claim.holds(time.Now()) {
		return nil, s.renewed, nil
	}
	permit := &Permit{s, resource}
	s.writes[permit] = resource
	return permit, nil, nil
}

// Settle reports a definite answer. With nil, there is nothing that the indexer needs to know.
func (p *Permit) Settle(wrote *pb.RunRequest_Wrote) {
	s := p.session
	s.sending.Lock()
	defer s.sending.Unlock()
	delete(s.writes, p)
	if wrote != nil && s.over() == nil {
		wrote.TypeKey = TypeKey(p.resource)
		_ = s.stream.Send(&pb.RunRequest{Kind: &pb.RunRequest_Wrote_{Wrote: wrote}})
	}
}

// Report is as much of an object as the indexer may be sent.
func (s *Session) Report(resource schema.GroupVersionResource, object kube.Object) ([]byte, error) {
	if slices.ContainsFunc(s.Started.BodyTypes, func(key *pb.TypeKey) bool { return Resource(key) == resource }) {
		return object.JSON, nil
	}
	return object.Redacted()
}

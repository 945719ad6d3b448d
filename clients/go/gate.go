package knockon

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
	"knockon.dev/go/internal/protocol"
)

// admit reads the primary, and says whether to reconcile it. If not, the run has passed or failed.
func (r *run) admit() bool {
	ctx := r.controller.ctx
	found, err := r.read(ctx, r.primary, lookup{key: r.key})
	if err != nil {
		return false
	}
	var primary *kube.Object
	if len(found) > 0 {
		primary, r.unread = &found[0], found
		metadata, err := primary.Metadata()
		if r.noteRead(err) != nil {
			return false
		}
		r.owner = metav1.NewControllerRef(&metadata, r.primary.Kind)
	}

	wanted, err := r.isWanted(ctx, primary)
	if err == nil && wanted {
		err = r.recordChildren(ctx)
	}
	r.passed = err == nil && !wanted
	return err == nil && wanted
}

// isWanted puts what the run is for to the operator's own handlers, if they may judge that.
func (r *run) isWanted(ctx context.Context, primary *kube.Object) (bool, error) {
	gate := r.session.Started.Gate
	if gate == nil || len(r.controller.handlers.watches[r.primary]) == 0 {
		return true, nil
	}
	var previous *kube.Object
	if gate.Previous != nil {
		unpacked, err := protocol.Unpack(gate.Previous)
		if r.noteRead(err) != nil {
			return false, err
		}
		previous = &unpacked[0]
	}
	// With nothing to show, the going of a primary is reconciled, unless the last run has judged it.
	if primary == nil && previous == nil {
		return gate.Changed || gate.Unseen, nil
	}
	if r.wants(primaryEvents(r.primary, gate, previous, primary)...) {
		return true, nil
	}
	// A predicate may look for something that only the lost version had, such as an annotation.
	if previous == nil && gate.Changed && !gate.NeverReconciled {
		return true, nil
	}
	// An informer would also have shown the children, any of which can queue their owner.
	if primary == nil || !gate.Unseen && !gate.NeverReconciled {
		return false, nil
	}
	events, err := r.childEvents(ctx)
	return err == nil && r.wants(events...), err
}

// primaryEvents are those that an informer would have shown, as far as they can be told.
func primaryEvents(t *objectType, gate *pb.RunResponse_Gate, previous, current *kube.Object) []event {
	if previous == nil && gate.Changed {
		return []event{{of: t, new: current}, {of: t, new: current, fromEmpty: true}}
	}
	var events []event
	if gate.Unseen {
		events = append(events, event{of: t, new: cmp.Or(current, previous)})
	}
	if previous != nil && (gate.Changed || current == nil || current.Version != previous.Version) {
		events = append(events, event{of: t, old: previous, new: current})
	}
	return events
}

func (r *run) childTypes() []*objectType {
	var types []*objectType
	for t := range r.controller.handlers.watches {
		if r.owner != nil && !t.quiet.Load() {
			types = append(types, t)
		}
	}
	return types
}

// childEvents shows each child as new, and the one that woke the primary as updated too.
func (r *run) childEvents(ctx context.Context) ([]event, error) {
	var events []event
	cause := r.session.Started.Cause
	for _, t := range r.childTypes() {
		children, err := r.read(ctx, t, r.children())
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			events = append(events, event{of: t, new: &child})
			if protocol.Resource(cause.GetTypeKey()) == t.Resource && protocol.Key(cause.GetName()) == child.Key {
				events = append(events, event{of: t, new: &child, fromEmpty: true})
			}
		}
	}
	return events, nil
}

// recordChildren stands for Owns: a child wakes its owner even if Reconcile never reads it.
func (r *run) recordChildren(ctx context.Context) error {
	var reads errgroup.Group
	for _, t := range r.childTypes() {
		reads.Go(func() error { return r.record(ctx, t, r.children()) })
	}
	return reads.Wait()
}

func (r *run) children() lookup {
	return lookup{key: client.ObjectKey{Namespace: r.key.Namespace}, narrow: protocol.Referrers(r.key, r.owner.UID)}
}

package knockon

import (
	"context"
	"errors"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/protocol"
)

// The indexer takes 10,000 queries of a run, and a cache takes any number.
const mostQueries = 9000

// records says whether a change to the type can wake the primary.
func (r *run) records(t *objectType, key client.ObjectKey) bool {
	_, isInput := r.inputs[t]
	return isInput && (!t.quiet.Load() || (t == r.primary && key == r.key))
}

// record makes a query one of the run's, without its result.
func (r *run) record(ctx context.Context, t *objectType, l lookup) error {
	if r.spendQuery() {
		return r.noteRead(r.send(ctx, t, l))
	}
	return r.noteRead(r.recordWhole(ctx, t))
}

func (r *run) send(ctx context.Context, t *objectType, l lookup) error {
	_, err := r.session.Read(ctx, r.controller.manager.api, protocol.Read{Type: t.Type, Query: l.query(), NoObjects: true})
	return err
}

func (r *run) spendQuery() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queries++
	return r.queries <= mostQueries
}

// recordWhole makes any change to the type wake the primary, so that no further read needs recording.
func (r *run) recordWhole(ctx context.Context, t *objectType) error {
	record, _ := r.whole.LoadOrStore(t, sync.OnceValue(func() error { return r.send(ctx, t, lookup{}) }))
	return record.(func() error)()
}

func (r *run) fetch(ctx context.Context, t *objectType, l lookup) ([]kube.Object, error) {
	m := r.controller.manager
	if r.spendQuery() {
		objects, err := r.session.Read(ctx, m.api, protocol.Read{Type: t.Type, Query: l.query()})
		if err != nil {
			return nil, err
		}
		return m.fetchBodies(ctx, t, l, objects)
	}
	if err := r.recordWhole(ctx, t); err != nil {
		return nil, err
	}
	r.mu.Lock()
	hasWritten := slices.ContainsFunc(r.written, func(e event) bool { return e.of == t })
	r.mu.Unlock()
	if hasWritten {
		return m.readLive(ctx, t, l)
	}
	return m.look(ctx, t, l)
}

// read answers a recorded query with whole objects.
func (r *run) read(ctx context.Context, t *objectType, l lookup) ([]kube.Object, error) {
	if t == r.primary && l.key == r.key {
		r.mu.Lock()
		unread := r.unread
		r.unread = nil
		r.mu.Unlock()
		if unread != nil {
			return unread, nil
		}
	}
	objects, err := r.fetch(ctx, t, l)
	if err != nil {
		return nil, r.noteRead(err)
	}
	r.controller.audit.noteRead(r, objects)
	if !l.metadataOnly {
		if l.key.Name != "" && len(objects) == 0 {
			r.see(t, l.key, nil)
		}
		for _, object := range objects {
			r.see(t, object.Key, &object)
		}
	}
	return objects, nil
}

func (r *run) noteRead(err error) error {
	if err == nil || errors.Is(err, protocol.ErrEnded) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.readFailure == nil && r.controller.ctx.Err() == nil {
		r.controller.log.Error(err, "A read failed, so the run will be repeated", "primary", r.key)
	}
	r.readFailure = err
	return err
}

func (r *run) see(t *objectType, key client.ObjectKey, object *kube.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.seen[seenKey{t, key}] = object
	}
}

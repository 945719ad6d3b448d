package knockon

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
	"knockon.dev/go/internal/protocol"
)

// write sends a request under the claim, and reports its answer. The type may be nil. It sends nothing
// if it returns protocol.ErrEnded.
func (r *run) write(t *objectType, request kube.Request, next http.RoundTripper) (*http.Response, error) {
	ctx := request.Context()
	tracked := t != nil && request.ConcernsState() && r.records(t, request.Key) && t.covers(request.Key)
	w := answeredWrite{request: request}
	if tracked && request.Key.Name != "" {
		var err error
		if w.before, err = r.lastSeen(ctx, t, request.Key); err != nil && !errors.Is(err, protocol.ErrRefused) {
			return nil, err
		}
	}
	permit, err := r.session.Permit(ctx, request.Resource)
	if err != nil {
		return nil, err
	}

	outgoing := request.Clone(ctx)
	span, position := r.traceWrite(request, outgoing.Header)
	defer span.End()
	if w.answersWithObject() {
		// The indexer reads JSON, and the handlers need whole objects. Every client can decode those.
		outgoing.Header.Set("Accept", "application/json")
	}
	response, err := next.RoundTrip(outgoing)
	if err == nil && w.answersWithObject() {
		w.body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(w.body))
	}
	if err != nil {
		response = nil
	} else {
		w.status = response.StatusCode
	}

	effect := w.effect()
	if !tracked {
		// Nothing waits for such a write. It is reported only so that `knockon why` can show it.
		permit.Settle(r.report(w, effect, position))
		return response, err
	}
	r.settle(ctx, t, w, effect, permit, position)
	return response, err
}

// lastSeen reads an object unless the run has, so that its write has a known starting point.
func (r *run) lastSeen(ctx context.Context, t *objectType, key client.ObjectKey) (*kube.Object, error) {
	r.mu.Lock()
	object, found := r.seen[seenKey{t, key}]
	r.mu.Unlock()
	if found {
		return object, nil
	}
	objects, err := r.read(ctx, t, lookup{key: key})
	if len(objects) == 0 {
		return nil, err
	}
	return &objects[0], nil
}

// settle leaves the permit open if the write's result is not known, and the primary then runs again.
func (r *run) settle(ctx context.Context, t *objectType, w answeredWrite, e effect, permit *protocol.Permit, position *pb.Trace) {
	if e.kind == unknown {
		return
	}
	if e.kind == indirect {
		// Reading the result live shows it to later reads, and wakes the primary only if it differs.
		read := protocol.Read{Type: t.Type, Query: lookupOf(w.request).query(), NoObjects: true, Live: true}
		if _, err := r.session.Read(ctx, r.controller.manager.api, read); err == nil {
			permit.Settle(nil)
		}
		r.forget(t)
		return
	}
	permit.Settle(r.report(w, e, position))
	if e.kind == conflicted || e.kind == nothing {
		return
	}

	key := w.request.Key
	if e.after != nil {
		key = e.after.Key
	}
	t.noteWrite(key)
	r.see(t, key, e.after)
	r.mu.Lock()
	defer r.mu.Unlock()
	isPrimary := t == r.primary && key == r.key
	if isPrimary {
		r.unread = nil
	}
	// The primary's going is judged in a run of its own.
	if changed := e.after == nil || w.before == nil || e.after.Version != w.before.Version; changed && !r.ended && !(isPrimary && e.after == nil) {
		r.written = append(r.written, event{of: t, old: w.before, new: e.after})
	}
}

// forget drops what the run has seen of a type.
func (r *run) forget(t *objectType) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.seen, func(key seenKey, _ *kube.Object) bool { return key.of == t })
	r.unread = nil
}

// report tells the indexer to expect the write, so that only the operator's handlers can make it wake
// the primary. It is nil if there is nothing to tell.
func (r *run) report(w answeredWrite, e effect, position *pb.Trace) *pb.RunRequest_Wrote {
	wrote := &pb.RunRequest_Wrote{Trace: position}
	earlier := &pb.RunRequest_Wrote_Precondition{Name: protocol.Name(w.request.Key), ResourceVersion: e.basedOn}
	var object []byte
	if e.after != nil {
		var err error
		if object, err = r.session.Report(w.request.Resource, *e.after); err != nil {
			return nil
		}
	}
	switch e.kind {
	case created:
		wrote.Write = &pb.RunRequest_Wrote_Created{Created: object}
	case updated:
		update := &pb.RunRequest_Wrote_Updated{Object: object}
		if e.basedOn != "" {
			update.BasedOn = &e.basedOn
		}
		wrote.Write = &pb.RunRequest_Wrote_Updated_{Updated: update}
	case removed:
		wrote.Write = &pb.RunRequest_Wrote_Removed{Removed: earlier}
		if w.request.Resource == r.primary.Resource && w.request.Key == r.key {
			wrote.Write = &pb.RunRequest_Wrote_Deleted{Deleted: earlier}
		}
	case conflicted:
		wrote.Write = &pb.RunRequest_Wrote_Conflicted{Conflicted: earlier}
	default:
		return nil
	}
	return wrote
}

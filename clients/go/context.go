package knockon

import (
	"context"
	"net/http"
	"runtime"

	"go.opentelemetry.io/otel/trace"
)

type (
	controllerKey struct{}
	outsideKey    struct{}
	runKey        struct{}
)

// outsideRuns marks the context of a runnable or a handler, whose reads wake nothing.
func outsideRuns(ctx context.Context) context.Context {
	return context.WithValue(ctx, outsideKey{}, true)
}

// runIn is the run that a context descends from. It may have ended.
func (m *adapter) runIn(ctx context.Context) *run {
	if r, _ := ctx.Value(runKey{}).(*run); r != nil && r.controller.manager == m {
		return r
	}
	return nil
}

// runsBehind returns the runs that may be making a read. A context that tells nothing, such as
// context.TODO(), could be that of any.
func (m *adapter) runsBehind(ctx context.Context) []*run {
	if r := m.runIn(ctx); r != nil && r.reconciling.Load() {
		return []*run{r}
	}
	if ctx.Value(outsideKey{}) != nil || ctx.Value(http.ServerContextKey) != nil {
		return nil
	}
	var runs []*run
	for _, c := range m.allControllers() {
		c.mu.Lock()
		for _, r := range c.runs {
			if r.reconciling.Load() {
				runs = append(runs, r)
			}
		}
		c.mu.Unlock()
	}
	return runs
}

// runContext has a type of its own, so that it can be told when nothing holds it any more.
type runContext struct{ context.Context }

// context is the one that Reconcile gets. It ends with its parent or with a lost claim, but not with
// the run: operators start goroutines with it that are meant to go on.
func (r *run) context(parent context.Context) context.Context {
	parent = context.WithValue(parent, runKey{}, r)
	if r.span.IsRecording() {
		parent = trace.ContextWithSpan(parent, r.span)
	}
	// A parent with a deadline is cancelled after the reconcile, which releases its children.
	if _, hasDeadline := parent.Deadline(); hasDeadline {
		ctx, cancel := context.WithCancelCause(parent)
		r.session.OnLoss(cancel)
		return ctx
	}
	// Any other lasts as long as the controller, and would keep a child for every run.
	detached, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	r.session.OnLoss(cancel)
	ctx := &runContext{detached}
	runtime.AddCleanup(ctx, func(release func() bool) { release() }, context.AfterFunc(parent, func() { cancel(context.Cause(parent)) }))
	return ctx
}

package knockon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/protocol"
)

// run is one claimed primary, from the gate to the receipt.
type run struct {
	controller *controller
	*declared
	session *protocol.Session
	key     client.ObjectKey
	began   time.Time
	span    trace.Span
	done    chan struct{}

	// These are set by the gate. The owner is nil if the primary has gone.
	owner  *metav1.OwnerReference
	passed bool

	reconciling atomic.Bool
	// failure is what Reconcile returned.
	failure     error
	awaitsRetry atomic.Bool

	// whole has the types that are recorded as a whole, each with the result of doing so.
	whole sync.Map

	mu    sync.Mutex
	ended bool
	// seen has each object as it was last read or written, and nil for one that is absent.
	seen map[seenKey]*kube.Object
	// unread is the primary as the gate read it, until the operator's code asks for it.
	unread []kube.Object
	// written has the events that the run's own writes would have caused.
	written []event
	timer   *time.Duration
	queries int
	// readFailure is kept because operators ignore errors that a cache would never return.
	readFailure error
}

type seenKey struct {
	of  *objectType
	key client.ObjectKey
}

func newRun(c *controller, d *declared, session *protocol.Session) *run {
	return &run{
		controller: c,
		declared:   d,
		session:    session,
		key:        session.Key,
		began:      time.Now(),
		span:       c.manager.tracer.startRun(c.name, session),
		done:       make(chan struct{}),
		seen:       map[seenKey]*kube.Object{},
	}
}

// requeue sets the timer, unless an earlier one is set. It fails if the run has ended.
func (r *run) requeue(delay time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended && (r.timer == nil || delay < *r.timer) {
		r.timer = &delay
	}
	return !r.ended
}

// wants delivers events, and says whether the handlers queue this primary at once. Anything else
// that they queue becomes a timer or a trigger.
func (r *run) wants(events ...event) bool {
	v := r.controller.handlers.deliver(events...)
	wanted := v.failed
	for key, delay := range v.queued {
		switch {
		case r.primary.normalize(key) != r.key:
			r.controller.triggers.AddAfter(trigger{key, "a handler, during the run of another primary"}, delay)
		case delay > 0:
			r.requeue(delay)
		default:
			wanted = true
		}
	}
	return wanted
}

// wakeForOwnWrites asks the handlers only now, because they may need a lock that Reconcile held.
func (r *run) wakeForOwnWrites() {
	r.mu.Lock()
	written := slices.Clone(r.written)
	r.mu.Unlock()
	var cause *event
	for _, e := range written {
		if r.wants(e) {
			cause = &e
		}
	}
	if cause == nil {
		return
	}
	// A trigger says why, but it does not run a primary that has gone. A timer does. The reason names
	// no object, as it is shown to anyone who may see the primary.
	c, reason := r.controller, fmt.Sprintf("its own write to %s", cause.of)
	if r.owner != nil {
		if _, err := c.manager.indexers.Trigger(context.WithoutCancel(c.ctx), c.name, r.key, reason); err == nil {
			return
		}
	}
	r.requeue(0)
}

func (r *run) end() {
	c := r.controller
	defer c.close(r)
	r.wakeForOwnWrites()
	if period := r.primary.scope.SyncPeriod; period > 0 && r.owner != nil && !r.passed {
		r.requeue(period)
	}

	r.mu.Lock()
	end := ending(r.failure, r.readFailure, r.timer)
	end.Pass = r.passed
	// The operator's goroutines may hold the run for long, through its context.
	r.ended, r.seen, r.unread, r.written = true, nil, nil, nil
	r.mu.Unlock()

	outcome := outcomeLabel(end)
	if err := r.session.End(end); err != nil {
		outcome = "abandoned"
		c.log.Error(err, "Run abandoned", "primary", r.key)
	}
	cause := causeLabel(r.session.Started.Cause)
	runsEnded.WithLabelValues(c.name, cause, outcome).Inc()
	c.log.V(1).Info("Run finished", "primary", r.key, "cause", cause, "outcome", outcome, "millis", time.Since(r.began).Milliseconds())
	c.audit.noteEnd(r)
	endRunSpan(r.span, outcome)
}

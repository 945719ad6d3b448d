package knockon

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queue is what the stock controller takes for its work queue. Its workers get claimed primaries
// from it. What is added to it becomes a handler's verdict, a run's timer or a trigger.
type queue struct {
	controller *controller
	limiter    workqueue.TypedRateLimiter[reconcile.Request]
}

func (q *queue) Get() (reconcile.Request, bool) {
	r := q.controller.next()
	if r == nil {
		return reconcile.Request{}, true
	}
	return reconcile.Request{NamespacedName: r.key}, false
}

func (q *queue) Done(request reconcile.Request) {
	if r := q.controller.runOf(request.NamespacedName); r != nil {
		r.end()
	}
}

func (q *queue) Add(request reconcile.Request) { q.AddAfter(request, 0) }

func (q *queue) AddAfter(request reconcile.Request, delay time.Duration) {
	c, key := q.controller, request.NamespacedName
	if c.handlers.capture(key, delay) {
		return
	}
	if r := c.runOf(key); r != nil && delay > 0 && r.requeue(delay) {
		return
	}
	c.triggers.AddAfter(trigger{key, "an event from one of its own sources"}, delay)
}

func (q *queue) AddRateLimited(request reconcile.Request) {
	// The indexer schedules the retry of a failed run, so that it outlasts this process.
	if r := q.controller.runOf(request.NamespacedName); r == nil || !r.awaitsRetry.Load() {
		q.AddAfter(request, max(q.limiter.When(request), time.Millisecond))
	}
}

func (q *queue) Forget(request reconcile.Request)          { q.limiter.Forget(request) }
func (q *queue) NumRequeues(request reconcile.Request) int { return q.limiter.NumRequeues(request) }
func (q *queue) Len() int                                  { return q.controller.triggers.Len() }
func (q *queue) ShuttingDown() bool                        { return q.controller.ctx.Err() != nil }

// ShutDown has nothing to do, as Get ends with the controller's context.
func (q *queue) ShutDown()          {}
func (q *queue) ShutDownWithDrain() {}

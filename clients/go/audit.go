package knockon

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/protocol"
)

const (
	// How long a request waits for its run before it counts as missed.
	auditPatience = 3 * time.Second
	// While the controller stays busy, a request may only be in the backlog.
	auditPatienceWhenBusy = time.Minute
	// A run can begin this long before an informer shows the change that it is for.
	informerLag = 250 * time.Millisecond
)

// audit feeds a controller's handlers from real informers, and logs each request that they queue and
// that no reconcile follows. A nil audit does nothing.
type audit struct {
	controller *controller

	mu sync.Mutex
	// last has each key's latest reconcile.
	last    map[client.ObjectKey]auditedRun
	reading map[*run]sets.Set[string]
	pending map[client.ObjectKey]auditedEvent
	lastEnd time.Time
}

type auditedRun struct {
	began time.Time
	// The resource versions that it read.
	versions sets.Set[string]
}

type auditedEvent struct {
	at      time.Time
	what    string
	version string
}

func (r auditedRun) answers(e auditedEvent) bool {
	return r.began.After(e.at.Add(-informerLag)) || r.versions.Has(e.version)
}

func newAudit(c *controller) *audit {
	return &audit{
		controller: c,
		last:       map[client.ObjectKey]auditedRun{},
		reading:    map[*run]sets.Set[string]{},
		pending:    map[client.ObjectKey]auditedEvent{},
	}
}

func (a *audit) start(ctx context.Context, group *errgroup.Group) error {
	informers, err := a.controller.manager.newCache()
	if err != nil {
		return err
	}
	for t, watches := range a.controller.handlers.watches {
		for _, w := range watches {
			informer, err := informers.GetInformer(ctx, w.like)
			if err == nil {
				_, err = informer.AddEventHandler(auditHandler{a, t, w.handler})
			}
			if err != nil {
				return fmt.Errorf("knockon: auditing %s: %w", t, err)
			}
		}
	}
	group.Go(func() error { return informers.Start(ctx) })
	group.Go(func() error {
		for protocol.Pause(ctx, time.Second) {
			a.report(ctx)
		}
		return nil
	})
	if informers.WaitForCacheSync(ctx) {
		a.controller.log.Info("Audit: real informers are running alongside")
	}
	return nil
}

// auditHandler skips an informer's first list and its resyncs, which are no changes.
type auditHandler struct {
	audit *audit
	of    *objectType
	toolscache.ResourceEventHandler
}

func (h auditHandler) OnAdd(object any, initial bool) {
	if !initial {
		h.show("created", object, func() { h.ResourceEventHandler.OnAdd(object, false) })
	}
}

func (h auditHandler) OnUpdate(before, after any) {
	if before.(client.Object).GetResourceVersion() != after.(client.Object).GetResourceVersion() {
		h.show("updated", after, func() { h.ResourceEventHandler.OnUpdate(before, after) })
	}
}

func (h auditHandler) OnDelete(object any) {
	h.show("deleted", object, func() { h.ResourceEventHandler.OnDelete(object) })
}

func (h auditHandler) show(action string, object any, handle func()) {
	name, _ := toolscache.DeletionHandlingObjectToName(object)
	e := auditedEvent{at: time.Now(), what: fmt.Sprintf("%s %s %s", h.of, name, action)}
	if object, isKnown := object.(client.Object); isKnown && action != "deleted" {
		e.version = object.GetResourceVersion()
	}
	c, v := h.audit.controller, verdict{queued: map[client.ObjectKey]time.Duration{}}
	c.handlers.ask(&v, func() error { handle(); return nil })

	h.audit.mu.Lock()
	defer h.audit.mu.Unlock()
	for key, delay := range v.queued {
		if key = c.joined.Load().primary.normalize(key); delay == 0 && !h.audit.last[key].answers(e) {
			h.audit.pending[key] = e
		}
	}
}

func (a *audit) noteRead(r *run, objects []kube.Object) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.reading[r] == nil {
		a.reading[r] = sets.New[string]()
	}
	for _, object := range objects {
		a.reading[r].Insert(object.Version)
	}
}

func (a *audit) noteEnd(r *run) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	ended := auditedRun{r.began, a.reading[r]}
	delete(a.reading, r)
	a.lastEnd = time.Now()
	if r.passed {
		return
	}
	a.last[r.key] = ended
	if e, waits := a.pending[r.key]; waits && ended.answers(e) {
		delete(a.pending, r.key)
	}
}

func (a *audit) report(ctx context.Context) {
	c := a.controller
	primary := c.joined.Load().primary
	for key, e := range a.overdue() {
		a.mu.Lock()
		_, hasRun := a.last[key]
		a.mu.Unlock()
		// The children of a deleted primary queue it as they go, and there is nothing left to do.
		if found, err := c.manager.look(ctx, primary, lookup{key: key}); err == nil && len(found) == 0 && hasRun {
			continue
		}
		auditMisses.WithLabelValues(c.name).Inc()
		c.log.Info("Audit: an informer queued a request that Knockon did not wake", "request", key, "event", e.what)
	}
}

func (a *audit) overdue() map[client.ObjectKey]auditedEvent {
	c := a.controller
	operator, patience := c.joined.Load().operator, auditPatienceWhenBusy
	if operator.Problem() != nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if operator.HasFreeSlot() && time.Since(a.lastEnd) > time.Second {
		patience = auditPatience
	}
	overdue := map[client.ObjectKey]auditedEvent{}
	for key, e := range a.pending {
		if time.Since(e.at) > patience && c.runOf(key) == nil {
			overdue[key] = e
			delete(a.pending, key)
		}
	}
	return overdue
}

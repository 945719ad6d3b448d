package knockon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	stock "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"knockon.dev/go/internal/protocol"
)

// controller runs one stock controller as one OperatorInputs.
type controller struct {
	manager *adapter
	inner   stock.Controller
	do      reconcile.Reconciler
	// name is the declaration's, and ownName the controller's.
	name, ownName string
	log           logr.Logger

	// The primary type is stated by an option, or else is the watched type of this kind.
	stated client.Object
	kind   schema.GroupKind

	handlers handlers
	triggers workqueue.TypedDelayingInterface[trigger]
	// audit is nil without KNOCKON_AUDIT.
	audit *audit

	// ctx is set before the first worker starts.
	ctx context.Context
	// sourcesStarted is closed by the first worker. The watches are fixed from then on.
	sourcesStarted chan struct{}
	firstWorker    sync.Once
	// The declaration and its operator are set together, once the sources have started.
	joined atomic.Pointer[membership]
	// working is closed once runs may begin.
	working   chan struct{}
	elected   atomic.Bool
	hasWorked atomic.Bool

	mu   sync.Mutex
	runs map[client.ObjectKey]*run
}

type membership struct {
	*declared
	operator *protocol.Operator
}

func newController(m *adapter, inner stock.Controller, name string, do reconcile.Reconciler) *controller {
	c := &controller{
		manager:        m,
		inner:          inner,
		do:             do,
		name:           declarationName(m.choices.name, name),
		ownName:        name,
		triggers:       workqueue.NewTypedDelayingQueue[trigger](),
		sourcesStarted: make(chan struct{}),
		working:        make(chan struct{}),
		runs:           map[client.ObjectKey]*run{},
	}
	c.log = m.log.WithValues("operator", c.name)
	c.handlers.log = c.log
	if m.settings.audit {
		c.audit = newAudit(c)
	}
	return c
}

func (c *controller) NeedLeaderElection() bool { return !c.manager.choices.stateless }

func (c *controller) Start(ctx context.Context) error {
	c.elected.Store(true)
	group, shared := errgroup.WithContext(ctx)
	group.Go(func() error { return c.startInner(shared) })
	group.Go(func() error {
		if err := c.join(shared, group); shared.Err() == nil {
			return err
		}
		return nil
	})
	return group.Wait()
}

// startInner marks the context, by which the cache learns whose source asks for an informer.
func (c *controller) startInner(ctx context.Context) error {
	defer c.triggers.ShutDown()
	c.ctx = ctx
	return c.inner.Start(context.WithValue(ctx, controllerKey{}, c))
}

// join declares the controller, starts what it needs in group, and lets the workers take work.
func (c *controller) join(ctx context.Context, group *errgroup.Group) error {
	m := c.manager
	link, err := m.connect()
	if err != nil {
		return fmt.Errorf("knockon: %w", err)
	}
	d, err := c.declare(ctx)
	if err == nil && m.settings.declare == declareApply {
		err = m.applyDeclaration(ctx, d)
	}
	if err != nil {
		return err
	}
	needs, err := json.Marshal(d.Spec)
	if err != nil {
		return err
	}
	operator := &protocol.Operator{Name: c.name, Replica: link.replica, Indexers: m.indexers, Bus: link.bus, Needs: needs, Log: c.log}
	c.joined.Store(&membership{d, operator})
	group.Go(func() error { operator.Follow(ctx); return nil })
	if !operator.Wait(ctx) {
		return ctx.Err()
	}
	c.hasWorked.Store(true)

	for range triggerWorkers {
		group.Go(func() error { c.sendTriggers(ctx); return nil })
	}
	if c.audit != nil {
		if err := c.audit.start(ctx, group); err != nil {
			return err
		}
	}
	// These triggers are stored before any run begins, so that a primary that is due anyway runs once.
	if !m.choices.stateless {
		c.wakeAll(ctx, "the operator has started")
	}
	close(c.working)
	return nil
}

// problem is what the controller waits for. A standby waits for nothing but its turn.
func (c *controller) problem() error {
	if joined := c.joined.Load(); joined != nil {
		return joined.operator.Problem()
	}
	if c.manager.elects && !c.elected.Load() {
		return nil
	}
	return errors.New("its sources to start")
}

// next waits for a primary that is to be reconciled. It returns nil at shutdown.
func (c *controller) next() *run {
	c.firstWorker.Do(func() {
		c.handlers.freeze()
		close(c.sourcesStarted)
	})
	select {
	case <-c.working:
	case <-c.ctx.Done():
		return nil
	}
	joined := c.joined.Load()
	for {
		session := joined.operator.Next(c.ctx)
		if session == nil {
			return nil
		}
		r := newRun(c, joined.declared, session)
		c.open(r)
		if r.admit() {
			return r
		}
		r.end()
	}
}

// open waits for an earlier run of the key, which may still be reconciling after losing its claim.
func (c *controller) open(r *run) {
	for {
		c.mu.Lock()
		earlier := c.runs[r.key]
		if earlier == nil {
			c.runs[r.key] = r
			c.mu.Unlock()
			return
		}
		c.mu.Unlock()
		<-earlier.done
	}
}

func (c *controller) close(r *run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.runs, r.key)
	close(r.done)
}

func (c *controller) runOf(key client.ObjectKey) *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runs[key]
}

// reconcile stands in for the operator's reconciler.
func (c *controller) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r := c.runOf(request.NamespacedName)
	// The operator's own code has called the controller directly.
	if r == nil || !r.reconciling.CompareAndSwap(false, true) {
		return c.do.Reconcile(ctx, request)
	}
	defer r.reconciling.Store(false)
	r.failure = errPanicked
	result, err := c.do.Reconcile(r.context(ctx), request)
	r.failure = err
	r.awaitsRetry.Store(err != nil && !errors.Is(err, reconcile.TerminalError(nil)))
	return result, err
}

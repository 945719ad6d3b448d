package knockon

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"knockon.dev/go/internal/declare"
	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/protocol"
)

// adapter wraps the stock manager, and replaces its cache and its controllers' queues.
type adapter struct {
	manager.Manager
	choices  choices
	settings settings
	log      logr.Logger

	catalog  *catalog
	api      *kube.Client
	admin    client.Client
	indexers *protocol.Indexers
	tracer   tracer
	// newCache makes a stock cache with the operator's options.
	newCache func() (cache.Cache, error)
	// lease is nil unless the operator is stateless and has leader election.
	lease *lazyLease
	// elects says whether only the leader starts the controllers.
	elects bool

	// connect is set by Start. The first controller calls it, so that it delays no webhook.
	connect func() (connection, error)

	hasWebhooks atomic.Bool
	declaring   sync.Mutex

	mu          sync.Mutex
	started     bool
	controllers []*controller
	// Further caches, which sources may wait for.
	caches   []manager.Runnable
	refusals []error
}

func newAdapter(config *rest.Config, options manager.Options, chosen choices, s settings) (*adapter, error) {
	m := &adapter{choices: chosen, settings: s, elects: options.LeaderElection && !chosen.stateless}
	if options.NewCache != nil {
		m.refuse(errors.New("Options.NewCache is set, and Knockon replaces the cache; use Options.Cache instead"))
	}
	if options.Client.Cache != nil && options.Client.Cache.Reader != nil {
		m.refuse(errors.New("Options.Client.Cache.Reader is set, so reads would wake nothing; leave it unset"))
	}
	if s.declare == declarePrint {
		options.HealthProbeBindAddress, options.PprofBindAddress, options.LeaderElection = "", "", false
	}

	var err error
	if m.api, err = kube.NewClient(config); err != nil {
		return nil, err
	}
	if m.admin, err = client.New(config, client.Options{}); err != nil {
		return nil, err
	}
	m.indexers = protocol.NewIndexers(s.Settings, &declare.Tokens{File: s.TokenFile, API: m.admin})
	if err := m.interceptRequests(config, &options); err != nil {
		return nil, err
	}

	options.NewCache = m.newIndexCache
	base := options.BaseContext
	options.BaseContext = func() context.Context {
		if base == nil {
			return outsideRuns(context.Background())
		}
		return outsideRuns(base())
	}
	stock := options
	if chosen.stateless && options.LeaderElection {
		m.lease = newLazyLease()
		stock.LeaderElectionResourceLockInterface = m.lease
	}
	if m.Manager, err = manager.New(config, stock); err != nil {
		return nil, err
	}
	m.log = m.Manager.GetLogger().WithName("knockon")
	if m.lease != nil {
		if err := m.lease.bind(config, options, m.Manager); err != nil {
			return nil, err
		}
	}
	return m, m.AddReadyzCheck("knockon", m.checkReady)
}

func (m *adapter) refuse(reason error) {
	m.refusals = append(m.refusals, fmt.Errorf("knockon: %w", reason))
}

// GetLogger lets the builder's logger reveal each controller's primary type.
func (m *adapter) GetLogger() logr.Logger {
	logger := m.Manager.GetLogger()
	return logger.WithSink(kindSink{LogSink: logger.GetSink()})
}

func (m *adapter) GetWebhookServer() webhook.Server {
	m.hasWebhooks.Store(true)
	return m.Manager.GetWebhookServer()
}

// Elected is only of use to code that needs a leader.
func (m *adapter) Elected() <-chan struct{} {
	m.lease.require()
	return m.Manager.Elected()
}

// Add takes over a controller, and passes anything else on.
func (m *adapter) Add(runnable manager.Runnable) error {
	runnable, err := m.prepare(runnable)
	if runnable == nil {
		return err
	}
	return m.Manager.Add(runnable)
}

// prepare returns nil for a controller that is refused. Start reports that, unless it is too late.
func (m *adapter) prepare(runnable manager.Runnable) (manager.Runnable, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !isController(runnable) {
		switch runnable.(type) {
		case cache.Cache, hasCache:
			m.caches = append(m.caches, runnable)
		}
		if needsLeader(runnable) {
			m.lease.require()
		}
		return runnable, nil
	}
	c, err := adopt(m, runnable)
	if err == nil && slices.ContainsFunc(m.controllers, func(other *controller) bool { return other.name == c.name }) {
		err = fmt.Errorf("two controllers would both be declared as %q; give one another name", c.name)
	}
	if err == nil {
		m.controllers = append(m.controllers, c)
		return c, nil
	}
	if m.started {
		return nil, fmt.Errorf("knockon: %w", err)
	}
	m.refuse(err)
	return nil, nil
}

func (m *adapter) allControllers() []*controller {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.controllers)
}

func (m *adapter) Start(ctx context.Context) error {
	m.mu.Lock()
	m.started = true
	refusal := errors.Join(m.refusals...)
	m.mu.Unlock()
	if refusal != nil {
		return refusal
	}
	ctx = outsideRuns(ctx)
	if m.settings.declare == declarePrint {
		return m.printDeclarations(ctx)
	}

	// Runs that are under way at shutdown outlast ctx.
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer m.indexers.Close()
	m.connect = sync.OnceValues(func() (connection, error) { return m.dial(lifetime) })
	m.tracer = newTracer(lifetime, m.choices.name, m.log)
	defer m.tracer.shutdown()
	return m.Manager.Start(ctx)
}

type connection struct {
	replica protocol.Replica
	bus     *protocol.Bus
}

func (m *adapter) dial(ctx context.Context) (connection, error) {
	executable, err := build()
	if err != nil {
		return connection{}, fmt.Errorf("reading its own executable: %w", err)
	}
	bus, err := protocol.Connect(ctx, m.settings.Settings, m.log)
	return connection{protocol.Replica{ID: rand.Uint64(), Revision: m.settings.revision, Build: executable}, bus}, err
}

// checkReady fails while a controller that should be taking work cannot.
func (m *adapter) checkReady(*http.Request) error {
	for _, c := range m.allControllers() {
		problem := c.problem()
		// Unready webhooks would make the API server refuse writes, so no outage of Knockon counts.
		if m.hasWebhooks.Load() && (c.hasWorked.Load() || !errors.Is(problem, protocol.ErrUndeclared)) {
			continue
		}
		if problem != nil {
			return fmt.Errorf("%s is waiting for %w", c.name, problem)
		}
	}
	return nil
}

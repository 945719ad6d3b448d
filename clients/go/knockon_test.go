package knockon

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	stock "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// No test here gets as far as making a request.
func offlineConfig() *rest.Config { return &rest.Config{Host: "https://cluster.invalid"} }

var idle = reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })

func offlineManager(t *testing.T, options manager.Options, opts ...Option) *adapter {
	t.Setenv("KNOCKON_INDEXER_URL", "https://indexer.invalid")
	options.Controller = config.Controller{SkipNameValidation: ptr.To(true)}
	mgr, err := NewManager(offlineConfig(), options, append(opts, Name("op"))...)
	if err != nil {
		t.Fatal(err)
	}
	return mgr.(*adapter)
}

func forPods(mgr manager.Manager) *builder.Builder {
	return builder.ControllerManagedBy(mgr).For(&corev1.Pod{})
}

func TestWithoutItsVariablesItIsTheStockManager(t *testing.T) {
	t.Setenv("KNOCKON_INDEXER_URL", "")
	t.Setenv("KNOCKON_DECLARE", "apply")
	cluster := offlineConfig()
	mgr, err := NewManager(cluster, manager.Options{})
	if _, isAdapter := mgr.(*adapter); err != nil || isAdapter || cluster.WrapTransport != nil {
		t.Fatalf("got a %T and %v", mgr, err)
	}
}

func TestAControllerIsAdoptedWithItsPrimaryTypeAndAValidName(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		m := offlineManager(t, manager.Options{}, func(c *choices) { c.stateless = stateless })
		if err := forPods(m).Named("_Pod__GC ").Complete(idle); err != nil {
			t.Fatal(err)
		}
		if c := m.controllers[0]; c.name != "op-pod-gc" || c.kind.String() != "Pod" || c.NeedLeaderElection() == stateless {
			t.Errorf("got %s for %s; needs a leader: %t", c.name, c.kind, c.NeedLeaderElection())
		}
	}
}

type wrapped struct{ stock.Controller }

func TestWhatCannotBeHonouredStopsTheStartWithItsRemedy(t *testing.T) {
	for want, c := range map[string]struct {
		options manager.Options
		build   func(manager.Manager) error
	}{
		`"blind" has no known primary type`: {build: func(mgr manager.Manager) error {
			return builder.ControllerManagedBy(mgr).Named("blind").Watches(&corev1.Pod{}, &handler.EnqueueRequestForObject{}).Complete(idle)
		}},
		`add knockon.Primary("pod", `: {build: func(mgr manager.Manager) error {
			return forPods(mgr).WithLogConstructor(func(*reconcile.Request) logr.Logger { return logr.Discard() }).Complete(idle)
		}},
		`"typed" has a request type of its own; use reconcile.Request`: {build: func(mgr manager.Manager) error {
			do := reconcile.TypedFunc[string](func(context.Context, string) (reconcile.Result, error) { return reconcile.Result{}, nil })
			_, err := stock.NewTyped("typed", mgr, stock.TypedOptions[string]{Reconciler: do})
			return err
		}},
		`"pod" opts out of leader election`: {build: func(mgr manager.Manager) error {
			return forPods(mgr).WithOptions(stock.Options{NeedLeaderElection: ptr.To(false)}).Complete(idle)
		}},
		`both be declared as "op-a-b"`: {build: func(mgr manager.Manager) error {
			return errors.Join(forPods(mgr).Named("a_b").Complete(idle), forPods(mgr).Named("a-b").Complete(idle))
		}},
		"knockon.wrapped has no field Name": {build: func(mgr manager.Manager) error { return mgr.Add(wrapped{}) }},
		"use Options.Cache instead":         {options: manager.Options{NewCache: cache.New}},
		"Options.Client.Cache.Reader":       {options: manager.Options{Client: client.Options{Cache: &client.CacheOptions{Reader: &indexCache{}}}}},
	} {
		m := offlineManager(t, c.options)
		if c.build != nil {
			if err := c.build(m); err != nil {
				t.Fatal(err)
			}
		}
		if err := m.Start(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for variable, value := range map[string]string{
		"KNOCKON_INDEXER_URL":     "indexer:7420",
		"KNOCKON_DECLARE":         "yes",
		"KNOCKON_AUDIT":           "please",
		"KNOCKON_SERVICE_ACCOUNT": "a/b/c",
		"KNOCKON_NATS_USER":       "without-a-password",
	} {
		env := map[string]string{"KNOCKON_INDEXER_URL": "https://a:1, https://b", variable: value}
		if _, err := readSettings(func(name string) string { return env[name] }, "op"); err == nil || !strings.Contains(err.Error(), variable) {
			t.Errorf("%s: got %v", variable, err)
		}
	}
	for _, name := range []string{"", "Job Set"} {
		if _, err := readSettings(func(string) string { return "" }, name); err == nil || !strings.Contains(err.Error(), "knockon.Name") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

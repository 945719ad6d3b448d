package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	knockon "knockon.dev/go"
)

// The Widget whose edits show that the operator has caught up.
const fence = "fence"

// operator describes a controller of Widgets. Only reconcile is required.
type operator struct {
	options    func(*ctrl.Options)
	knockon    []knockon.Option
	env        map[string]string
	predicates []predicate.Predicate
	build      func(ctrl.Manager, *builder.Builder)
	// reconcile gets a Widget with only its name if there is none.
	reconcile func(ctx context.Context, pass *pass) error
}

// pass is one reconcile, with what it returns and what it tells the test.
type pass struct {
	client.Client
	manager ctrl.Manager
	widget  *Widget
	result  ctrl.Result
	says    string
}

func optionsFor(namespace string) ctrl.Options {
	return ctrl.Options{
		Scheme:     scheme,
		Metrics:    metrics.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
}

// environment is held while a manager reads variables that are set for it alone.
var environment sync.Mutex

func (w *world) newManager(o operator) ctrl.Manager {
	options := optionsFor(w.namespace)
	options.Logger = logr.FromSlogHandler(slog.NewTextHandler(&w.log, &slog.HandlerOptions{Level: slog.Level(-1)}))
	if o.options != nil {
		o.options(&options)
	}
	if w.mode == stock {
		return must(ctrl.NewManager(rest.CopyConfig(cluster), options))
	}
	environment.Lock()
	defer environment.Unlock()
	for name, value := range o.env {
		defer os.Setenv(name, os.Getenv(name))
		os.Setenv(name, value)
	}
	opts := append([]knockon.Option{knockon.Name(w.namespace)}, o.knockon...)
	if w.mode == stateless {
		opts = append(opts, knockon.Stateless())
	}
	return must(knockon.NewManager(rest.CopyConfig(cluster), options, opts...))
}

func (w *world) build(o operator) ctrl.Manager {
	mgr := w.newManager(o)
	isFence := predicate.NewPredicateFuncs(func(object client.Object) bool { return object.GetName() == fence })
	b := ctrl.NewControllerManagedBy(mgr).For(&Widget{}, builder.WithPredicates(predicate.Or(isFence, predicate.And(o.predicates...))))
	if o.build != nil {
		o.build(mgr, b)
	}
	w.check(b.Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		p := &pass{Client: mgr.GetClient(), manager: mgr, widget: &Widget{}}
		p.widget.Name = req.Name
		err := client.IgnoreNotFound(p.Get(ctx, req.NamespacedName, p.widget))
		defer func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.runs[req.Name]++
			w.results[req.Name] = p.says
		}()
		if req.Name == fence {
			p.says = p.widget.Spec
		} else if err == nil {
			err = o.reconcile(ctx, p)
		}
		return p.result, err
	})))
	return mgr
}

// start runs the operator until the test ends, or stop is called.
func (w *world) start(o operator) (stop func()) {
	mgr, ended := w.build(o), make(chan error)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { ended <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			w.Error(err)
		}
	})
	w.Cleanup(stop)
	return stop
}

// says waits until the primary's last run has told the test this.
func (w *world) says(name, text string) {
	w.Helper()
	w.eventually(fmt.Sprintf("%s to say %q", name, text), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.results[name] == text
	})
}

// catchUp lets the operator take whatever is due by now, and what that wakes.
func (w *world) catchUp() {
	w.Helper()
	for range 3 {
		w.fences++
		w.says(fence, w.widget(fence, fmt.Sprint(w.fences)).Spec)
	}
}

type runs = map[string]int

// ran asserts exactly these reconciles since the last call.
func (w *world) ran(want runs) {
	w.Helper()
	w.eventually(fmt.Sprint("the runs ", want), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		for name, count := range want {
			if w.runs[name] < count {
				return false
			}
		}
		return true
	})
	w.catchUp()
	w.mu.Lock()
	got := maps.Clone(w.runs)
	clear(w.runs)
	w.mu.Unlock()
	delete(got, fence)
	equal(w, "runs", got, want)
}

// widgets creates so many, and returns one run for each.
func (w *world) widgets(count int) runs {
	each := runs{}
	for i := range count {
		each[w.widget(fmt.Sprint("w", i), "").Name] = 1
	}
	return each
}

// sameName wakes the Widget that is named like the object. Every namespace has the cluster's CA.
var sameName = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
	if object.GetName() == "kube-root-ca.crt" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(object)}}
})

var onGeneration = []predicate.Predicate{predicate.GenerationChangedPredicate{}}

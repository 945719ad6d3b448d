package e2e

import (
	"context"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// elected is a replica with leader election, whose runs say its name.
func elected(w *world, name string) operator {
	return operator{
		options: func(o *ctrl.Options) {
			o.LeaderElection, o.LeaderElectionReleaseOnCancel = true, true
			o.LeaderElectionNamespace, o.LeaderElectionID = w.namespace, "lease"
		},
		reconcile: func(_ context.Context, p *pass) error {
			p.says = name
			return nil
		},
	}
}

func TestOnlyTheLeaderWorksAndItsSuccessorRunsEveryPrimary(t *testing.T) {
	inModes(t, func(w *world) {
		all := w.widgets(8)
		stopFirst := w.start(elected(w, "first"))
		w.ran(all)
		w.start(elected(w, "second"))
		w.eventually("the standby", func() bool { return strings.Count(w.log.String(), "ttempting to acquire leader lease") == 2 })
		for name := range all {
			w.widget(name, "edited")
		}
		w.ran(all)
		for name := range all {
			w.says(name, "first")
		}
		stopFirst()
		w.ran(all)
		for name := range all {
			w.says(name, "second")
		}
	}, stock, leading)
}

func TestAStatelessOperatorHoldsALeaseOnlyForARunnable(t *testing.T) {
	inModes(t, func(w *world) {
		all := w.widgets(4)
		stopFirst := w.start(elected(w, "first"))
		w.ran(all)
		equal(w, "no Lease", apierrors.IsNotFound(api.Get(w.Context(), w.key("lease"), &coordinationv1.Lease{})), true)

		second, leads := elected(w, "second"), make(chan struct{}, 1)
		second.build = func(mgr ctrl.Manager, _ *builder.Builder) {
			w.check(mgr.Add(manager.RunnableFunc(func(context.Context) error { leads <- struct{}{}; return nil })))
		}
		w.start(second)
		w.eventually("the runnable", func() bool { return len(leads) > 0 })
		w.check(api.Get(w.Context(), w.key("lease"), &coordinationv1.Lease{}))
		stopFirst()
		w.widget("w0", "edited")
		w.ran(runs{"w0": 1})
		w.says("w0", "second")
	}, stateless)
}

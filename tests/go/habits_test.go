package e2e

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func watchConfigMaps(_ ctrl.Manager, b *builder.Builder) { b.Watches(&corev1.ConfigMap{}, sameName) }
func ownConfigMaps(_ ctrl.Manager, b *builder.Builder)   { b.Owns(&corev1.ConfigMap{}) }

// sayInput tells the test the value in the ConfigMap that is named like the Widget.
func sayInput(ctx context.Context, p *pass) error {
	var input corev1.ConfigMap
	err := p.Get(ctx, client.ObjectKeyFromObject(p.widget), &input)
	p.says = input.Data["value"]
	return client.IgnoreNotFound(err)
}

func saySpec(_ context.Context, p *pass) error {
	p.says = p.widget.Spec
	return nil
}

func TestAnEditedInputRunsOnlyItsReaderAndARestartRunsAllUnlessStateless(t *testing.T) {
	compare(t, func(w *world) {
		o := operator{reconcile: sayInput, build: func(mgr ctrl.Manager, b *builder.Builder) {
			watchConfigMaps(mgr, b.WithOptions(controller.Options{MaxConcurrentReconciles: 8}))
		}}
		all := w.widgets(24)
		w.widget(fence, "")
		for name := range all {
			w.configMap(name, "old")
		}
		stop := w.start(o)
		w.ran(all)

		edited := runs{}
		for i := range 6 {
			edited[w.configMap(fmt.Sprint("w", i), "new").Name] = 1
		}
		w.ran(edited)
		w.says("w5", "new")

		stop()
		w.configMap("w9", "newer")
		w.start(o)
		if w.mode == stateless {
			all = runs{"w9": 1}
		}
		w.ran(all)
		w.says("w9", "newer")
	})
}

func TestATimestampInTheStatusWakesNothingUnderAPredicate(t *testing.T) {
	compare(t, func(w *world) {
		a := w.widget("a", "1")
		w.start(operator{predicates: onGeneration, reconcile: func(ctx context.Context, p *pass) error {
			patch := client.MergeFrom(p.widget.DeepCopyObject().(*Widget))
			p.widget.Status, p.says = time.Now().String(), p.widget.Spec
			return p.Status().Patch(ctx, p.widget, patch)
		}})
		w.ran(runs{"a": 1})
		w.merge(a, `{"metadata": {"labels": {"by": "someone"}}}`)
		w.ran(runs{})
		w.widget("a", "2")
		w.ran(runs{"a": 1})
		w.says("a", "2")
	})
}

func TestAddingAFinalizerAndReturningProceedsAndAFinalizerThatPollsEnds(t *testing.T) {
	compare(t, func(w *world) {
		const finalizer = "test.knockon.dev/cleanup"
		a, polls := w.widget("a", ""), 0
		w.start(operator{reconcile: func(ctx context.Context, p *pass) error {
			switch {
			case p.widget.UID == "":
				p.says = "gone"
			case p.widget.DeletionTimestamp == nil && controllerutil.AddFinalizer(p.widget, finalizer):
				return p.Update(ctx, p.widget)
			case p.widget.DeletionTimestamp == nil:
				p.says = "proceeded"
			case polls < 3:
				polls++
				p.result.RequeueAfter = 20 * time.Millisecond
			default:
				controllerutil.RemoveFinalizer(p.widget, finalizer)
				return p.Update(ctx, p.widget)
			}
			return nil
		}})
		w.ran(runs{"a": 2})
		w.says("a", "proceeded")
		w.check(api.Delete(w.Context(), a))
		w.ran(runs{"a": 5})
		w.says("a", "gone")
	})
}

func TestATerminatingPrimaryIsStillWokenByItsChildren(t *testing.T) {
	compare(t, func(w *world) {
		a := w.widget("a", "")
		w.merge(a, `{"metadata": {"finalizers": ["test.knockon.dev/held"]}}`)
		w.check(api.Delete(w.Context(), a))
		w.start(operator{build: ownConfigMaps, reconcile: sayInput})
		w.ran(runs{"a": 1})
		w.configMap("a", "late", ownedBy(a))
		w.ran(runs{"a": 1})
		w.says("a", "late")
	})
}

func TestDriftInAChildThatIsNeverReadIsRepaired(t *testing.T) {
	compare(t, func(w *world) {
		w.widget("a", "wanted")
		w.start(operator{build: ownConfigMaps, reconcile: func(ctx context.Context, p *pass) error {
			owner := metav1ac.OwnerReference().WithAPIVersion(widgetVersion.String()).WithKind("Widget").
				WithName(p.widget.Name).WithUID(p.widget.UID).WithController(true)
			child := corev1ac.ConfigMap("child", w.namespace).WithOwnerReferences(owner).WithData(map[string]string{"value": p.widget.Spec})
			return p.Apply(ctx, child, client.FieldOwner("operator"), client.ForceOwnership)
		}})
		// Each of its own writes wakes it once more.
		w.ran(runs{"a": 2})
		child := w.configMap("child", "drifted")
		w.ran(runs{"a": 2})
		w.check(api.Get(w.Context(), w.key("child"), child))
		equal(w, "the child", child.Data["value"], "wanted")
		w.check(api.Delete(w.Context(), child))
		w.ran(runs{"a": 2})
		w.check(api.Get(w.Context(), w.key("child"), child))
	})
}

func byOwner(object client.Object) []string {
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == "Widget" {
		return []string{owner.Name}
	}
	return nil
}

func TestAnIndexByOwnerWakesOnlyTheOwner(t *testing.T) {
	compare(t, func(w *world) {
		all := w.widgets(20)
		w.start(operator{
			build: func(mgr ctrl.Manager, b *builder.Builder) {
				w.check(mgr.GetFieldIndexer().IndexField(w.Context(), &batchv1.Job{}, "owner", byOwner))
				b.Owns(&batchv1.Job{})
			},
			reconcile: func(ctx context.Context, p *pass) error {
				var jobs batchv1.JobList
				err := p.List(ctx, &jobs, client.InNamespace(w.namespace), client.MatchingFields{"owner": p.widget.Name})
				p.says = fmt.Sprint(len(jobs.Items))
				if err != nil || p.widget.Spec == "" || len(jobs.Items) > 0 {
					return err
				}
				job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, GenerateName: "job-"}}
				job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: "Never", Containers: []corev1.Container{{Name: "c", Image: "none"}}}
				return errors.Join(ctrl.SetControllerReference(p.widget, job, scheme), p.Create(ctx, job))
			},
		})
		w.ran(all)
		edited := runs{}
		for i := range 5 {
			edited[w.widget(fmt.Sprint("w", i), "job").Name] = 2
		}
		w.ran(edited)
		w.says("w4", "1")
		w.says("w5", "0")
	})
}

func TestAPredicateSelectsPrimariesAndAChildStillWakesItsOwner(t *testing.T) {
	compare(t, func(w *world) {
		selected := predicate.NewPredicateFuncs(func(object client.Object) bool { return object.GetLabels()["class"] == "ours" })
		a, b := w.widget("a", "1"), w.widget("b", "1")
		w.start(operator{
			predicates: []predicate.Predicate{selected},
			build: func(_ ctrl.Manager, b *builder.Builder) {
				b.Owns(&corev1.ConfigMap{}, builder.WithPredicates(selected))
			},
			reconcile: saySpec,
		})
		w.ran(runs{})
		w.merge(a, `{"metadata": {"labels": {"class": "ours"}}}`)
		w.configMap("theirs", "", ownedBy(b))
		w.widget("b", "2")
		w.ran(runs{"a": 1})
		w.configMap("ours", "", ownedBy(b), labelled("class", "ours"))
		w.ran(runs{"b": 1})
		w.check(api.Delete(w.Context(), w.widget("c", "1")))
		w.check(api.Delete(w.Context(), a))
		w.ran(runs{"a": 1})
	})
}

func TestAPredicateSeesTheVersionThatTheLastRunRead(t *testing.T) {
	compare(t, func(w *world) {
		var lock sync.Mutex
		falls := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			// Reconcile holds this lock during its write.
			lock.Lock()
			defer lock.Unlock()
			return e.ObjectOld.(*Widget).Spec > e.ObjectNew.(*Widget).Spec
		}}
		w.widget("a", "5")
		w.start(operator{predicates: []predicate.Predicate{falls}, reconcile: func(ctx context.Context, p *pass) error {
			lock.Lock()
			defer lock.Unlock()
			patch := client.MergeFrom(p.widget.DeepCopyObject().(*Widget))
			p.widget.Status = p.widget.Spec
			return p.Status().Patch(ctx, p.widget, patch)
		}})
		w.ran(runs{"a": 1})
		w.widget("a", "7")
		w.ran(runs{})
		w.widget("a", "6")
		w.ran(runs{"a": 1})
	})
}

func TestErrorsAndPanicsAreRetriedAndTerminalErrorsAreNot(t *testing.T) {
	compare(t, func(w *world) {
		attempts := runs{}
		for _, name := range []string{"fails", "panics", "requeues", "terminal"} {
			w.widget(name, "")
		}
		w.start(operator{reconcile: func(_ context.Context, p *pass) error {
			name := p.widget.Name
			switch attempts[name]++; {
			case name == "terminal":
				return reconcile.TerminalError(errors.New("hunter2"))
			case attempts[name] > 2:
				return nil
			case name == "panics":
				panic("on purpose")
			case name == "requeues":
				//lint:ignore SA1019 Operators still set it.
				p.result.Requeue = true
				return nil
			}
			return errors.New("on purpose")
		}})
		w.ran(runs{"fails": 3, "panics": 3, "requeues": 3, "terminal": 1})
		if w.mode != stock {
			why := w.prints("it asked for no retry", "why", "widget/terminal")
			equal(w, "the error's text is shown", strings.Contains(why, "hunter2"), false)
		}
	})
}

func TestAReconcilesContextOutlastsItAndEndsWithTheManager(t *testing.T) {
	compare(t, func(w *world) {
		kept := make(chan context.Context, 1)
		w.widget("a", "")
		stop := w.start(operator{reconcile: func(ctx context.Context, _ *pass) error { kept <- ctx; return nil }})
		w.ran(runs{"a": 1})
		ctx := <-kept
		runtime.GC()
		w.check(ctx.Err())
		stop()
		w.eventually("the context to end", func() bool { return ctx.Err() != nil })
	})
}

func TestTheChildOfAnEarlierOwnerOfTheSameNameStillCounts(t *testing.T) {
	compare(t, func(w *world) {
		earlier := w.widget("a", "")
		// The finalizer keeps the child from the garbage collector.
		child := w.configMap("child", "old", ownedBy(earlier), func(c *corev1.ConfigMap) { c.Finalizers = []string{"test.knockon.dev/held"} })
		o := indexed(w, byOwner)
		w.start(o)
		w.says("a", "child=old")
		w.check(api.Delete(w.Context(), earlier))
		w.eventually("the Widget to go", func() bool { return api.Get(w.Context(), w.key("a"), &Widget{}) != nil })
		w.widget("a", "again")
		w.merge(child, `{"data": {"value": "lingering"}}`)
		w.says("a", "child=lingering")
		w.check(api.Delete(w.Context(), child))
		w.merge(child, `{"metadata": {"finalizers": null}}`)
		w.says("a", "")
		equal(w, "the guess was refuted", strings.Contains(w.log.String(), "selects more than"), false)
	})
}

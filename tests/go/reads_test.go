package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	knockon "knockon.dev/go"
)

// toWidget wakes one Widget, whatever has changed.
func toWidget(name string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	})
}

// sayList tells the test the name and value of each ConfigMap in a list.
func sayList(ctx context.Context, p *pass, opts ...client.ListOption) error {
	var list corev1.ConfigMapList
	err := p.List(ctx, &list, opts...)
	var found []string
	for _, item := range list.Items {
		found = append(found, item.Name+"="+item.Data["value"])
	}
	slices.Sort(found)
	p.says = strings.Join(found, " ")
	return err
}

func TestSecretsComeWithTheirValuesAndAnnotationsAndWakeTheirReaders(t *testing.T) {
	compare(t, func(w *world) {
		secret := func(name, value string) {
			metadata := metav1.ObjectMeta{Name: name, Annotations: map[string]string{"note": "n" + value}}
			w.apply(&corev1.Secret{ObjectMeta: metadata, Data: map[string][]byte{"key": []byte(value)}})
		}
		w.widget("a", "")
		secret("x", "1")
		secret("y", "1")
		w.start(operator{
			build: func(_ ctrl.Manager, b *builder.Builder) { b.Watches(&corev1.Secret{}, toWidget("a")) },
			reconcile: func(ctx context.Context, p *pass) error {
				var one corev1.Secret
				var all corev1.SecretList
				partial := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
				err := errors.Join(p.Get(ctx, w.key("x"), &one), p.Get(ctx, w.key("y"), partial), p.List(ctx, &all))
				values := 0
				for _, item := range all.Items {
					values += len(item.Data["key"])
				}
				p.says = fmt.Sprint(string(one.Data["key"]), " ", partial.Annotations["note"], " ", values)
				return err
			},
		})
		w.ran(runs{"a": 1})
		w.says("a", "1 n1 2")
		secret("x", "22")
		w.ran(runs{"a": 1})
		w.says("a", "22 n1 3")
	})
}

func TestTheCachesSelectorsNamespacesAndTransformsApply(t *testing.T) {
	compare(t, func(w *world) {
		ours := labelled("app", "ours")
		w.widget("a", "managed")
		w.configMap("seen", "1", ours)
		w.configMap("unlabelled", "1")
		w.configMap("excluded", "1", ours)
		w.start(operator{
			options: func(o *ctrl.Options) {
				o.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {
					Label: labels.SelectorFromSet(labels.Set{"app": "ours"}),
					Field: fields.OneTermNotEqualSelector("metadata.name", "excluded"),
					Transform: func(object any) (any, error) {
						object.(*corev1.ConfigMap).Data["value"] += "!"
						return object, nil
					},
				}}
			},
			build: func(_ ctrl.Manager, b *builder.Builder) { b.Watches(&corev1.ConfigMap{}, toWidget("a")) },
			reconcile: func(ctx context.Context, p *pass) error {
				err := sayList(ctx, p)
				untouched := &corev1.ConfigMap{Data: map[string]string{"value": "mine"}}
				missing := p.Get(ctx, w.key("unlabelled"), untouched)
				elsewhere := p.Get(ctx, client.ObjectKey{Namespace: "default", Name: "x"}, untouched)
				p.says += fmt.Sprintf(" %t %t %s %t", apierrors.IsNotFound(missing), client.IgnoreNotFound(elsewhere) != nil,
					untouched.Data["value"], len(p.widget.ManagedFields) > 0)
				return err
			},
		})
		w.ran(runs{"a": 1})
		w.says("a", "seen=1! true true mine true")
		w.configMap("unlabelled", "2")
		w.ran(runs{})
		w.configMap("seen", "1")
		w.ran(runs{"a": 1})
		w.says("a", " true true mine true")
	})
}

func TestAReadWakesItsPrimaryThroughAnyClientAndContext(t *testing.T) {
	reads := map[string]func(context.Context, *pass) error{
		"bare context": func(_ context.Context, p *pass) error { return sayInput(context.TODO(), p) },
		"APIReader": func(ctx context.Context, p *pass) error {
			var input corev1.ConfigMap
			defer func() { p.says = input.Data["value"] }()
			return p.manager.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(p.widget), &input)
		},
		"unstructured": func(ctx context.Context, p *pass) error {
			input := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
			defer func() { p.says, _, _ = unstructured.NestedString(input.Object, "data", "value") }()
			return p.manager.GetCache().Get(ctx, client.ObjectKeyFromObject(p.widget), input)
		},
		"clientset": func(ctx context.Context, p *pass) error {
			configMaps := kubernetes.NewForConfigOrDie(p.manager.GetConfig()).CoreV1().ConfigMaps(p.widget.Namespace)
			list, err := configMaps.List(ctx, metav1.ListOptions{LabelSelector: "for=a"})
			for _, item := range list.Items {
				p.says = item.Data["value"]
			}
			return err
		},
	}
	t.Parallel()
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			inModes(t, func(w *world) {
				w.widget("a", "")
				w.configMap("a", "1", labelled("for", "a"))
				w.start(operator{build: watchConfigMaps, reconcile: read})
				w.ran(runs{"a": 1})
				w.configMap("a", "2", labelled("for", "a"))
				w.ran(runs{"a": 1})
				w.says("a", "2")
			}, leading, stateless)
		})
	}
}

func TestATypeThatNothingWatchesWakesOnlyIfItIsDeclaredAndNotQuiet(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		option knockon.Option
		wakes  runs
	}{
		"undeclared": {knockon.Reads(), runs{}},
		"Reads":      {knockon.Reads(&corev1.ConfigMap{}), runs{"a": 1}},
		"Quiet":      {knockon.Quiet(&corev1.ConfigMap{}), runs{}},
	} {
		t.Run(name, func(t *testing.T) {
			inModes(t, func(w *world) {
				w.widget("a", "")
				w.configMap("a", "1")
				w.start(operator{knockon: []knockon.Option{c.option}, reconcile: sayInput})
				w.ran(runs{"a": 1})
				w.says("a", "1")
				w.configMap("a", "2")
				w.ran(c.wakes)
				equal(w, "the option is suggested", strings.Contains(w.log.String(), "knockon.Reads"), name == "undeclared")
			}, stateless)
		})
	}
}

func indexed(w *world, extract client.IndexerFunc, opts ...knockon.Option) operator {
	return operator{
		knockon: opts,
		build: func(mgr ctrl.Manager, b *builder.Builder) {
			w.check(mgr.GetFieldIndexer().IndexField(w.Context(), &corev1.ConfigMap{}, "for", extract))
			b.Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) (requests []ctrl.Request) {
				for _, name := range extract(object) {
					requests = append(requests, ctrl.Request{NamespacedName: w.key(name)})
				}
				return requests
			}))
		},
		reconcile: func(ctx context.Context, p *pass) error {
			return sayList(ctx, p, client.InNamespace(w.namespace), client.MatchingFields{"for": p.widget.Name})
		},
	}
}

func byValue(object client.Object) []string {
	return strings.Fields(object.(*corev1.ConfigMap).Data["value"])
}

func TestAnIndexWithAPathWakesOnlyThoseWhoAskForTheValue(t *testing.T) {
	compare(t, func(w *world) {
		all := w.widgets(3)
		w.start(indexed(w, byValue, knockon.IndexAt(&corev1.ConfigMap{}, "for", "$.data.value")))
		w.ran(all)
		w.configMap("x", "w0")
		w.ran(runs{"w0": 1})
		w.configMap("x", "w1")
		w.ran(runs{"w0": 1, "w1": 1})
		w.says("w0", "")
		w.says("w1", "x=w1")
	})
}

func TestAnIndexThatSelectsMoreThanItSeemsToStillGivesEverything(t *testing.T) {
	t.Parallel()
	ownerOrValue := func(object client.Object) []string { return append(byOwner(object), byValue(object)...) }
	for name, build := range map[string]func(*world) operator{
		"guess": func(w *world) operator { return indexed(w, ownerOrValue) },
		"wrong path": func(w *world) operator {
			return indexed(w, ownerOrValue, knockon.IndexAt(&corev1.ConfigMap{}, "for", "$.data.value"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			compare(t, func(w *world) {
				w.configMap("owned", "", ownedBy(w.widget("a", "")))
				w.configMap("named", "a")
				w.start(build(w))
				w.says("a", "named=a owned=")
				w.configMap("later", "a")
				w.says("a", "later=a named=a owned=")
			})
		})
	}
}

func TestACachedReadNeedsNoLiveContextAndARunMayMakeAnyNumber(t *testing.T) {
	inModes(t, func(w *world) {
		w.widget("a", "")
		w.start(operator{build: watchConfigMaps, reconcile: func(ctx context.Context, p *pass) error {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			var reads errgroup.Group
			reads.SetLimit(32)
			for range 10_001 {
				reads.Go(func() error { return client.IgnoreNotFound(p.Get(ctx, w.key("absent"), &corev1.ConfigMap{})) })
			}
			err := errors.Join(reads.Wait(), sayInput(ctx, p))
			p.says = fmt.Sprint(p.says, err)
			return err
		}})
		w.says("a", "<nil>")
		w.configMap("a", "1")
		w.says("a", "1<nil>")
	}, stock, stateless)
}

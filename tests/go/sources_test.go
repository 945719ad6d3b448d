package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	knockon "knockon.dev/go"
)

func TestAChannelWakesAPrimaryEvenIfItsPredicatesIgnoreIt(t *testing.T) {
	compare(t, func(w *world) {
		events := make(chan event.GenericEvent)
		a := w.widget("a", "")
		w.start(operator{
			predicates: []predicate.Predicate{predicate.NewPredicateFuncs(func(client.Object) bool { return false })},
			build: func(_ ctrl.Manager, b *builder.Builder) {
				b.WatchesRawSource(source.Channel(events, &handler.EnqueueRequestForObject{}))
			},
			reconcile: saySpec,
		})
		w.ran(runs{})
		for range 2 {
			events <- event.GenericEvent{Object: a}
			w.ran(runs{"a": 1})
		}
		if w.mode != stock {
			events <- event.GenericEvent{Object: &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "stray"}}}
			w.logs("A request names no known primary")
		}
	})
}

func TestAControllerWithoutForAndAWatchAddedLaterBothWork(t *testing.T) {
	compare(t, func(w *world) {
		w.widget("a", "")
		w.configMap("a", "1")
		built, read := make(chan func(), 1), make(chan string, 16)
		w.start(operator{
			knockon:   []knockon.Option{knockon.Primary("Second One", &Widget{})},
			reconcile: saySpec,
			build: func(mgr ctrl.Manager, _ *builder.Builder) {
				second := must(controller.New("Second One", mgr, controller.Options{Reconciler: reconcile.Func(
					func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
						var input corev1.ConfigMap
						var late corev1.ServiceAccount
						err := errors.Join(mgr.GetClient().Get(ctx, req.NamespacedName, &input), client.IgnoreNotFound(mgr.GetAPIReader().Get(ctx, req.NamespacedName, &late)))
						if req.Name == "a" {
							read <- input.Data["value"] + late.Name
							return ctrl.Result{}, err
						}
						return ctrl.Result{}, nil
					})}))
				w.check(second.Watch(source.Kind[client.Object](mgr.GetCache(), &corev1.ConfigMap{}, sameName)))
				built <- func() {
					w.check(second.Watch(source.Kind[client.Object](mgr.GetCache(), &corev1.ServiceAccount{}, sameName)))
				}
			},
		})
		next := func(want string) {
			w.Helper()
			w.eventually("a run", func() bool { return len(read) > 0 })
			equal(w, "what it read", <-read, want)
		}
		next("1")
		w.configMap("a", "2")
		next("2")
		(<-built)()
		w.apply(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
		next("2a")
		if w.mode != stock {
			w.logs("Caching a type in this process")
			w.prints(w.namespace+"-second-one", "status")
		}
	})
}

// freeAddress is a port on an address of the test's own, so that no other can take it meanwhile.
func (w *world) freeAddress() *net.TCPAddr {
	number := must(strconv.Atoi(w.namespace[1:]))
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 19, byte(number>>8), byte(number))}))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

func TestAWebhookReadsThroughTheManagersClientAndWakesNothing(t *testing.T) {
	compare(t, func(w *world) {
		address, dir := w.freeAddress(), w.TempDir()
		certificate, key, err := cert.GenerateSelfSignedCertKey(address.IP.String(), nil, nil)
		w.check(errors.Join(err, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600), os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600)))
		w.widget("a", "")
		w.configMap("rule", "first")
		w.start(operator{
			knockon: []knockon.Option{knockon.Reads(&corev1.ConfigMap{})},
			options: func(o *ctrl.Options) {
				o.WebhookServer = webhook.NewServer(webhook.Options{Host: address.IP.String(), Port: address.Port, CertDir: dir})
			},
			build: func(mgr ctrl.Manager, _ *builder.Builder) {
				mgr.GetWebhookServer().Register("/deny", &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, _ admission.Request) admission.Response {
					var rule corev1.ConfigMap
					err := mgr.GetClient().Get(ctx, w.key("rule"), &rule)
					return admission.Denied(fmt.Sprint("rule ", rule.Data["value"], " ", err))
				})})
			},
			// The webhook is called while this run is open.
			reconcile: func(ctx context.Context, p *pass) error {
				p.says = fmt.Sprint(p.Create(ctx, &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "x"}}, client.DryRunAll) != nil)
				return nil
			},
		})
		w.apply(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}, Webhooks: []admissionv1.ValidatingWebhook{{
			Name:                    "deny.test.knockon.dev",
			ClientConfig:            admissionv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://%s/deny", address)), CABundle: certificate},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.namespace}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"limitranges"}},
			}},
		}}})
		deniedBy := func(rule string) {
			w.eventually("the rule "+rule, func() bool {
				err := api.Create(w.Context(), &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "x"}}, client.DryRunAll)
				return strings.Contains(fmt.Sprint(err), "rule "+rule+" <nil>")
			})
		}
		deniedBy("first")
		w.ran(runs{"a": 1})
		w.widget("a", "edited")
		w.ran(runs{"a": 1})
		w.says("a", "true")
		w.configMap("rule", "second")
		deniedBy("second")
		w.ran(runs{})
	})
}

func TestTheAuditNamesARequestThatNoReadStandsBehindAndNoOther(t *testing.T) {
	inModes(t, func(w *world) {
		w.widget("reads", "")
		w.widget("blind", "")
		w.start(operator{env: map[string]string{"KNOCKON_AUDIT": "1"}, build: watchConfigMaps, reconcile: func(ctx context.Context, p *pass) error {
			if p.widget.Name == "blind" {
				return nil
			}
			return sayInput(ctx, p)
		}})
		w.ran(runs{"reads": 1, "blind": 1})
		w.configMap("reads", "1")
		w.ran(runs{"reads": 1})
		// An event just after a run began may be what that run was for, so the edits go on.
		edits := 0
		w.eventually("a report", func() bool {
			if edits++; edits <= 25 {
				w.configMap("blind", fmt.Sprint(edits))
			}
			return strings.Contains(w.log.String(), "Knockon did not wake")
		})
		for line := range strings.Lines(w.log.String()) {
			if strings.Contains(line, "Knockon did not wake") && !strings.Contains(line, "/blind") {
				w.Error(line)
			}
		}
	}, leading, stateless)
}

func TestASecretAsPrimaryRunsForWhatOnlyItsEarlierVersionHad(t *testing.T) {
	compare(t, func(w *world) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s", Annotations: map[string]string{"mirror": "yes"}}}
		w.apply(secret)
		var seen atomic.Value
		w.start(operator{reconcile: saySpec, build: func(mgr ctrl.Manager, _ *builder.Builder) {
			mirrored := func(object client.Object) bool { return object.GetAnnotations()["mirror"] != "" }
			either := predicate.NewPredicateFuncs(mirrored)
			either.UpdateFunc = func(e event.UpdateEvent) bool { return mirrored(e.ObjectOld) || mirrored(e.ObjectNew) }
			w.check(ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{}).WithEventFilter(either).Complete(reconcile.AsReconciler(mgr.GetClient(),
				objectFunc(func(secret *corev1.Secret) { seen.Store(mirrored(secret)) }))))
		}})
		w.eventually("a run", func() bool { return seen.Load() == true })
		w.merge(secret, `{"metadata": {"annotations": null}}`)
		w.eventually("a run for the removal", func() bool { return seen.Load() == false })
	})
}

type objectFunc func(*corev1.Secret)

func (f objectFunc) Reconcile(_ context.Context, secret *corev1.Secret) (ctrl.Result, error) {
	f(secret)
	return ctrl.Result{}, nil
}

func TestAControllerWhoseCRDIsMissingHoldsUpNoOther(t *testing.T) {
	compare(t, func(w *world) {
		w.widget("a", "")
		w.start(operator{reconcile: saySpec, build: func(mgr ctrl.Manager, _ *builder.Builder) {
			missing := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "missing.knockon.dev/v1", "kind": "Gadget"}}
			w.check(ctrl.NewControllerManagedBy(mgr).For(missing).Complete(reconcile.Func(nil)))
		}})
		w.ran(runs{"a": 1})
	})
}

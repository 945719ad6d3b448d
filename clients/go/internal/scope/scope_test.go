package scope

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

func app(name string) labels.Selector { return labels.SelectorFromSet(labels.Set{"app": name}) }

func TestTheDeclaredPartIsWhatEveryNamespaceAgreesOn(t *testing.T) {
	two := map[string]cache.Config{"b": {}, "a": {}}
	for want, s := range map[string]Scope{
		"[] app=x  0s":    New(cache.Options{DefaultNamespaces: two, DefaultLabelSelector: app("x")}, cache.ByObject{}, false),
		"[a b] app=y  0s": New(cache.Options{DefaultNamespaces: two, DefaultLabelSelector: app("x")}, cache.ByObject{Label: app("y")}, true),
		"[]   1m0s":       New(cache.Options{DefaultNamespaces: two, SyncPeriod: ptr.To(time.Minute)}, cache.ByObject{Namespaces: map[string]cache.Config{}}, true),
		"[a b]   0s":      New(cache.Options{DefaultNamespaces: map[string]cache.Config{"a": {LabelSelector: app("x")}}}, cache.ByObject{Namespaces: two}, true),
		"[]   0s":         New(cache.Options{DefaultNamespaces: map[string]cache.Config{"a": {}, "": {LabelSelector: app("x")}}}, cache.ByObject{}, true),
		"[home]  only 0s": New(cache.Options{}, cache.ByObject{Field: fields.ParseSelectorOrDie("metadata.namespace=home,metadata.name=only")}, true),
	} {
		if got := fmt.Sprintf("%v %s %s %s", s.Namespaces(), s.Labels(), s.Name(), s.SyncPeriod); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestManagedFieldsAreKeptUnlessATransformStripsThem(t *testing.T) {
	fussy := func(object any) (any, error) { return object.(*corev1.Pod).Spec.Containers[0], nil }
	for i, transform := range []func(any) (any, error){cache.TransformStripManagedFields(), nil, fussy} {
		if keeps := New(cache.Options{DefaultTransform: transform}, cache.ByObject{}, true).KeepsManagedFields(&corev1.Pod{}); keeps != (i > 0) {
			t.Errorf("transform %d: got %t", i, keeps)
		}
	}
}

func TestFieldSelectorsMatchAsOnTheAPIServer(t *testing.T) {
	body := []byte(`{"spec": {"nodeName": "n", "replicas": 1000000}, "status": {"succeeded": 2}, "source": {"component": "c"}}`)
	for selector, want := range map[string]bool{
		"spec.nodeName=n,spec.replicas=1000000": true,
		"spec.nodeName!=n":                      false,
		"spec.nodeName=n,status.phase=Running":  false,
		"status.phase=,spec.hostNetwork=false":  true,
		"status.successful=2,source=c":          true,
	} {
		if got, err := matchesFields(fields.ParseSelectorOrDie(selector), body); got != want || err != nil {
			t.Errorf("%s: got %t, %v", selector, got, err)
		}
	}
}

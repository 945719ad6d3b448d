package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// How long a condition may take.
const patience = time.Minute

// mode is how an operator's manager is made.
type mode string

const (
	stock     mode = "stock"
	leading   mode = "knockon"
	stateless mode = "stateless"
)

// world is one test's namespace, whose name is also its operator's.
type world struct {
	*testing.T
	mode      mode
	namespace string
	log       journal

	mu sync.Mutex
	// runs counts each primary's reconciles, and results has what the last of them returned.
	runs    map[string]int
	results map[string]string
	fences  int
}

// compare plays one case with the stock manager, and in both of Knockon's modes. All three must meet
// the same expectations, unless the case says otherwise.
func compare(t *testing.T, play func(w *world)) { inModes(t, play, stock, leading, stateless) }

func inModes(t *testing.T, play func(w *world), modes ...mode) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			play(newWorld(t, mode))
		})
	}
}

var worlds atomic.Int32

func newWorld(t *testing.T, mode mode) *world {
	w := &world{T: t, mode: mode, namespace: fmt.Sprintf("t%03d", worlds.Add(1)), runs: map[string]int{}, results: map[string]string{}}
	w.check(api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("runs %v, results %v, log:\n%s", w.runs, w.results, w.log.String())
		}
	})
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (w *world) logs(text string) {
	w.Helper()
	w.eventually("the log to say "+text, func() bool { return strings.Contains(w.log.String(), text) })
}

func (w *world) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.namespace, Name: name}
}

// apply puts an object into the namespace, and fills it with what is stored.
func (w *world) apply(object client.Object) {
	w.Helper()
	object.GetObjectKind().SetGroupVersionKind(must(api.GroupVersionKindFor(object)))
	if object.GetNamespace() == "" && must(api.IsObjectNamespaced(object)) {
		object.SetNamespace(w.namespace)
	}
	patch := client.RawPatch(types.ApplyPatchType, must(json.Marshal(object)))
	w.check(api.Patch(w.Context(), object, patch, client.FieldOwner("test"), client.ForceOwnership))
}

func (w *world) applyAll(manifests []byte) {
	w.Helper()
	for document := range strings.SplitSeq(string(manifests), "---\n") {
		if object := (&unstructured.Unstructured{}); strings.TrimSpace(document) != "" {
			w.check(yaml.Unmarshal([]byte(document), object))
			w.apply(object)
		}
	}
}

func (w *world) widget(name, spec string) *Widget {
	widget := &Widget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	w.apply(widget)
	return widget
}

func (w *world) configMap(name, value string, edits ...func(*corev1.ConfigMap)) *corev1.ConfigMap {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"value": value}}
	for _, edit := range edits {
		edit(object)
	}
	w.apply(object)
	return object
}

func ownedBy(owner *Widget) func(*corev1.ConfigMap) {
	return func(object *corev1.ConfigMap) {
		object.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, widgetVersion.WithKind("Widget"))}
	}
}

func labelled(key, value string) func(*corev1.ConfigMap) {
	return func(object *corev1.ConfigMap) { object.Labels = map[string]string{key: value} }
}

func (w *world) merge(object client.Object, patch string) {
	w.Helper()
	w.check(api.Patch(w.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

package knockon

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/scope"
)

// How long the index is taken to lack a write.
const indexLag = time.Second

// catalog has every type that the process has used.
type catalog struct {
	options cache.Options

	mu    sync.Mutex
	types map[schema.GroupVersionResource]*objectType
}

// objectType is one type as the operator's cache would hold it.
type objectType struct {
	kube.Type
	scope scope.Scope

	// wanted is an empty object of the type once it is watched, indexed or named in an option.
	wanted atomic.Pointer[client.Object]
	quiet  atomic.Bool
	// informed is set once a real informer has it. Its events may then be ahead of the index.
	informed atomic.Bool
	// recent has the keys that the process has just written. The empty key stands for all.
	recent *utilcache.Expiring

	indexes       sync.Map // From indexKey to *fieldIndex.
	undeclaredLog sync.Once
}

// typeOf resolves an object or a list.
func (c *catalog) typeOf(object runtime.Object) (*objectType, error) {
	kind, err := apiutil.GVKForObject(object, c.options.Scheme)
	if err != nil {
		return nil, err
	}
	if _, isList := object.(client.ObjectList); isList && meta.IsListType(object) {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	mapping, err := c.options.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.types[mapping.Resource]; known != nil {
		return known, nil
	}
	var own cache.ByObject
	for other, settings := range c.options.ByObject {
		if otherKind, _ := apiutil.GVKForObject(other, c.options.Scheme); otherKind == kind {
			own = settings
		}
	}
	t := &objectType{Type: kube.Type{Resource: mapping.Resource, Kind: kind, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}}
	t.scope = scope.New(c.options, own, t.Namespaced)
	t.recent = utilcache.NewExpiring()
	t.OnlyName = t.scope.Name()
	c.types[mapping.Resource] = t
	return t, nil
}

// want makes an object's type an input of the controllers that are declared from now on.
func (c *catalog) want(object client.Object) (*objectType, error) {
	t, err := c.typeOf(object)
	if err != nil {
		return nil, err
	}
	empty := t.newLike(object)
	t.wanted.CompareAndSwap(nil, &empty)
	return t, nil
}

// known is nil for a type that no cached read has used.
func (c *catalog) known(resource schema.GroupVersionResource) *objectType {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.types[resource]
}

// inputs are the wanted types, in a stable order.
func (c *catalog) inputs() []*objectType {
	c.mu.Lock()
	defer c.mu.Unlock()
	var inputs []*objectType
	for _, t := range c.types {
		if t.wanted.Load() != nil {
			inputs = append(inputs, t)
		}
	}
	slices.SortFunc(inputs, func(a, b *objectType) int { return strings.Compare(a.Resource.String(), b.Resource.String()) })
	return inputs
}

// itemLike is an empty item of a list.
func (c *catalog) itemLike(t *objectType, list client.ObjectList) (client.Object, error) {
	switch list.(type) {
	case runtime.Unstructured:
		return &unstructured.Unstructured{}, nil
	case *metav1.PartialObjectMetadataList:
		return &metav1.PartialObjectMetadata{}, nil
	}
	item, err := c.options.Scheme.New(t.Kind)
	object, isObject := item.(client.Object)
	if err == nil && !isObject {
		err = fmt.Errorf("a %T has no metadata", item)
	}
	return object, err
}

// normalize drops the namespace of a cluster-scoped object, as a cache does.
func (t *objectType) normalize(key client.ObjectKey) client.ObjectKey {
	if !t.Namespaced {
		key.Namespace = ""
	}
	return key
}

// covers says whether the declared input can hold the key. An empty part stands for any.
func (t *objectType) covers(key client.ObjectKey) bool {
	namespaces := t.scope.Namespaces()
	return (key.Namespace == "" || namespaces == nil || slices.Contains(namespaces, key.Namespace)) &&
		(key.Name == "" || t.OnlyName == "" || t.OnlyName == key.Name)
}

// mayBeBehind says whether the process may know of a change that the index lacks.
func (t *objectType) mayBeBehind(key client.ObjectKey) bool {
	_, isRecent := t.recent.Get(key)
	_, anyIsRecent := t.recent.Get(client.ObjectKey{})
	return isRecent || anyIsRecent || t.informed.Load()
}

// noteWrite sends reads outside runs to the API server for a moment. The index lags more than an
// informer would, and code that works with informers may rely on the difference.
func (t *objectType) noteWrite(key client.ObjectKey) { t.recent.Set(key, nil, indexLag) }

// newLike makes an empty object with the Go type of another.
func (t *objectType) newLike(like client.Object) client.Object {
	object := reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
	object.GetObjectKind().SetGroupVersionKind(t.Kind)
	return object
}

// decode returns an object as the operator's cache would hold it, or nil if it would not.
func (t *objectType) decode(like client.Object, source *kube.Object) (client.Object, error) {
	if source == nil {
		return nil, nil
	}
	var err error
	object := t.newLike(like)
	// An unstructured object would not decode itself without its kind.
	if loose, isLoose := object.(runtime.Unstructured); isLoose {
		var content map[string]any
		err = json.Unmarshal(source.JSON, &content)
		loose.SetUnstructuredContent(content)
	} else {
		err = json.Unmarshal(source.JSON, object)
	}
	if err != nil {
		return nil, fmt.Errorf("decoding %s %s: %w", t, source.Key, err)
	}
	object.GetObjectKind().SetGroupVersionKind(t.Kind)
	return t.scope.Admit(object, source.JSON)
}

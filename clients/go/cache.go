package knockon

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
)

// indexCache answers as the operator's cache would, and holds no objects. The stock cache in it
// stays empty unless someone asks for a real informer.
type indexCache struct {
	cache.Cache
	manager *adapter
}

func (m *adapter) newIndexCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	m.catalog = &catalog{options: options, types: map[schema.GroupVersionResource]*objectType{}}
	m.newCache = func() (cache.Cache, error) { return cache.New(config, options) }
	stock, err := m.newCache()
	return &indexCache{stock, m}, err
}

func (c *indexCache) Get(ctx context.Context, key client.ObjectKey, out client.Object, _ ...client.GetOption) error {
	t, err := c.manager.catalog.typeOf(out)
	if err != nil {
		return err
	}
	if key = t.normalize(key); !t.scope.Knows(key.Namespace) {
		return fmt.Errorf("unable to get %v: the cache's options leave out its namespace", key)
	}
	var found []kube.Object
	// No object has such a key, but the API server would take it for a list.
	if key.Name != "" && (key.Namespace != "" || !t.Namespaced) && isPathSegment(key.Namespace) {
		if found, err = c.manager.read(ctx, t, lookup{key: key, metadataOnly: isMetadata(out)}); err != nil {
			return err
		}
	}
	objects, err := t.decodeAll(out, found, nil)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{Group: t.Kind.Group, Resource: t.Kind.Kind}, key.Name)
	}
	reflect.ValueOf(out).Elem().Set(reflect.ValueOf(objects[0]).Elem())
	return nil
}

func (c *indexCache) List(ctx context.Context, out client.ObjectList, opts ...client.ListOption) error {
	t, err := c.manager.catalog.typeOf(out)
	if err != nil {
		return err
	}
	like, err := c.manager.catalog.itemLike(t, out)
	if err != nil {
		return err
	}
	options := (&client.ListOptions{}).ApplyOptions(opts)
	if options.Continue != "" {
		return errors.New("a cached list cannot be continued")
	}
	if t.Namespaced && options.Namespace != "" && !t.scope.Knows(options.Namespace) {
		return fmt.Errorf("unable to list %s: the cache's options leave out the namespace %s", t, options.Namespace)
	}
	terms, err := t.termsOf(like, options.FieldSelector)
	if err != nil {
		return err
	}

	l := lookup{key: client.ObjectKey{Namespace: options.Namespace}, labels: options.LabelSelector, metadataOnly: isMetadata(like)}
	matching := func(ctx context.Context, read reader, l lookup) ([]client.Object, error) {
		found, err := read(ctx, t, l)
		if err != nil {
			return nil, err
		}
		return t.decodeAll(like, found, func(object client.Object) bool {
			return (options.Namespace == "" || object.GetNamespace() == options.Namespace) &&
				l.selector().Matches(labels.Set(object.GetLabels())) && terms.match(object)
		})
	}
	var objects []client.Object
	if options.Namespace == "" || (t.Namespaced && isPathSegment(options.Namespace)) {
		if objects, err = c.manager.listByFields(ctx, t, terms, l, matching); err != nil {
			return err
		}
	}

	if options.Limit > 0 && int64(len(objects)) > options.Limit {
		objects = objects[:options.Limit]
	}
	items := make([]runtime.Object, len(objects))
	for i, object := range objects {
		items[i] = object
	}
	// The stock cache says this too, so that nobody takes a limited list for a whole one.
	out.SetContinue("continue-not-supported")
	return meta.SetList(out, items)
}

// decodeAll returns the objects that the cache would hold, and that keep accepts if it is set.
func (t *objectType) decodeAll(like client.Object, found []kube.Object, keep func(client.Object) bool) ([]client.Object, error) {
	var objects []client.Object
	for _, source := range found {
		object, err := t.decode(like, &source)
		if err != nil {
			return nil, err
		}
		if object != nil && (keep == nil || keep(object)) {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func isMetadata(object client.Object) bool {
	_, is := object.(*metav1.PartialObjectMetadata)
	return is
}

func isPathSegment(namespace string) bool { return len(rest.IsValidPathSegmentName(namespace)) == 0 }

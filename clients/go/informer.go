package knockon

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// GetInformer gives a starting controller's source a stand-in, and anyone else a real informer.
func (c *indexCache) GetInformer(ctx context.Context, object client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	real := func() (cache.Informer, error) {
		c.noteInformer(object)
		return c.Cache.GetInformer(ctx, object, opts...)
	}
	owner, _ := ctx.Value(controllerKey{}).(*controller)
	if owner == nil || owner.manager != c.manager || owner.handlers.isFrozen() {
		return real()
	}
	t, err := c.manager.catalog.want(object)
	if err != nil {
		return nil, err
	}
	return &standIn{
		Informer: toolscache.NewSharedIndexInformer(&toolscache.ListWatch{}, object, 0, nil),
		keep: func(handler toolscache.ResourceEventHandler) bool {
			return owner.handlers.register(t, watch{object, handler})
		},
		real: real,
	}, nil
}

func (c *indexCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	c.noteInformer(object)
	return c.Cache.GetInformerForKind(ctx, kind, opts...)
}

func (c *indexCache) noteInformer(object client.Object) {
	// The stock cache reports a type that cannot be resolved.
	if t, err := c.manager.catalog.typeOf(object); err == nil && !t.informed.Swap(true) {
		c.manager.log.Info("Caching a type in this process, for a direct GetInformer or a watch that was added after the start", "type", t.String())
	}
}

// standIn keeps the handler of a source.Kind. The informer in it never runs, and only supplies the
// methods that differ between releases.
type standIn struct {
	cache.Informer
	keep func(toolscache.ResourceEventHandler) bool
	real func() (cache.Informer, error)
}

func (s *standIn) HasSynced() bool { return true }

// AddEventHandlerWithOptions is the method that source.Kind calls.
func (s *standIn) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	if s.keep(handler) {
		registration, err := s.Informer.AddEventHandlerWithOptions(handler, options)
		return synced{registration}, err
	}
	informer, err := s.real()
	if err != nil {
		return nil, err
	}
	return informer.AddEventHandlerWithOptions(handler, options)
}

// AddEventHandler is called by code that uses informers directly, and so expects every event.
func (s *standIn) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	informer, err := s.real()
	if err != nil {
		return nil, err
	}
	return informer.AddEventHandler(handler)
}

func (s *standIn) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	informer, err := s.real()
	if err != nil {
		return nil, err
	}
	return informer.AddEventHandlerWithResyncPeriod(handler, period)
}

type synced struct {
	toolscache.ResourceEventHandlerRegistration
}

func (synced) HasSynced() bool { return true }

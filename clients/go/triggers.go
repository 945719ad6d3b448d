package knockon

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/protocol"
)

const (
	triggerWorkers = 4
	// How many triggers of a start-up pass are under way at once.
	triggersInFlight = 16
	retryPause       = time.Second
)

// trigger is a request for a run that no recorded read stands behind.
type trigger struct {
	key client.ObjectKey
	// reason is what `knockon why` shows.
	reason string
}

func (c *controller) sendTriggers(ctx context.Context) {
	for {
		next, shutdown := c.triggers.Get()
		if shutdown {
			return
		}
		c.store(ctx, next)
		c.triggers.Done(next)
	}
}

// store tries until the trigger is stored, or ctx ends.
func (c *controller) store(ctx context.Context, t trigger) {
	key := c.joined.Load().primary.normalize(t.key)
	for pause := time.Duration(0); protocol.Pause(ctx, pause); pause = retryPause {
		found, err := c.manager.indexers.Trigger(ctx, c.name, key, t.reason)
		if found {
			return
		}
		// A name that no object can have is refused outright.
		if code := status.Code(err); code == codes.OK || code == codes.InvalidArgument || code == codes.Internal {
			strayTriggers.WithLabelValues(c.name).Inc()
			c.log.Info("A request names no known primary, and runs only if one appears", "request", key)
			return
		}
		c.log.V(1).Info("Cannot store a trigger yet", "request", key, "reason", err.Error())
	}
}

// wakeAll does what informers do at their start: every object is shown to the handlers as new. It
// returns once the primaries that ask for themselves are triggered.
func (c *controller) wakeAll(ctx context.Context, reason string) {
	primary := c.joined.Load().primary
	woken, anyIgnored := sets.New[client.ObjectKey](), false
	var sending errgroup.Group
	sending.SetLimit(triggersInFlight)
	wake := func(key client.ObjectKey) {
		if key = primary.normalize(key); !woken.Has(key) {
			woken.Insert(key)
			sending.Go(func() error { c.store(ctx, trigger{key, reason}); return nil })
		}
	}
	show := func(t *objectType, object kube.Object) verdict {
		v := c.handlers.deliver(event{of: t, new: &object, initial: true})
		for key := range v.queued {
			wake(key)
		}
		return v
	}

	c.forEach(ctx, primary, func(object kube.Object) {
		if show(primary, object).failed || len(c.handlers.watches[primary]) == 0 {
			wake(object.Key)
		}
		anyIgnored = anyIgnored || !woken.Has(object.Key)
	})
	_ = sending.Wait()

	// Other types can only add primaries that were ignored. Their handlers may be slow, as each can
	// make a list, so no run waits for them.
	if anyIgnored {
		go func() {
			for t := range c.handlers.watches {
				if t != primary && !t.quiet.Load() {
					c.forEach(ctx, t, func(object kube.Object) { show(t, object) })
				}
			}
		}()
	}
}

// forEach visits every object of a type, and after an error some of them again. It holds only a few
// at a time, except for those that must be listed from the API server.
func (c *controller) forEach(ctx context.Context, t *objectType, visit func(kube.Object)) {
	all := lookup{labels: labels.Everything()}
	for pause := time.Duration(0); protocol.Pause(ctx, pause); pause = retryPause {
		var bodiless []kube.Object
		err := c.manager.indexers.LookInParts(ctx, c.name, t.Type, all.query(), func(part []kube.Object) error {
			for _, object := range part {
				if object.JSON == nil {
					bodiless = append(bodiless, object)
				} else {
					visit(object)
				}
			}
			return nil
		})
		if err == nil {
			bodiless, err = c.manager.fetchBodies(ctx, t, all, bodiless)
		}
		if err == nil {
			for _, object := range bodiless {
				visit(object)
			}
			return
		}
		c.log.Info("Waiting to list every object", "type", t.String(), "reason", err.Error())
	}
}

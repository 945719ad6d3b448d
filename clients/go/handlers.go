package knockon

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
)

// handlers are a controller's own predicates and event handlers. No informer feeds them. They are
// asked about single events instead, and what they would queue is their verdict.
type handlers struct {
	log logr.Logger

	registering sync.Mutex
	frozen      bool
	watches     map[*objectType][]watch

	// One event is delivered at a time, as by an informer.
	delivering sync.Mutex
	current    atomic.Pointer[verdict]
}

type watch struct {
	like    client.Object
	handler toolscache.ResourceEventHandler
}

// event is a creation, an update or a deletion, by which of its objects are set.
type event struct {
	of       *objectType
	old, new *kube.Object
	// fromEmpty makes a creation an update from an object that has only its identity.
	fromEmpty bool
	// initial marks a creation as part of an informer's first list.
	initial bool
}

type verdict struct {
	// queued has the shortest delay that each key was queued with.
	queued map[client.ObjectKey]time.Duration
	// failed means that a handler could not be asked, so it might have queued anything.
	failed bool
}

// register keeps a watch, unless the controller has been declared without it.
func (h *handlers) register(t *objectType, w watch) bool {
	h.registering.Lock()
	defer h.registering.Unlock()
	if h.frozen {
		return false
	}
	if h.watches == nil {
		h.watches = map[*objectType][]watch{}
	}
	h.watches[t] = append(h.watches[t], w)
	return true
}

func (h *handlers) freeze() {
	h.registering.Lock()
	defer h.registering.Unlock()
	h.frozen = true
}

func (h *handlers) isFrozen() bool {
	h.registering.Lock()
	defer h.registering.Unlock()
	return h.frozen
}

// deliver puts each event to every handler of its type.
func (h *handlers) deliver(events ...event) verdict {
	v := verdict{queued: map[client.ObjectKey]time.Duration{}}
	for _, e := range events {
		for _, w := range h.watches[e.of] {
			h.ask(&v, func() error { return w.handle(e) })
		}
	}
	return v
}

// ask adds to a verdict whatever is queued from within call.
func (h *handlers) ask(v *verdict, call func() error) {
	h.delivering.Lock()
	defer h.delivering.Unlock()
	h.current.Store(v)
	defer h.current.Store(nil)
	if err := callHandler(call); err != nil {
		h.log.Error(err, "Cannot ask a handler about an event; taking it as wanted")
		v.failed = true
	}
}

func callHandler(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}

var callHandlerName = runtime.FuncForPC(reflect.ValueOf(callHandler).Pointer()).Name()

// capture adds a key to the verdict, if the caller is a handler that is being asked. All sources
// share one queue, so only the call stack tells that from a channel's event at the same moment.
func (h *handlers) capture(key client.ObjectKey, delay time.Duration) bool {
	if h.current.Load() == nil {
		return false
	}
	var stack [64]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(0, stack[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function == callHandlerName {
			h.current.Load().add(key, delay)
			return true
		}
	}
	return false
}

func (v *verdict) add(key client.ObjectKey, delay time.Duration) {
	if earlier, found := v.queued[key]; !found || delay < earlier {
		v.queued[key] = max(delay, 0)
	}
}

// handle shows the event as an informer would, to which an object outside its selectors is absent.
func (w watch) handle(e event) error {
	before, err := e.of.decode(w.like, e.old)
	if err != nil {
		return err
	}
	after, err := e.of.decode(w.like, e.new)
	if err != nil {
		return err
	}
	if e.fromEmpty && after != nil {
		before = e.of.newLike(w.like)
		before.SetNamespace(after.GetNamespace())
		before.SetName(after.GetName())
		before.SetUID(after.GetUID())
	}
	if before != nil && after != nil && before.GetUID() == after.GetUID() {
		w.handler.OnUpdate(before, after)
		return nil
	}
	if before != nil {
		w.handler.OnDelete(before)
	}
	if after != nil {
		w.handler.OnAdd(after, e.initial)
	}
	return nil
}

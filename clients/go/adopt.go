package knockon

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	stock "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type newQueueFunc = func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request]

// isController recognises a controller of any request type.
func isController(runnable manager.Runnable) bool {
	for _, method := range []string{"Reconcile", "Watch", "GetLogger"} {
		if _, found := reflect.TypeOf(runnable).MethodByName(method); !found {
			return false
		}
	}
	return true
}

// adopt replaces a controller's reconciler and queue. They are exported fields of an internal struct,
// so it checks them first. The stock workers, logs and metrics remain.
func adopt(m *adapter, runnable manager.Runnable) (*controller, error) {
	fields := reflect.Indirect(reflect.ValueOf(runnable))
	name, found := field[string](fields, "Name")
	if !found {
		return nil, fmt.Errorf("the controller %T has no field Name; add the one from controller.New to the manager, and not a wrapper", runnable)
	}
	refuse := func(format string, args ...any) (*controller, error) {
		return nil, fmt.Errorf("the controller %q %s", *name, fmt.Sprintf(format, args...))
	}
	inner, isStandard := runnable.(stock.Controller)
	if !isStandard {
		return refuse("has a request type of its own; use reconcile.Request, or run it under a stock manager")
	}
	do, hasDo := field[reconcile.Reconciler](fields, "Do")
	newQueue, hasNewQueue := field[newQueueFunc](fields, "NewQueue")
	if !hasDo || !hasNewQueue {
		return refuse("lacks the fields Do and NewQueue; use controller-runtime 0.21 to 0.25, and add no wrapper to the manager")
	}
	if !needsLeader(runnable) && !m.choices.stateless {
		return refuse("opts out of leader election, but each primary runs on only one replica; if that is enough, add knockon.Stateless()")
	}

	c := newController(m, inner, *name, *do)
	sink, _ := inner.GetLogger().GetSink().(kindSink)
	if c.kind, c.stated = sink.kind, m.choices.primaries[*name]; c.kind.Kind == "" && c.stated == nil {
		return refuse("has no known primary type, as it has no For or a log constructor of its own; add knockon.Primary(%q, &YourType{})", *name)
	}
	*do = reconcile.Func(c.reconcile)
	*newQueue = func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
		return &queue{c, limiter}
	}
	return c, nil
}

// field points to an exported field, if there is one of that name and type.
func field[T any](fields reflect.Value, name string) (*T, bool) {
	if fields.Kind() != reflect.Struct {
		return nil, false
	}
	value := fields.FieldByName(name)
	if !value.CanSet() {
		return nil, false
	}
	pointer, matches := value.Addr().Interface().(*T)
	return pointer, matches
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// declarationName makes an object's name of a controller's, which may be any text.
func declarationName(operator, controller string) string {
	return strings.TrimRight(operator+"-"+strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(controller), "-"), "-"), "-")
}

// kindSink remembers the primary type, which the builder puts on a controller's logger.
type kindSink struct {
	logr.LogSink
	kind schema.GroupKind
}

func (s kindSink) WithValues(pairs ...any) logr.LogSink {
	for i := 1; i < len(pairs); i += 2 {
		switch text, _ := pairs[i].(string); pairs[i-1] {
		case "controllerGroup":
			s.kind.Group = text
		case "controllerKind":
			s.kind.Kind = text
		}
	}
	return kindSink{s.LogSink.WithValues(pairs...), s.kind}
}

func (s kindSink) WithName(name string) logr.LogSink {
	return kindSink{s.LogSink.WithName(name), s.kind}
}

func (s kindSink) WithCallDepth(depth int) logr.LogSink {
	if inner, supports := s.LogSink.(logr.CallDepthLogSink); supports {
		s.LogSink = inner.WithCallDepth(depth)
	}
	return s
}

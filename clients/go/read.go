package knockon

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
	"knockon.dev/go/internal/protocol"
)

const readTimeout = time.Minute

// lookup is what a read asks for. Its result may hold more, which the caller filters out.
type lookup struct {
	// key has no name for a list, and no namespace for one across namespaces.
	key    client.ObjectKey
	labels labels.Selector
	// narrow, if set, is asked of the index in place of the list.
	narrow       *pb.Query
	metadataOnly bool
}

func (l lookup) selector() labels.Selector {
	if l.labels == nil {
		return labels.Everything()
	}
	return l.labels
}

func (l lookup) query() *pb.Query {
	switch {
	case l.key.Name != "":
		return protocol.Get(l.key)
	case l.narrow != nil:
		return l.narrow
	}
	return protocol.List(l.key.Namespace, l.selector())
}

// read answers a cached read, and records it in the runs that may be making it.
func (m *adapter) read(ctx context.Context, t *objectType, l lookup) ([]kube.Object, error) {
	if !t.covers(l.key) {
		return nil, nil
	}
	// A synced cache answers whether or not the context has ended, and operators rely on that.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	runs := m.recorders(ctx, t, l.key)
	switch {
	case len(runs) == 0:
		return m.look(ctx, t, l)
	case len(runs) == 1 && m.runIn(ctx) == runs[0]:
		objects, err := runs[0].read(ctx, t, l)
		if errors.Is(err, protocol.ErrEnded) {
			return m.look(ctx, t, l)
		}
		return objects, err
	case len(runs) == 1 && !t.mayBeBehind(l.key):
		// The caller may be someone else, who must not suffer the run's troubles.
		if objects, err := runs[0].read(ctx, t, l); err == nil {
			return objects, nil
		}
	default:
		recordIn(ctx, runs, t, l)
	}
	// Only the API server's answer is as new as what each of the runs has recorded or written.
	return m.readLive(ctx, t, l)
}

func (m *adapter) recorders(ctx context.Context, t *objectType, key client.ObjectKey) []*run {
	return slices.DeleteFunc(m.runsBehind(ctx), func(r *run) bool { return !r.records(t, key) })
}

// recordIn ignores errors, since a run whose read has failed is repeated.
func recordIn(ctx context.Context, runs []*run, t *objectType, l lookup) {
	for _, r := range runs {
		_ = r.record(context.WithoutCancel(ctx), t, l)
	}
}

// look answers a read that wakes nothing. If the index cannot, the API server does, so that webhooks
// keep working without Knockon.
func (m *adapter) look(ctx context.Context, t *objectType, l lookup) ([]kube.Object, error) {
	if !t.mayBeBehind(l.key) {
		objects, err := m.lookInIndex(ctx, t, l)
		if err == nil {
			return objects, nil
		}
		m.log.V(1).Info("Reading from the API server", "type", t.String(), "reason", err.Error())
	}
	return m.readLive(ctx, t, l)
}

func (m *adapter) lookInIndex(ctx context.Context, t *objectType, l lookup) ([]kube.Object, error) {
	operator := m.operatorFor(t)
	if operator == "" {
		return nil, errors.New("no controller that can run has the type as an input")
	}
	objects, err := m.indexers.Look(ctx, operator, t.Type, l.query())
	if err != nil {
		return nil, err
	}
	return m.fetchBodies(ctx, t, l, objects)
}

// operatorFor names a declaration that should have the type.
func (m *adapter) operatorFor(t *objectType) string {
	controllers, isUndeclared := m.allControllers(), false
	for _, c := range controllers {
		joined := c.joined.Load()
		if joined == nil {
			continue
		}
		if _, isInput := joined.inputs[t]; !isInput {
			isUndeclared = true
		} else if joined.operator.Problem() == nil {
			return c.name
		}
	}
	// A standby does not know its watches, so it leaves the question to the indexer.
	if len(controllers) > 0 && m.elects && !controllers[0].elected.Load() && m.settings.declare != declarePrint {
		return controllers[0].name
	}
	if isUndeclared && t.wanted.Load() == nil {
		undeclaredReads.WithLabelValues(t.String()).Inc()
		t.undeclaredLog.Do(func() {
			m.log.Info("Cached reads of a type that nothing watches go to the API server; knockon.Reads would serve them from the index", "type", t.String())
		})
	}
	return ""
}

// readLive asks the API server, within the namespaces and labels of the operator's cache.
func (m *adapter) readLive(ctx context.Context, t *objectType, l lookup) ([]kube.Object, error) {
	namespaces := t.scope.Namespaces()
	if l.key.Namespace != "" || namespaces == nil {
		namespaces = []string{l.key.Namespace}
	}
	selector := labels.NewSelector()
	for _, s := range []labels.Selector{l.selector(), t.scope.Labels()} {
		selector = selector.Add(protocol.ValidRequirements(s)...)
	}
	var all []kube.Object
	for _, namespace := range namespaces {
		found, err := m.api.List(ctx, t.Type, kube.Selection{Namespace: namespace, Name: l.key.Name, Labels: selector.String(), MetadataOnly: l.metadataOnly && !t.scope.SelectsByField()})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// fetchBodies completes the objects of which the index has only the metadata, as of Secrets, with
// one request. One that has changed or gone meanwhile no longer matches what was recorded, and so
// wakes its reader.
func (m *adapter) fetchBodies(ctx context.Context, t *objectType, l lookup, objects []kube.Object) ([]kube.Object, error) {
	var missing []client.ObjectKey
	for _, object := range objects {
		if object.JSON == nil {
			missing = append(missing, object.Key)
		}
	}
	if len(missing) == 0 {
		return objects, nil
	}
	if len(missing) == 1 {
		l.key = missing[0]
	}
	live, err := m.readLive(ctx, t, l)
	if err != nil {
		return nil, err
	}
	bodies := map[client.ObjectKey]kube.Object{}
	for _, object := range live {
		bodies[object.Key] = object
	}
	for i, object := range objects {
		if object.JSON == nil {
			objects[i] = bodies[object.Key]
		}
	}
	return slices.DeleteFunc(objects, func(object kube.Object) bool { return object.JSON == nil }), nil
}

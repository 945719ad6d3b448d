package knockon

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
	"knockon.dev/go/internal/protocol"
)

// A narrow query is compared with the whole list at one use in so many.
const usesPerCheck = 100

// fieldIndex is a closure, which only this process can evaluate. It filters candidates from the
// index: the primary's children, the objects with the value at a stated path, or else all.
type fieldIndex struct {
	field   string
	like    client.Object
	extract client.IndexerFunc
	// path is set by IndexAt.
	path atomic.Pointer[string]

	uses atomic.Uint64
	// confirmed is set once a narrow query has found something, and all that the whole list did.
	confirmed atomic.Bool
	refuted   atomic.Bool
	wideLog   sync.Once
}

// IndexField only keeps the extractor.
func (c *indexCache) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	t, err := c.manager.catalog.want(object)
	if err != nil {
		return err
	}
	if _, exists := t.indexes.LoadOrStore(indexKey{reflect.TypeOf(object), field}, &fieldIndex{field: field, like: object, extract: extract}); exists {
		return fmt.Errorf("indexer conflict: %s already has the field index %q", t, field)
	}
	return nil
}

// indexKey has the Go type, as a cache keeps typed, unstructured and metadata objects apart.
type indexKey struct {
	goType reflect.Type
	field  string
}

func (t *objectType) index(like client.Object, field string) *fieldIndex {
	found, _ := t.indexes.Load(indexKey{reflect.TypeOf(like), field})
	index, _ := found.(*fieldIndex)
	return index
}

func (t *objectType) hasIndexes() bool {
	for range t.indexes.Range {
		return true
	}
	return false
}

func (t *objectType) indexPaths() []string {
	var paths []string
	for _, index := range t.indexes.Range {
		if path := index.(*fieldIndex).path.Load(); path != nil {
			paths = append(paths, *path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// term is one part of a MatchingFields.
type term struct {
	*fieldIndex
	value string
}

type terms []term

func (t *objectType) termsOf(like client.Object, selector fields.Selector) (terms, error) {
	if selector == nil {
		return nil, nil
	}
	var all terms
	for _, r := range selector.Requirements() {
		if r.Operator == selection.NotEquals {
			return nil, errors.New("non-exact field matches are not supported by the cache")
		}
		index := t.index(like, r.Field)
		if index == nil {
			return nil, fmt.Errorf("index with name field:%s does not exist", r.Field)
		}
		all = append(all, term{index, r.Value})
	}
	return all, nil
}

func (t term) match(object client.Object) bool { return slices.Contains(t.extract(object), t.value) }

func (all terms) match(object client.Object) bool {
	return !slices.ContainsFunc(all, func(t term) bool { return !t.match(object) })
}

// narrowQuery should find every object that has the value. It is nil if there is no such query.
func (t term) narrowQuery(r *run, of *objectType, namespace string) *pb.Query {
	if t.refuted.Load() {
		return nil
	}
	if path := t.path.Load(); path != nil && slices.Contains(r.inputs[of], *path) {
		return protocol.Indexed(namespace, *path, t.value)
	}
	// Children are in their owner's namespace, so they cannot stand for a list of another.
	if r.owner != nil && (r.key.Namespace == "" || r.key.Namespace == namespace) && t.followsOwner(of.newLike(t.like), r.key.Namespace, *r.owner) {
		return r.children().narrow
	}
	return nil
}

// followsOwner guesses that this is an index by owner: an empty object has the value only if owned.
func (t term) followsOwner(empty client.Object, namespace string, owner metav1.OwnerReference) (follows bool) {
	// An extractor may expect more of an object.
	defer func() { _ = recover() }()
	empty.SetNamespace(namespace)
	if t.match(empty) {
		return false
	}
	empty.SetOwnerReferences([]metav1.OwnerReference{owner})
	return t.match(empty)
}

type (
	reader  func(context.Context, *objectType, lookup) ([]kube.Object, error)
	matcher func(context.Context, reader, lookup) ([]client.Object, error)
)

// listByFields records the narrowest query that is believed to hold the result.
func (m *adapter) listByFields(ctx context.Context, t *objectType, all terms, whole lookup, matching matcher) ([]client.Object, error) {
	r := m.runIn(ctx)
	if r == nil || !r.reconciling.Load() || !r.records(t, whole.key) {
		return matching(ctx, m.read, whole)
	}
	for _, term := range all {
		narrow := whole
		if narrow.narrow = term.narrowQuery(r, t, whole.key.Namespace); narrow.narrow == nil {
			continue
		}
		found, err := matching(ctx, m.read, narrow)
		if uses := term.uses.Add(1); err != nil || (uses%usesPerCheck != 0 && (term.confirmed.Load() || uses > usesPerCheck)) {
			return found, err
		}
		misses, err := m.misses(context.WithoutCancel(ctx), found, narrow, whole, matching)
		if err != nil {
			return nil, err
		}
		if !misses {
			term.confirmed.CompareAndSwap(false, len(found) > 0)
			return found, nil
		}
		m.refute(t, term.fieldIndex)
	}
	for _, term := range all {
		term.wideLog.Do(func() {
			m.log.Info("A list by this field is woken by every object of its type in the namespace; knockon.IndexAt would narrow that", "type", t.String(), "field", term.field)
		})
	}
	return matching(ctx, m.read, whole)
}

// misses says whether the whole list has an object that the narrow query lacks. Objects change
// between reads, so one counts only if it is in the list both before and after a query without it.
func (m *adapter) misses(ctx context.Context, found []client.Object, narrow, whole lookup, matching matcher) (bool, error) {
	suspects, err := matching(ctx, m.look, whole)
	if suspects = without(suspects, found); err != nil || len(suspects) == 0 {
		return false, err
	}
	if found, err = matching(ctx, m.lookInIndex, narrow); err != nil {
		// Without the index nothing can be told, and the next use checks again.
		return false, nil
	}
	after, err := matching(ctx, m.lookInIndex, whole)
	suspects = without(suspects, found)
	return err == nil && len(without(suspects, after)) < len(suspects), nil
}

// without returns the objects that others does not have in the same version.
func without(objects, others []client.Object) []client.Object {
	versions := map[client.ObjectKey]string{}
	for _, other := range others {
		versions[client.ObjectKeyFromObject(other)] = other.GetResourceVersion()
	}
	return slices.DeleteFunc(slices.Clone(objects), func(object client.Object) bool {
		version, found := versions[client.ObjectKeyFromObject(object)]
		return found && version == object.GetResourceVersion()
	})
}

// refute stops narrowing, and runs again whatever may have acted on too short a list.
func (m *adapter) refute(t *objectType, index *fieldIndex) {
	if index.refuted.Swap(true) {
		return
	}
	m.log.Info("A field index selects more than its owner or its path suggested; running every primary again", "type", t.String(), "field", index.field)
	for _, c := range m.allControllers() {
		if c.hasWorked.Load() {
			go c.wakeAll(c.ctx, "a list by a field index may have been incomplete")
		}
	}
}

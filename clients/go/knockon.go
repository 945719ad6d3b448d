// Package knockon runs a controller-runtime operator on Knockon's shared watches. Replace the call
// of ctrl.NewManager, and nothing else:
//
//	mgr, err := knockon.NewManager(cfg, ctrl.Options{}, knockon.Name("jobset"))
//
// The operator then holds no informer cache. What a reconcile reads is what wakes it next, and its
// own predicates and handlers judge changes to its primary and its own writes. The manual's page
// docs/go.md says what differs from the stock manager.
package knockon

import (
	"os"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// NewManager stands in for ctrl.NewManager. It returns the stock manager unless KNOCKON_INDEXER_URL
// is set, or KNOCKON_DECLARE is "print".
//
// It wraps the transport of config in place, so that it sees the requests of every client that is
// later made from it.
func NewManager(config *rest.Config, options manager.Options, opts ...Option) (manager.Manager, error) {
	if config == nil || (os.Getenv("KNOCKON_INDEXER_URL") == "" && os.Getenv("KNOCKON_DECLARE") != declarePrint) {
		return manager.New(config, options)
	}
	var chosen choices
	for _, opt := range opts {
		opt(&chosen)
	}
	settings, err := readSettings(os.Getenv, chosen.name)
	if err != nil {
		return nil, err
	}
	m, err := newAdapter(config, options, chosen, settings)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Option tells Knockon something about the operator. The stock manager ignores it.
type Option func(*choices)

type choices struct {
	name      string
	stateless bool
	primaries map[string]client.Object
	reads     []client.Object
	quiet     []client.Object
	paths     []indexPath
}

type indexPath struct {
	object      client.Object
	field, path string
}

// Name is required. Each controller is declared as the OperatorInputs "<name>-<controller>".
func Name(name string) Option {
	return func(c *choices) { c.name = name }
}

// Stateless says that no reconcile leaves anything in memory that a later one needs. Every replica
// then takes work, and a restart runs nothing. A Lease is held only for other runnables.
func Stateless() Option {
	return func(c *choices) { c.stateless = true }
}

// Primary gives the type that a controller's requests name. It is needed for a controller that is
// built without For, or with a log constructor of its own.
func Primary(controller string, object client.Object) Option {
	return func(c *choices) {
		if c.primaries == nil {
			c.primaries = map[string]client.Object{}
		}
		c.primaries[controller] = object
	}
}

// Reads declares types that the operator reads through its cache and does not watch. They then come
// from the index and wake their readers. Otherwise each such read goes to the API server.
func Reads(objects ...client.Object) Option {
	return func(c *choices) { c.reads = append(c.reads, objects...) }
}

// Quiet declares types whose changes wake nobody, for those that change often and do not matter.
// A controller is still woken by its own primary.
func Quiet(objects ...client.Object) Option {
	return func(c *choices) { c.quiet = append(c.quiet, objects...) }
}

// IndexAt gives the JSONPath that yields the values of an index from IndexField, such as
// "$.spec.nodeName". A list by that field is then woken only by the objects that have the value.
func IndexAt(object client.Object, field, path string) Option {
	return func(c *choices) { c.paths = append(c.paths, indexPath{object, field, path}) }
}

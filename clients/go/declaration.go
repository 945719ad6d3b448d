package knockon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"knockon.dev/go/internal/declare"
	"knockon.dev/go/internal/pb"
	"knockon.dev/go/internal/protocol"
)

// declared is what one controller has been declared with.
type declared struct {
	declare.Declaration
	primary *objectType
	// inputs has the primary's type too, and for each type its declared index paths.
	inputs map[*objectType][]string
}

// How long a controller waits for the sources of the others. One of them may lack a CRD that this one
// is about to install.
const sourcesTimeout = 5 * time.Second

// awaitSources waits for every controller's, since any controller may read what another watches.
func (c *controller) awaitSources(ctx context.Context) error {
	select {
	case <-c.sourcesStarted:
	case <-ctx.Done():
		return ctx.Err()
	}
	others, cancel := context.WithTimeout(ctx, sourcesTimeout)
	defer cancel()
	if c.manager.settings.declare == declarePrint {
		others = ctx
	}
	for _, other := range c.manager.allControllers() {
		select {
		case <-other.sourcesStarted:
		case <-others.Done():
			c.log.Info("Not waiting for another controller's sources; types that only it watches are read from the API server", "controller", other.ownName)
			return ctx.Err()
		}
	}
	return nil
}

func (c *controller) declare(ctx context.Context) (*declared, error) {
	m := c.manager
	if err := c.awaitSources(ctx); err != nil {
		return nil, err
	}
	primary, err := c.primaryType()
	if err == nil {
		err = m.wantNamedTypes()
	}
	if err != nil {
		return nil, fmt.Errorf("knockon: declaring the controller %q: %w", c.ownName, err)
	}

	d := &declared{primary: primary, inputs: map[*objectType][]string{}}
	d.Name, d.Spec = c.name, declare.Spec{
		ServiceAccount: m.settings.account,
		Revision:       m.settings.revision,
		// The controller's finalizers are not known, and it may act on a deletion without one.
		RunAfterDeletion:    true,
		RunWhileTerminating: true,
	}
	for _, t := range m.catalog.inputs() {
		input := t.input()
		// Handlers and indexes know an owner by its name, so the child of an earlier one counts too.
		if len(c.handlers.watches[t]) > 0 || t.hasIndexes() {
			input.References = []declare.Reference{{Name: fmt.Sprintf("$.metadata.ownerReferences[?@.kind==%q].name", primary.Kind.Kind)}}
		}
		d.inputs[t] = input.Indexes
		if t == primary {
			d.Spec.Primary = input
		} else {
			d.Spec.Inputs = append(d.Spec.Inputs, input)
		}
	}
	return d, nil
}

func (c *controller) primaryType() (*objectType, error) {
	if c.stated != nil {
		return c.manager.catalog.want(c.stated)
	}
	var found []*objectType
	for t := range c.handlers.watches {
		if t.Kind.GroupKind() == c.kind {
			found = append(found, t)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("it watches %d versions of %s; add knockon.Primary(%q, &YourType{})", len(found), c.kind, c.ownName)
	}
	return found[0], nil
}

// wantNamedTypes resolves the types that the options name. Their CRDs may not have existed earlier.
func (m *adapter) wantNamedTypes() error {
	for _, object := range slices.Concat(
		m.choices.reads,
		m.choices.quiet,
		slices.Collect(maps.Values(m.choices.primaries)),
		slices.Collect(maps.Keys(m.catalog.options.ByObject)),
	) {
		t, err := m.catalog.want(object)
		switch {
		case meta.IsNoMatchError(err) && m.settings.declare != declarePrint:
			m.log.Info("Leaving out an input that the cluster does not have", "reason", err.Error())
		case err != nil:
			return err
		case slices.Contains(m.choices.quiet, object):
			t.quiet.Store(true)
		}
	}
	for _, at := range m.choices.paths {
		t, err := m.catalog.typeOf(at.object)
		if err != nil {
			return err
		}
		index := t.index(at.object, at.field)
		if index == nil {
			return fmt.Errorf("knockon.IndexAt names the field %q of %s, for which IndexField was not called", at.field, t)
		}
		index.path.Store(&at.path)
	}
	return nil
}

var selectorOperators = map[pb.Requirement_Test]metav1.LabelSelectorOperator{
	pb.Requirement_TEST_IN:             metav1.LabelSelectorOpIn,
	pb.Requirement_TEST_NOT_IN:         metav1.LabelSelectorOpNotIn,
	pb.Requirement_TEST_EXISTS:         metav1.LabelSelectorOpExists,
	pb.Requirement_TEST_DOES_NOT_EXIST: metav1.LabelSelectorOpDoesNotExist,
}

// input holds at least what the cache would. The rest of its options are applied in the process.
func (t *objectType) input() declare.Input {
	input := declare.Input{
		Group:         t.Resource.Group,
		Version:       t.Resource.Version,
		Resource:      t.Resource.Resource,
		Namespaces:    t.scope.Namespaces(),
		Indexes:       t.indexPaths(),
		ManagedFields: t.scope.KeepsManagedFields(*t.wanted.Load()),
	}
	if t.OnlyName != "" {
		input.Names = []string{t.OnlyName}
	}
	var selector metav1.LabelSelector
	for _, r := range protocol.Requirements(t.scope.Labels()) {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: r.Key, Operator: selectorOperators[r.Test], Values: r.Values})
		input.LabelSelector = &selector
	}
	return input
}

func (m *adapter) manifests(declarations ...declare.Declaration) declare.Manifests {
	return declare.Manifests{Operator: m.choices.name, Account: m.settings.account, Watcher: m.settings.watcher, Declarations: declarations}
}

// applyDeclaration stores one controller's, with the roles that all of them share.
func (m *adapter) applyDeclaration(ctx context.Context, d *declared) error {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if err := m.manifests(d.Declaration).Apply(ctx, m.admin); err != nil {
		return fmt.Errorf("knockon: KNOCKON_DECLARE=apply needs an administrator's rights and a cluster with Knockon: %w", err)
	}
	return nil
}

// printDeclarations starts the sources, and no worker, webhook, probe or election.
func (m *adapter) printDeclarations(ctx context.Context) error {
	controllers := m.allControllers()
	if len(controllers) == 0 {
		return errors.New("knockon: the manager has no controller to declare")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, runnable := range append([]manager.Runnable{m.GetCache()}, m.caches...) {
		group.Go(func() error { return runnable.Start(ctx) })
	}
	for _, c := range controllers {
		group.Go(func() error { return c.startInner(ctx) })
	}
	group.Go(func() error {
		defer stop()
		var declarations []declare.Declaration
		for _, c := range controllers {
			d, err := c.declare(ctx)
			if err != nil {
				return err
			}
			declarations = append(declarations, d.Declaration)
		}
		return m.manifests(declarations...).Print(os.Stdout)
	})
	return group.Wait()
}

// Package scope works out what a controller-runtime cache with given options would hold of a type.
package scope

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Scope has the settings of each namespace. The empty name stands for all that are not named.
type Scope struct {
	configs map[string]cache.Config
	// SyncPeriod is the shortest that is set, or 0.
	SyncPeriod time.Duration
}

// New resolves the options as cache.New does: the most specific setting wins.
func New(options cache.Options, own cache.ByObject, namespaced bool) Scope {
	namespaces := own.Namespaces
	if namespaces == nil {
		namespaces = options.DefaultNamespaces
	}
	if !namespaced || len(namespaces) == 0 {
		namespaces, options.DefaultNamespaces = map[string]cache.Config{cache.AllNamespaces: {}}, nil
	}
	s := Scope{configs: map[string]cache.Config{}}
	for namespace, config := range namespaces {
		for _, fallback := range []cache.Config{
			{LabelSelector: own.Label, FieldSelector: own.Field, Transform: own.Transform},
			options.DefaultNamespaces[namespace],
			{LabelSelector: options.DefaultLabelSelector, FieldSelector: options.DefaultFieldSelector, Transform: options.DefaultTransform},
			{LabelSelector: labels.Everything(), FieldSelector: fields.Everything()},
		} {
			if config.LabelSelector == nil {
				config.LabelSelector = fallback.LabelSelector
			}
			if config.FieldSelector == nil {
				config.FieldSelector = fallback.FieldSelector
			}
			if config.Transform == nil {
				config.Transform = fallback.Transform
			}
		}
		s.configs[namespace] = config
		period := syncPeriod(config, own, options.DefaultNamespaces[namespace], options)
		if period > 0 && (s.SyncPeriod == 0 || period < s.SyncPeriod) {
			s.SyncPeriod = period
		}
	}
	return s
}

// syncPeriod is the first that is set. Not every release has the field in every struct.
func syncPeriod(settings ...any) time.Duration {
	for _, setting := range settings {
		if field := reflect.ValueOf(setting).FieldByName("SyncPeriod"); field.IsValid() && !field.IsNil() {
			return time.Duration(field.Elem().Int())
		}
	}
	return 0
}

func (s Scope) config(namespace string) (cache.Config, bool) {
	config, found := s.configs[namespace]
	if !found {
		config, found = s.configs[cache.AllNamespaces]
	}
	return config, found
}

// Knows is false for a namespace about which a cache would return an error.
func (s Scope) Knows(namespace string) bool {
	_, found := s.config(namespace)
	return found
}

// Namespaces are those that can hold objects, sorted; nil for all.
func (s Scope) Namespaces() []string {
	namespaces := sets.KeySet(s.configs)
	if rest, found := s.configs[cache.AllNamespaces]; found {
		only, _ := rest.FieldSelector.RequiresExactMatch("metadata.namespace")
		if only == "" {
			return nil
		}
		namespaces.Delete(cache.AllNamespaces).Insert(only)
	}
	return sets.List(namespaces)
}

// Name is the only one that objects can have, or "".
func (s Scope) Name() string {
	return common(s, func(config cache.Config) string {
		name, _ := config.FieldSelector.RequiresExactMatch(metav1.ObjectNameField)
		return name
	})
}

// Labels is a selector that every object matches.
func (s Scope) Labels() labels.Selector {
	if common(s, func(config cache.Config) string { return config.LabelSelector.String() }) == "" {
		return labels.Everything()
	}
	return slices.Collect(maps.Values(s.configs))[0].LabelSelector
}

// SelectsByField says whether Admit may need more of an object than its metadata.
func (s Scope) SelectsByField() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.configs)), func(config cache.Config) bool {
		return !config.FieldSelector.Empty()
	})
}

// common is the value that all namespaces agree on, or "".
func common(s Scope, value func(cache.Config) string) string {
	values := sets.New[string]()
	for _, config := range s.configs {
		values.Insert(value(config))
	}
	if values.Len() > 1 {
		return ""
	}
	only, _ := values.PopAny()
	return only
}

// KeepsManagedFields tries the transforms on an object that has nothing else.
func (s Scope) KeepsManagedFields(empty client.Object) (keeps bool) {
	// A transform may expect more of an object. Keeping the fields is then the safe guess.
	defer func() { keeps = recover() != nil || keeps }()
	for _, config := range s.configs {
		probe := empty.DeepCopyObject().(client.Object)
		probe.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "knockon", Operation: metav1.ManagedFieldsOperationApply}})
		if probe, err := transform(config, probe); err != nil || len(probe.GetManagedFields()) > 0 {
			return true
		}
	}
	return false
}

// Admit returns an object as the cache would hold it, or nil if it would not.
func (s Scope) Admit(object client.Object, body []byte) (client.Object, error) {
	config, found := s.config(object.GetNamespace())
	if !found || !config.LabelSelector.Matches(labels.Set(object.GetLabels())) {
		return nil, nil
	}
	if matches, err := matchesFields(config.FieldSelector, body); !matches {
		return nil, err
	}
	return transform(config, object)
}

func transform(config cache.Config, object client.Object) (client.Object, error) {
	if config.Transform == nil {
		return object, nil
	}
	result, err := config.Transform(object)
	if err != nil {
		return nil, fmt.Errorf("the cache's transform: %w", err)
	}
	if reflect.TypeOf(result) != reflect.TypeOf(object) {
		return nil, fmt.Errorf("the cache's transform made a %T of a %T", result, object)
	}
	return result.(client.Object), nil
}

// Package kube holds objects as JSON, reads them from the API server, and recognises requests to it.
package kube

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Type is one version of one resource.
type Type struct {
	Resource   schema.GroupVersionResource
	Kind       schema.GroupVersionKind
	Namespaced bool
	// OnlyName is set if the operator may list no other object.
	OnlyName string
}

// String names the type as kubectl would.
func (t Type) String() string { return t.Resource.GroupResource().String() }

// Object is one version of one object.
type Object struct {
	Key     types.NamespacedName
	Version string
	// JSON may lack apiVersion and kind. It is nil if the body has yet to be fetched.
	JSON []byte
}

// ParseObject reads an object that the API server returned.
func ParseObject(body []byte) (Object, error) {
	object := Object{JSON: body}
	metadata, err := object.Metadata()
	object.Key = types.NamespacedName{Namespace: metadata.Namespace, Name: metadata.Name}
	object.Version = metadata.ResourceVersion
	return object, err
}

// Metadata decodes the metadata alone.
func (o Object) Metadata() (metav1.ObjectMeta, error) {
	var partial metav1.PartialObjectMetadata
	if err := json.Unmarshal(o.JSON, &partial); err != nil {
		return metav1.ObjectMeta{}, fmt.Errorf("decoding an object's metadata: %w", err)
	}
	return partial.ObjectMeta, nil
}

// Redacted is the object without any part that could hold a Secret's value.
func (o Object) Redacted() ([]byte, error) {
	metadata, err := o.Metadata()
	if err != nil {
		return nil, err
	}
	metadata.Annotations, metadata.ManagedFields = nil, nil
	return json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
}

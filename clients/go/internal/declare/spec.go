// Package declare makes the objects that join an operator to Knockon, and prints or applies them.
package declare

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Declaration is an OperatorInputs.
type Declaration struct {
	Name string
	Spec Spec
}

// Spec has those fields of docs/operator-inputs.md that a controller needs.
type Spec struct {
	ServiceAccount      Account `json:"serviceAccount"`
	Revision            string  `json:"revision"`
	Primary             Input   `json:"primary"`
	RunAfterDeletion    bool    `json:"runAfterDeletion"`
	RunWhileTerminating bool    `json:"runWhileTerminating"`
	Inputs              []Input `json:"inputs,omitempty"`
}

// Account names a ServiceAccount.
type Account struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Input is some or all objects of one type.
type Input struct {
	Group         string                `json:"group,omitempty"`
	Version       string                `json:"version"`
	Resource      string                `json:"resource"`
	Namespaces    []string              `json:"namespaces,omitempty"`
	Names         []string              `json:"names,omitempty"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	References    []Reference           `json:"references,omitempty"`
	Indexes       []string              `json:"indexes,omitempty"`
	ManagedFields bool                  `json:"managedFields,omitempty"`
}

// Reference is where an input's objects name primaries.
type Reference struct {
	Name string `json:"name"`
}

package declare

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// APIVersion is that of an OperatorInputs.
const APIVersion = "knockon.dev/v1alpha1"

// Manifests are the objects of one process.
type Manifests struct {
	// Operator names the roles.
	Operator     string
	Account      Account
	Watcher      Account
	Declarations []Declaration
}

type object = map[string]any

// Print writes, as YAML, what an operator that already has its own rights lacks.
func (m Manifests) Print(out io.Writer) error {
	for _, document := range m.joining() {
		text, err := yaml.Marshal(document)
		if err == nil {
			_, err = fmt.Fprintf(out, "---\n%s", text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Apply stores the same, after a ServiceAccount that may read the inputs.
func (m Manifests) Apply(ctx context.Context, api client.Client) error {
	namespace := &unstructured.Unstructured{Object: named("v1", "Namespace", m.Account.Namespace)}
	if err := api.Create(ctx, namespace); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating the namespace %s: %w", m.Account.Namespace, err)
	}
	account := named("v1", "ServiceAccount", m.Account.Name)
	account["metadata"].(object)["namespace"] = m.Account.Namespace

	for _, document := range slices.Concat([]object{account}, m.grant("reads", m.Account), m.joining()) {
		body, err := json.Marshal(document)
		target := &unstructured.Unstructured{}
		if err == nil {
			err = target.UnmarshalJSON(body)
		}
		if err == nil {
			err = api.Patch(ctx, target, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("knockon"), client.ForceOwnership)
		}
		if err != nil {
			return fmt.Errorf("applying the %s %s: %w", target.GetKind(), target.GetName(), err)
		}
	}
	return nil
}

// joining puts the rights first, so that the watcher has them when it sees a declaration.
func (m Manifests) joining() []object {
	documents := m.grant("inputs", m.Watcher)
	for _, declaration := range m.Declarations {
		document := named(APIVersion, "OperatorInputs", declaration.Name)
		document["spec"] = declaration.Spec
		documents = append(documents, document)
	}
	return documents
}

// grant lets an account list and watch every input. One watch serves every operator, so the role is
// cluster-wide whatever this one declares.
func (m Manifests) grant(suffix string, account Account) []object {
	var rules []rbacv1.PolicyRule
	for _, declaration := range m.Declarations {
		for _, input := range append([]Input{declaration.Spec.Primary}, declaration.Spec.Inputs...) {
			isSame := func(r rbacv1.PolicyRule) bool {
				return r.APIGroups[0] == input.Group && r.Resources[0] == input.Resource
			}
			if !slices.ContainsFunc(rules, isSame) {
				rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{input.Group}, Resources: []string{input.Resource}, Verbs: []string{"list", "watch"}})
			}
		}
	}
	name, version := "knockon:"+m.Operator+":"+suffix, rbacv1.SchemeGroupVersion.String()
	role, binding := named(version, "ClusterRole", name), named(version, "ClusterRoleBinding", name)
	role["rules"] = rules
	binding["roleRef"] = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
	binding["subjects"] = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
	return []object{role, binding}
}

func named(apiVersion, kind, name string) object {
	return object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": name}}
}

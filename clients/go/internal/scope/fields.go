package scope

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/json"
)

// The selectable fields of Jobs and Events that are not named for their paths.
var aliases = map[string]string{"status.successful": "status.succeeded", "source": "source.component"}

// The API server gives these built-in fields their zero value when they are left out.
var zeros = map[string]string{
	"spec.hostNetwork":   "false",
	"spec.unschedulable": "false",
	"status.replicas":    "0",
	"status.successful":  "0",
}

// matchesFields evaluates a field selector as the API server would.
func matchesFields(selector fields.Selector, body []byte) (bool, error) {
	if selector.Empty() {
		return true, nil
	}
	var object map[string]any
	if err := json.Unmarshal(body, &object); err != nil {
		return false, err
	}
	return !slices.ContainsFunc(selector.Requirements(), func(r fields.Requirement) bool {
		return (fieldValue(object, r.Field) == r.Value) == (r.Operator == selection.NotEquals)
	}), nil
}

func fieldValue(object map[string]any, field string) string {
	for _, path := range []string{aliases[field], field} {
		value, _, _ := unstructured.NestedFieldNoCopy(object, strings.Split(path, ".")...)
		if _, isObject := value.(map[string]any); value != nil && !isObject {
			return fmt.Sprint(value)
		}
	}
	return zeros[field]
}

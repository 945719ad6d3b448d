package e2e

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

var widgetVersion = schema.GroupVersion{Group: "test.knockon.dev", Version: "v1"}

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypes(widgetVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(s, widgetVersion)
	return must(s, builtin.AddToScheme(s))
}()

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              string `json:"spec,omitempty"`
	Status            string `json:"status,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	copied := *w
	w.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	copied := *l
	copied.Items = slices.Clone(l.Items)
	for i := range l.Items {
		l.Items[i].ObjectMeta.DeepCopyInto(&copied.Items[i].ObjectMeta)
	}
	return &copied
}

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.test.knockon.dev}
spec:
  group: test.knockon.dev
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties: {spec: {type: string}, status: {type: string}}
`

func installWidgets(ctx context.Context) {
	crd := &unstructured.Unstructured{}
	must(crd, yaml.Unmarshal([]byte(widgetCRD), crd))
	must(crd, api.Create(ctx, crd))
	must(crd, wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		return api.List(ctx, &WidgetList{}) == nil, nil
	}))
}

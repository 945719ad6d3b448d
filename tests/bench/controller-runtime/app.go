package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// App is a primary.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              AppSpec   `json:"spec"`
	Status            AppStatus `json:"status"`
}

// AppSpec names what an App reads.
type AppSpec struct {
	ConfigMap  string `json:"configMap"`
	Secret     string `json:"secret"`
	WorkMillis int64  `json:"workMillis,omitempty"`
	Replicas   int32  `json:"replicas,omitempty"`
}

// AppStatus holds the checksums of what was read.
type AppStatus struct {
	ConfigMap string  `json:"configMap"`
	Secret    string  `json:"secret"`
	Rollout   Rollout `json:"rollout,omitzero"`
}

// Rollout is how an App's Deployment and Pods are doing.
type Rollout struct {
	AvailableReplicas int32 `json:"availableReplicas"`
	Restarts          int32 `json:"restarts"`
}

// AppList is a page of Apps.
type AppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []App `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (a *App) DeepCopyObject() runtime.Object {
	out := *a
	a.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *AppList) DeepCopyObject() runtime.Object {
	out := &AppList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*App))
	}
	return out
}

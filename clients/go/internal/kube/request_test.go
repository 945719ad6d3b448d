package kube

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestOnlyRequestsAboutThisServersObjectsAreRecognised(t *testing.T) {
	base := &url.URL{Host: "api", Path: "/clusters/a/"}
	for address, want := range map[string]string{
		"api/clusters/a/api/v1/namespaces/n/pods/p/status": "pods n/p status",
		"api/clusters/a/apis/apps/v1/deployments":          "deployments.apps / ",
		"api/clusters/a/api/v1/namespaces/n":               "namespaces /n ",
		"api/clusters/a/api/v1/namespaces/n/finalize":      "namespaces /n finalize",
		"api/clusters/a/apis/apps/v1":                      "",
		"api/clusters/a/version":                           "",
		"api/clusters/ab/api/v1/pods":                      "",
		"other/clusters/a/api/v1/pods":                     "",
	} {
		req, _ := http.NewRequest(http.MethodGet, "https://"+address, nil)
		got := ""
		if r, found := ParseRequest(base, req); found {
			got = fmt.Sprint(r.Resource.GroupResource(), " ", r.Key, " ", r.Subresource)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestConditionsAreFoundInJSONAndProtobuf(t *testing.T) {
	for _, format := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		request := func(method string, body runtime.Object) Request {
			info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), format)
			encoder := scheme.Codecs.WithoutConversion().EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion)
			req, _ := http.NewRequest(method, "https://api", bytes.NewReader([]byte(runtime.EncodeOrDie(encoder, body))))
			req.Header.Set("Content-Type", format)
			return Request{Request: req}
		}
		update := request(http.MethodPut, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}})
		deletion := request(http.MethodDelete, metav1.NewRVDeletionPrecondition("8"))
		dryRun := request(http.MethodDelete, &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		if got := fmt.Sprint(update.Precondition(), deletion.Precondition(), deletion.IsDryRun(), dryRun.IsDryRun()); got != "78false true" {
			t.Errorf("%s: got %s", format, got)
		}
	}
}

func TestARedactedObjectHoldsNoValue(t *testing.T) {
	secret := `{"metadata": {"name": "a", "annotations": {"last": "hunter2"}, "managedFields": [{"manager": "hunter2"}]}, "data": {"k": "hunter2"}}`
	redacted, err := Object{JSON: []byte(secret)}.Redacted()
	if err != nil || strings.Contains(string(redacted), "hunter2") || !strings.Contains(string(redacted), `"name":"a"`) {
		t.Errorf("got %s, %v", redacted, err)
	}
}

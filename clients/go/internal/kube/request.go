package kube

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// Request is an HTTP request about objects.
type Request struct {
	*http.Request
	Resource schema.GroupVersionResource
	// Key has no name for a collection.
	Key         types.NamespacedName
	Subresource string
}

// ParseRequest recognises a request about objects to the API server at base.
func ParseRequest(base *url.URL, req *http.Request) (Request, bool) {
	path, found := strings.CutPrefix(req.URL.Path, strings.TrimSuffix(base.Path, "/")+"/")
	if !found || req.URL.Host != base.Host {
		return Request{}, false
	}
	request := Request{Request: req}
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		request.Resource.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		request.Resource.Group, request.Resource.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return Request{}, false
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		request.Key.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	request.Resource.Resource, request.Key.Name, request.Subresource = parts[0], parts[1], parts[2]
	return request, true
}

// IsWatch says whether the answer is a stream of events.
func (r Request) IsWatch() bool {
	return slices.Contains([]string{"true", "1"}, r.URL.Query().Get("watch"))
}

// ConcernsState is false for the subresources that neither show nor change what is stored.
func (r Request) ConcernsState() bool {
	return !slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy", "token"}, r.Subresource)
}

// IsDryRun says whether the API server will store nothing.
func (r Request) IsDryRun() bool {
	if r.Method == http.MethodDelete && len(r.conditions().DryRun) > 0 {
		return true
	}
	return r.URL.Query().Has("dryRun")
}

// Precondition is the resource version that the request is conditional on, if it states one.
func (r Request) Precondition() string {
	conditions := r.conditions()
	if p := conditions.Preconditions; p != nil && p.ResourceVersion != nil {
		return *p.ResourceVersion
	}
	return conditions.Metadata.ResourceVersion
}

// conditions has the fields of a deletion's options, and those of an object or a merge patch.
type conditions struct {
	metav1.DeleteOptions
	Metadata struct{ ResourceVersion string }
}

// conditions finds none in a body that is neither, such as a JSON patch.
func (r Request) conditions() (found conditions) {
	if r.GetBody == nil {
		return found
	}
	reader, err := r.GetBody()
	if err != nil {
		return found
	}
	defer reader.Close()
	body, _ := io.ReadAll(reader)
	if r.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		_ = json.Unmarshal(body, &found)
		return found
	}
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	switch decoded := decoded.(type) {
	case *metav1.DeleteOptions:
		found.DeleteOptions = *decoded
	case metav1.Object:
		found.Metadata.ResourceVersion = decoded.GetResourceVersion()
	}
	return found
}

package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

// Selection is the part of a type to read. An empty field does not narrow it.
type Selection struct {
	Namespace    string
	Name         string
	Labels       string
	MetadataOnly bool
}

// Client reads from the API server what the index cannot give.
type Client struct {
	discovery *discovery.DiscoveryClient
}

// NewClient makes a client with no rate limit of its own, as the cache that it replaces had none.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	return &Client{client}, err
}

// List reads even a single object by a list, since that is the right that an informer needs.
func (c *Client) List(ctx context.Context, t Type, selection Selection) ([]Object, error) {
	prefix := "/apis"
	if t.Resource.Group == "" {
		prefix = "/api"
	}
	request := c.discovery.RESTClient().Get().
		AbsPath(prefix, t.Resource.Group, t.Resource.Version).
		NamespaceIfScoped(selection.Namespace, t.Namespaced && selection.Namespace != "").
		Resource(t.Resource.Resource).
		SetHeader("Accept", "application/json")
	if selection.MetadataOnly {
		request.SetHeader("Accept", acceptMetadata)
	}
	if selection.Name == "" {
		selection.Name = t.OnlyName
	}
	if selection.Name != "" {
		request.Param("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, selection.Name).String())
	}
	if selection.Labels != "" {
		request.Param("labelSelector", selection.Labels)
	}

	result := request.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, c.confirmUnserved(t)
	} else if err != nil {
		return nil, fmt.Errorf("listing %s: %w", t, err)
	}
	body, _ := result.Raw()
	objects, err := parseList(body)
	// An aggregated API may ignore the field selector.
	return slices.DeleteFunc(objects, func(o Object) bool {
		return selection.Name != "" && o.Key.Name != selection.Name
	}), err
}

func parseList(body []byte) ([]Object, error) {
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("decoding a list: %w", err)
	}
	objects := make([]Object, len(list.Items))
	for i, item := range list.Items {
		var err error
		if objects[i], err = ParseObject(item); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// confirmUnserved lets a 404 stand for an empty list only if no version has the resource. Its error
// is never a NotFound, which an operator would take for an absent object.
func (c *Client) confirmUnserved(t Type) error {
	groups, err := c.discovery.ServerGroups()
	if err != nil {
		return fmt.Errorf("listing %s gave a 404, and discovery failed: %v", t, err)
	}
	for _, group := range groups.Groups {
		if group.Name != t.Resource.Group {
			continue
		}
		for _, version := range group.Versions {
			served, err := c.discovery.ServerResourcesForGroupVersion(version.GroupVersion)
			if err != nil {
				return fmt.Errorf("listing %s gave a 404, and discovery failed: %v", t, err)
			}
			if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == t.Resource.Resource }) {
				return fmt.Errorf("listing %s in %s gave a 404, although %s is served", t, t.Resource.Version, version.Version)
			}
		}
	}
	return nil
}

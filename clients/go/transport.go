package knockon

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/protocol"
)

// transport sees the operator's own requests to the API server. It records a run's live reads, and
// holds its writes to the claim.
type transport struct {
	manager *adapter
	server  *url.URL
	next    http.RoundTripper
}

// interceptedKey marks a request, as a client can be wrapped twice.
type interceptedKey struct{ *adapter }

func (m *adapter) interceptRequests(config *rest.Config, options *manager.Options) error {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	wrap := func(next http.RoundTripper) http.RoundTripper { return &transport{m, server, next} }
	config.Wrap(wrap)
	if own := options.Client.HTTPClient; own != nil {
		wrapped := *own
		if wrapped.Transport == nil {
			wrapped.Transport = http.DefaultTransport
		}
		wrapped.Transport = wrap(wrapped.Transport)
		options.Client.HTTPClient = &wrapped
	}
	return nil
}

// WrappedRoundTripper lets client-go find the TLS settings and the connections beneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	m, ctx := t.manager, req.Context()
	request, isAboutObjects := kube.ParseRequest(t.server, req)
	if !isAboutObjects || m.catalog == nil || ctx.Value(interceptedKey{m}) != nil {
		return t.next.RoundTrip(req)
	}
	request.Request = req.WithContext(context.WithValue(ctx, interceptedKey{m}, true))
	of := m.catalog.known(request.Resource)

	if req.Method == http.MethodGet || req.Method == http.MethodHead {
		if l := lookupOf(request); of != nil && request.ConcernsState() && !request.IsWatch() && of.covers(l.key) {
			recordIn(ctx, m.recorders(ctx, of, l.key), of, l)
		}
		return t.next.RoundTrip(request.Request)
	}
	if request.IsDryRun() {
		return t.next.RoundTrip(request.Request)
	}
	if r := m.runIn(ctx); r != nil {
		if response, err := r.write(of, request, t.next); !errors.Is(err, protocol.ErrEnded) {
			return response, err
		}
	}
	response, err := t.next.RoundTrip(request.Request)
	if of != nil {
		of.noteWrite(client.ObjectKey{})
	}
	return response, err
}

// lookupOf finds at least the objects that a request is about.
func lookupOf(request kube.Request) lookup {
	l, query := lookup{key: request.Key}, request.URL.Query()
	// The API server refuses a selector that does not parse.
	if selector, err := labels.Parse(query.Get("labelSelector")); err == nil {
		l.labels = selector
	}
	if selector, err := fields.ParseSelector(query.Get("fieldSelector")); err == nil && l.key.Name == "" && l.key.Namespace != "" {
		l.key.Name, _ = selector.RequiresExactMatch(metav1.ObjectNameField)
	}
	return l
}

package e2e

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// spans has every span of the shared system, by its ID.
var spans sync.Map

func startCollector() (stop func()) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &export) != nil {
			return
		}
		for _, process := range export.ResourceSpans {
			for _, scope := range process.ScopeSpans {
				for _, span := range scope.Spans {
					spans.Store(hex.EncodeToString(span.SpanId), span)
				}
			}
		}
	}))
	os.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	os.Setenv("OTEL_BSP_SCHEDULE_DELAY", "200")
	return server.Close
}

// hasPath says whether some span has these ancestors, from the root down.
func hasPath(want ...string) bool {
	for _, span := range spans.Range {
		var path []string
		for found := true; found; span, found = spans.Load(hex.EncodeToString(span.(*tracev1.Span).ParentSpanId)) {
			path = append([]string{span.(*tracev1.Span).Name}, path...)
		}
		if slices.Equal(path, want) {
			return true
		}
	}
	return false
}

func TestAGoOperatorAppearsInStatusWhyImpactAndTraces(t *testing.T) {
	inModes(t, func(w *world) {
		name := w.namespace + "-widget"
		w.widget("a", "")
		w.start(operator{predicates: onGeneration, build: watchConfigMaps, reconcile: func(ctx context.Context, p *pass) error {
			patch, err := client.MergeFrom(p.widget.DeepCopyObject().(*Widget)), sayInput(ctx, p)
			p.widget.Status = p.says
			return errors.Join(err, p.Status().Patch(ctx, p.widget, patch))
		}})
		w.ran(runs{"a": 1})
		w.configMap("a", "1")
		w.ran(runs{"a": 1})

		w.prints(name, "status")
		w.prints("widget/a", "impact", "configmap/a")
		why := w.prints("configmap/a created", "why", "widget/a")
		equal(w, "why shows the write", strings.Contains(why, "Wrote:"), true)
		w.eventually("the trace", func() bool {
			return hasPath("watch configmaps", "index configmaps", "queue "+name, "run "+name, "PATCH widgets")
		})
	}, stateless)
}

package knockon

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
	"knockon.dev/go/internal/protocol"
)

const flushTimeout = 2 * time.Second

// tracer has a provider of its own, and leaves the global one to the operator. Without a collector it
// makes no spans, and still passes each trace on.
type tracer struct {
	trace.Tracer
	provider *sdktrace.TracerProvider
}

func newTracer(ctx context.Context, name string, log logr.Logger) tracer {
	off := tracer{Tracer: noop.Tracer{}}
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	if setting("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return off
	}
	client := otlptracehttp.NewClient()
	if setting("PROTOCOL") == "grpc" {
		client = otlptracegrpc.NewClient()
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		log.Error(err, "Cannot export traces")
		return off
	}
	// After an error, it has the attributes that could be read.
	process, _ := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "knockon-"+name)), resource.WithFromEnv())
	// Sampling is decided where a trace begins, which is never here.
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(process), sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample())))
	return tracer{provider.Tracer("knockon.dev/go"), provider}
}

func (t tracer) shutdown() {
	if t.provider != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = t.provider.Shutdown(ctx)
	}
}

func (t tracer) startRun(operator string, session *protocol.Session) trace.Span {
	parent := session.Started.Trace
	if parent == nil {
		return noop.Span{}
	}
	config := trace.SpanContextConfig{TraceFlags: trace.FlagsSampled, Remote: true}
	copy(config.TraceID[:], parent.TraceId)
	copy(config.SpanID[:], parent.SpanId)
	ctx := trace.ContextWithRemoteSpanContext(context.Background(), trace.NewSpanContext(config))
	_, span := t.Start(ctx, "run "+operator, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.String("knockon.operator", operator),
		attribute.String("knockon.cause", causeLabel(session.Started.Cause)),
		attribute.String("k8s.namespace.name", session.Key.Namespace),
		attribute.String("k8s.object.name", session.Key.Name),
	))
	return span
}

func endRunSpan(span trace.Span, outcome string) {
	span.SetAttributes(attribute.String("knockon.outcome", outcome))
	if outcome == "failed" || outcome == "abandoned" {
		span.SetStatus(codes.Error, outcome)
	}
	span.End()
}

// traceWrite starts a write's span, and returns the position from which the runs that it wakes go on.
func (r *run) traceWrite(request kube.Request, header http.Header) (trace.Span, *pb.Trace) {
	if !r.span.SpanContext().IsValid() {
		return noop.Span{}, nil
	}
	ctx, span := r.controller.manager.tracer.Start(trace.ContextWithSpan(context.Background(), r.span),
		request.Method+" "+request.Resource.Resource, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
			attribute.String("http.request.method", request.Method),
			attribute.String("url.path", request.URL.Path),
		))
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	traceID, spanID := span.SpanContext().TraceID(), span.SpanContext().SpanID()
	return span, &pb.Trace{TraceId: traceID[:], SpanId: spanID[:], Hops: r.session.Started.Trace.GetHops()}
}

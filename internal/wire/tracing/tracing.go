// Package tracing owns what the spans of a dispatcher and an executor have in common: their attributes, and the W3C
// headers that join them.
//
// It imports OpenTelemetry's API, and not its SDK.
package tracing

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/pkg/protocol"
)

// Scope names the tracers.
const Scope = "github.com/nacron/nacron"

const maxTextBytes = 1024

// Inject puts the span of ctx, if it has one, in a request's headers. The format does not depend on the global
// propagator, which is none unless the host has set it.
func Inject(ctx context.Context, header http.Header) {
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

// Extract returns ctx with the span that the headers name, unless the host's middleware has continued that trace.
func Extract(ctx context.Context, header http.Header) context.Context {
	sent := propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
	if trace.SpanContextFromContext(sent).TraceID() == trace.SpanContextFromContext(ctx).TraceID() {
		return ctx
	}
	return sent
}

// Describe says which run a span is about. Params are left out, as they may hold anything.
func Describe(span trace.Span, t *protocol.Trigger) {
	span.SetAttributes(attribute.String("nacron.env", t.Env), attribute.String("nacron.task.id", t.TaskID),
		attribute.String("nacron.batch.id", t.BatchID), attribute.String("nacron.handler", t.ExecutorMethod))
}

// Conclude gives a span its answer. Only a failed attempt is an error.
func Conclude(span trace.Span, a *protocol.Answer) {
	attrs := []attribute.KeyValue{attribute.String("nacron.status", string(a.Status))}
	if a.Attempt != 0 {
		attrs = append(attrs, attribute.Int("nacron.attempt", a.Attempt))
	}
	if a.Outcome != "" {
		attrs = append(attrs, attribute.String("nacron.outcome", clip(string(a.Outcome))))
	}
	if a.Reason != "" {
		attrs = append(attrs, attribute.String("nacron.reason", clip(string(a.Reason))))
	}
	if span.SetAttributes(attrs...); a.Status == protocol.StatusFailure {
		span.SetStatus(codes.Error, clip(a.Error))
	}
}

// Fail marks the span of a request that got no answer; status says why.
func Fail(span trace.Span, status string, err error) {
	span.SetAttributes(attribute.String("nacron.status", status))
	span.SetStatus(codes.Error, clip(err.Error()))
}

// clip keeps to UTF-8, since OTLP would lose a whole batch of spans for one string that is not.
func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "") }

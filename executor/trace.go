package executor

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

// startSpan starts the span of an attempt. An attempt outlives its request, and so takes nothing from it but parent.
func (r *resources) startSpan(parent trace.SpanContext, t *protocol.Trigger, attempt int) trace.Span {
	ctx := trace.ContextWithSpanContext(context.Background(), parent)
	_, span := r.tracer.Start(ctx, "nacron.attempt", trace.WithSpanKind(trace.SpanKindServer))
	if span.IsRecording() {
		tracing.Describe(span, t)
		span.SetAttributes(attribute.Int("nacron.attempt", attempt))
	}
	return span
}

// startTimerSpan starts the span of one call of a handler. It begins a trace of its own, since the requests that set its
// timers may be years old, and links to those.
func (r *resources) startTimerSpan(group ledger.Group) trace.Span {
	var links []trace.Link
	for _, a := range group {
		if a.Timer.Trace != "" {
			links = append(links, trace.LinkFromContext(tracing.Extract(context.Background(), http.Header{"Traceparent": {a.Timer.Trace}})))
		}
	}
	_, span := r.tracer.Start(context.Background(), "nacron.attempt", trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...))
	if span.IsRecording() {
		tracing.Describe(span, &group[0].Trigger)
		span.SetAttributes(attribute.Int("nacron.attempt", group[0].Row.Number), attribute.Int("nacron.timers", len(group)))
	}
	return span
}

// traceparent names the span in a transaction's context, if it has one.
func traceparent(tx *gorm.DB) string {
	if tx == nil || tx.Statement == nil || !trace.SpanContextFromContext(tx.Statement.Context).IsValid() {
		return ""
	}
	header := http.Header{}
	tracing.Inject(tx.Statement.Context, header)
	return header.Get("Traceparent")
}

func endSpan(span trace.Span, answer protocol.Answer) {
	if span.IsRecording() {
		tracing.Conclude(span, &answer)
	}
	span.End()
}

// within returns a handler that finds span in its context, and in that of its transaction, where gorm's plugins look.
func (h handler) within(span trace.Span) handler {
	switch {
	case !span.SpanContext().IsValid():
		return h
	case h.withTx == nil:
		return handler{withoutTx: func(ctx context.Context, run Run) error { return h.withoutTx(trace.ContextWithSpan(ctx, span), run) }}
	}
	return handler{withTx: func(ctx context.Context, run Run, tx *gorm.DB) error {
		ctx = trace.ContextWithSpan(ctx, span)
		tx.Statement.Context = ctx // the session is this attempt's own
		return h.withTx(ctx, run, tx)
	}}
}

package dispatcher

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire/tracing"
)

// Each trigger is a trace of its own, whatever span the context of Run may hold.
var triggerSpan = []trace.SpanStartOption{trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindClient)}

func endSpan(span trace.Span, r *planner.Request, reply planner.Reply) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	tracing.Describe(span, r.Trigger)
	span.SetAttributes(attribute.String("nacron.instance", r.URL))
	switch {
	case reply.Answer != nil:
		tracing.Conclude(span, reply.Answer)
	case reply.Refusal != nil:
		tracing.Fail(span, "refused", reply.Refusal)
	default:
		tracing.Fail(span, "unanswered", reply.Err)
	}
}

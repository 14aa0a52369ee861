package monitoring_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/testkit/simtime"
)

// lineage describes a span and those above it, from the root down.
func lineage(span sdktrace.ReadOnlySpan, all []sdktrace.ReadOnlySpan) (lines []string) {
	for _, other := range all {
		if other.SpanContext().SpanID() == span.Parent().SpanID() && other.SpanContext().TraceID() == span.SpanContext().TraceID() {
			lines = lineage(other, all)
		}
	}
	var attrs []string
	for _, a := range span.Attributes() {
		attrs = append(attrs, strings.TrimPrefix(string(a.Key), "nacron.")+"="+a.Value.String())
	}
	slices.Sort(attrs)
	return append(lines, strings.TrimSpace(fmt.Sprintln(span.Name(), attrs, span.Status().Description)))
}

func TestOneTraceLeadsFromTheDispatcherIntoTheHandler(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"http", "local"} {
		t.Run(way, func(t *testing.T) {
			simtime.Test(t, func(t *testing.T) {
				recorder := tracetest.NewSpanRecorder()
				traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
				mark := func(ctx context.Context, name string) {
					_, span := traces.Tracer("shop").Start(ctx, name)
					span.End()
				}
				s := newSite(t, traces)
				s.Handle("pay", func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
					if run.Attempt == 1 {
						mark(ctx, "declined")
						return errors.New("no funds \xff")
					}
					mark(tx.Statement.Context, "query")
					return nil
				})
				s.HandleWithoutTx("mail", func(ctx context.Context, _ executor.Run) error {
					mark(ctx, "send")
					return nil
				})
				s.publish("taskId: pay, executorMethod: pay, retryCount: 1", "taskId: mail, executorMethod: mail")
				cfg, instance := s.config(nil), s.url
				if cfg.TracerProvider = traces; way == "local" {
					cfg.Local, cfg.Executors, instance = s.Local(), nil, planner.LocalURL
				}
				d := must(dispatcher.New(cfg))
				host, _ := traces.Tracer("shop").Start(t.Context(), "main") // each trigger is a root all the same
				stop := s.background(func(ctx context.Context) error { return d.Run(trace.ContextWithSpan(ctx, trace.SpanFromContext(host))) })
				pay, mail := must(d.Trigger(t.Context(), dispatcher.Request{TaskID: "pay"})), must(d.Trigger(t.Context(), dispatcher.Request{TaskID: "mail"}))
				simtime.Eventually(t, "both runs have been answered", func() bool {
					spans := recorder.Ended()
					return len(slices.DeleteFunc(spans, func(span sdktrace.ReadOnlySpan) bool {
						return span.Name() != "nacron.trigger" || !strings.Contains(fmt.Sprint(lineage(span, nil)), "status=success")
					})) == 2
				})
				stop()

				expect := func(leaf, taskID, batchID string, attempt int, ending, problem string) []string {
					const form = "nacron.%s [attempt=%d batch.id=%s env=prod handler=%s %s%s task.id=%[4]s]%[7]s"
					return []string{fmt.Sprintf(form, "trigger", attempt, batchID, taskID, "instance="+instance+" ", ending, problem),
						fmt.Sprintf(form, "attempt", attempt, batchID, taskID, "", ending, problem), leaf + " []"}
				}
				want := map[string][]string{
					"declined": expect("declined", "pay", pay, 1, "reason=error status=failure", " no funds"),
					"query":    expect("query", "pay", pay, 2, "outcome=succeeded status=success", ""),
					"send":     expect("send", "mail", mail, 1, "outcome=succeeded status=success", ""),
				}
				got, spans := map[string][]string{}, recorder.Ended()
				for _, span := range spans {
					switch lines := lineage(span, spans); {
					case !strings.HasPrefix(span.Name(), "nacron."):
						got[span.Name()] = lines
					case !strings.Contains(lines[0], "batch.id=") || span.SpanContext().TraceID() == trace.SpanContextFromContext(host).TraceID():
						t.Errorf("there is a span for no run, or in the host's trace: %s", lines)
					}
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("the handlers' spans (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestARefusedTriggerIsAnErrorInItsSpan(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		recorder, s := tracetest.NewSpanRecorder(), newSite(t, nil)
		s.publish("taskId: typo, every: 1s, executorMethod: wirk")
		cfg := s.config(nil)
		cfg.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		s.dispatch(cfg)
		simtime.Eventually(t, "a span names the handler that is missing", func() bool {
			return slices.ContainsFunc(recorder.Ended(), func(span sdktrace.ReadOnlySpan) bool {
				line := lineage(span, nil)[0]
				return strings.Contains(line, "status=refused") && strings.Contains(line, `no handler "wirk"`)
			})
		})
	})
}

func TestABroadcastIsTracedIntoItsHandler(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		s := newSite(t, traces)
		s.HandleWithoutTx("refresh", func(ctx context.Context, _ executor.Run) error {
			_, span := traces.Tracer("shop").Start(ctx, "load")
			span.End()
			return errors.New("no prices")
		})
		s.publish("taskId: refresh, every: 1s, mode: broadcast, executorMethod: refresh")
		cfg := s.config(nil)
		cfg.TracerProvider = traces
		s.dispatch(cfg)
		simtime.Eventually(t, "the handler's span is under a failed attempt and a trigger", func() bool {
			spans := recorder.Ended()
			return slices.ContainsFunc(spans, func(span sdktrace.ReadOnlySpan) bool {
				lines := lineage(span, spans)
				return len(lines) == 3 && strings.HasSuffix(lines[1], "no prices")
			})
		})
	})
}

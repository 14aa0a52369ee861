package io.github.nacron.internal.spring;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Traces;
import io.github.nacron.internal.work.Work;
import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanBuilder;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.context.propagation.TextMapGetter;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.function.SingletonSupplier;

/** Traces timers as a Go executor does. It is loaded only in an application that has OpenTelemetry's API. */
final class OtelTraces implements Traces {
    private static final String HEADER = "traceparent";
    private static final int MAX_TEXT_BYTES = 1024;

    private static final TextMapGetter<String> STORED = new TextMapGetter<String>() {
        @Override
        public Iterable<String> keys(String stored) {
            return Collections.singleton(HEADER);
        }

        @Override
        public String get(String stored, String key) {
            return key.equals(HEADER) ? stored : null;
        }
    };

    private final String env;

    /** The first read of the global one fixes it, so that waits until the application is ready and a timer fires. */
    private final Supplier<OpenTelemetry> telemetry;

    OtelTraces(BeanFactory beans, String env) {
        this.env = env;
        telemetry = SingletonSupplier.of(
                () -> beans.getBeanProvider(OpenTelemetry.class).getIfUnique(GlobalOpenTelemetry::get));
    }

    @Override
    public String current() {
        Map<String, String> headers = new HashMap<>();
        W3CTraceContextPropagator.getInstance().inject(Context.current(), headers, Map::put);
        return headers.getOrDefault(HEADER, "");
    }

    /** It begins a trace of its own, since the requests that set its timers may be years old. */
    @Override
    public Span begin(Trigger first, int attempt, List<String> links) {
        SpanBuilder builder = telemetry
                .get()
                .getTracer("github.com/nacron/nacron")
                .spanBuilder("nacron.attempt")
                .setNoParent()
                .setSpanKind(SpanKind.CONSUMER)
                .setAttribute("nacron.env", env)
                .setAttribute("nacron.task.id", first.taskId)
                .setAttribute("nacron.batch.id", first.batchId)
                .setAttribute("nacron.handler", first.executorMethod)
                .setAttribute("nacron.attempt", attempt)
                .setAttribute("nacron.timers", links.size());
        links.stream()
                .filter(link -> !link.isEmpty())
                .map(link -> W3CTraceContextPropagator.getInstance().extract(Context.root(), link, STORED))
                .forEach(set -> builder.addLink(
                        io.opentelemetry.api.trace.Span.fromContext(set).getSpanContext()));
        io.opentelemetry.api.trace.Span span = builder.startSpan();
        return new Span() {
            @Override
            public void around(Work work) throws Throwable {
                Scope scope = span.makeCurrent();
                try {
                    work.run();
                } finally {
                    scope.close();
                }
            }

            @Override
            public void end(Failure failure) {
                span.setAttribute("nacron.status", failure == null ? Answer.SUCCESS : Answer.FAILURE);
                if (failure != null) {
                    span.setAttribute("nacron.reason", failure.reason);
                    span.setStatus(StatusCode.ERROR, Text.clip(failure.getMessage(), MAX_TEXT_BYTES));
                }
                span.end();
            }
        };
    }
}

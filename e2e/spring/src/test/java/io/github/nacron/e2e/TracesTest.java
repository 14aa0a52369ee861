package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.data.SpanData;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;

class TracesTest {
    static class WithTracing {
        @Bean
        OpenTelemetry telemetry() {
            return OpenTelemetrySdk.builder().build();
        }
    }

    @Test
    void callOfAHandlerLinksToTheRequestThatSetItsTimer() throws Exception {
        App app = Stack.POSTGRES_LAZY.app();
        List<ReadableSpan> calls = new CopyOnWriteArrayList<>();
        Timed t = new Timed(app, "grouped", (j, run) -> calls.add((ReadableSpan) Span.current()));
        Span request = app.bean(OpenTelemetry.class)
                .getTracer("shop")
                .spanBuilder("place")
                .startSpan();
        Scope scope = request.makeCurrent();
        t.set("traced");
        scope.close();
        t.set("untraced").report().awaitRest(0);

        Job.eventually(calls.get(0)::hasEnded);
        SpanData call = calls.get(0).toSpanData();
        assertThat(call.getName()).isEqualTo("nacron.attempt");
        assertThat(call.getParentSpanContext().isValid()).isFalse();
        assertThat(call.getLinks())
                .extracting(link -> link.getSpanContext().getSpanId())
                .containsExactly(request.getSpanContext().getSpanId());
        assertThat(call.getAttributes().get(AttributeKey.longKey("nacron.timers")))
                .isEqualTo(2);
        assertThat(call.getAttributes().get(AttributeKey.stringKey("nacron.status")))
                .isEqualTo("success");
    }
}

package io.github.nacron.internal.spring;

import io.github.nacron.internal.executor.Activity;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The executor's Micrometer meters. Each tag has few values: no task or batch ID is one. */
public final class Meters implements MeterBinder {
    private final Activity activity;

    public Meters(Activity activity) {
        this.activity = activity;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        Gauge.builder("nacron.executor.running", activity.running, AtomicInteger::get)
                .description("Handlers at work")
                .register(registry);
        Gauge.builder("nacron.executor.capacity", activity, Activity::capacity)
                .description("Handlers that may be at work at once")
                .register(registry);
        activity.listeners.add(new Activity.Listener() {
            @Override
            public void attempted(String handler, String result, long millis) {
                Timer.builder("nacron.executor.attempts")
                        .description("Attempts that this instance has made")
                        .tags("handler", handler, "result", result)
                        .register(registry)
                        .record(millis, TimeUnit.MILLISECONDS);
            }

            @Override
            public void declined(String reason) {
                Counter.builder("nacron.executor.busy")
                        .description("Triggers that were answered busy")
                        .tag("reason", reason)
                        .register(registry)
                        .increment();
            }
        });
    }
}

package io.github.nacron.internal.work;

import io.github.nacron.internal.protocol.Trigger;
import java.util.List;

/** Links the call of a timer's handler to the request that set the timer. By itself it does nothing. */
public interface Traces {
    Traces NONE = new Traces() {};

    /** One call of a handler. */
    interface Span {
        Span NONE = new Span() {};

        /** Is called on the handler's thread. */
        default void around(Work work) throws Throwable {
            work.run();
        }

        /** The failure is null for a success. */
        default void end(Failure failure) {}
    }

    /** The W3C traceparent of the current thread's span, or empty. */
    default String current() {
        return "";
    }

    /** Takes the first of the call's timers, and what {@link #current} gave when each was set. */
    default Span begin(Trigger first, int attempt, List<String> links) {
        return Span.NONE;
    }
}

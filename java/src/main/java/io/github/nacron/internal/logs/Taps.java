package io.github.nacron.internal.logs;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;
import org.springframework.util.ClassUtils;

/**
 * One application context's share in the taps. A logging system is the JVM's, so there is one tap for each, from the
 * first attempt until the last context has closed.
 */
public final class Taps implements AutoCloseable {
    private static final List<Tap> ALL = new ArrayList<>();
    private static int users;
    private static boolean warned;

    static {
        ClassLoader loader = Taps.class.getClassLoader();
        if (ClassUtils.isPresent("ch.qos.logback.classic.LoggerContext", loader)) {
            ALL.add(new LogbackTap());
        }
        if (ClassUtils.isPresent("org.apache.logging.log4j.core.LoggerContext", loader)) {
            ALL.add(new Log4jTap());
        }
    }

    /** It must be closed, once. */
    public Taps() {
        synchronized (Taps.class) {
            users++;
        }
    }

    /** Comes before each attempt, since Boot clears Logback's filters when any context in the JVM closes. */
    static synchronized void open() {
        if (users > 0) {
            each(Tap::open);
        }
    }

    @Override
    public void close() {
        synchronized (Taps.class) {
            if (--users == 0) {
                each(Tap::close);
            }
        }
    }

    /** A release of the logging system that has changed costs the run its log, and nothing more. */
    private static void each(Consumer<Tap> action) {
        for (Tap tap : ALL) {
            try {
                action.accept(tap);
            } catch (RuntimeException | LinkageError e) {
                if (!warned) {
                    warned = true;
                    LoggerFactory.getLogger(Taps.class)
                            .warn("Cannot copy the application's log lines to its runs' logs; run.log still works", e);
                }
            }
        }
    }
}

package io.github.nacron.internal.logs;

import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;

/** Passes on the lines that one attempt's handler logs on its own thread, at INFO and above. */
public final class Capture implements AutoCloseable {
    /** A line that has not been formatted yet. */
    interface Line {
        /** Gives its text, and its exception or null. */
        void format(BiConsumer<String, Throwable> to);
    }

    /** A level that the application gives this logger is the least that is passed on. */
    static final String THRESHOLD = "nacron.run-log";

    /**
     * The starter's, and those of pools and drivers, which show URLs with passwords and the values in statements. More
     * people can read a run's log than the service's own.
     */
    private static final List<String> WITHHELD = Arrays.asList(
            "io.github.nacron.internal.",
            "com.zaxxer.hikari.",
            "com.alibaba.druid.",
            "druid.sql",
            "com.baomidou.dynamic.datasource.",
            "org.apache.tomcat.jdbc.",
            "org.apache.commons.dbcp",
            "com.mchange.",
            "com.mysql.",
            "MySQL",
            "org.mariadb.",
            "org.postgresql.",
            "p6spy",
            "com.p6spy.");

    /** Not the MDC, which a handler may clear and a thread pool may copy. */
    private static final ThreadLocal<Capture> CURRENT = new ThreadLocal<>();

    private final BiConsumer<String, Throwable> sink;
    /** Such as "com.example.": how the names of the application's own loggers start. */
    private final String ownPrefix;

    private volatile boolean closed;
    /** Only the handler's thread uses this. */
    private boolean muted;

    /** The logger is that of the handler's class. */
    public Capture(String handlerLogger, BiConsumer<String, Throwable> sink) {
        this.sink = sink;
        int first = handlerLogger.indexOf('.'), second = handlerLogger.indexOf('.', first + 1);
        int end = Math.max(first, second);
        ownPrefix = end < 0 ? handlerLogger : handlerLogger.substring(0, end + 1);
        Taps.open();
    }

    /** Takes the calling thread's lines from now on, those of its transaction's callbacks included. */
    public void follow() {
        CURRENT.set(this);
    }

    /** Runs what logs a line that the run's log has already. */
    public static void without(Runnable logging) {
        Capture capture = CURRENT.get();
        if (capture == null || capture.muted) {
            logging.run();
            return;
        }
        capture.muted = true;
        try {
            logging.run();
        } finally {
            capture.muted = false;
        }
    }

    /** Returns what takes this logger's lines on the calling thread, or null. */
    static Capture of(String logger) {
        Capture capture = CURRENT.get();
        return capture == null
                        || capture.closed
                        || capture.muted
                        || WITHHELD.stream().anyMatch(logger::startsWith)
                ? null
                : capture;
    }

    /**
     * Reports whether it takes a line that only the root logger's level keeps out of the service's log. It takes the
     * application's own. A library that the service has silenced may say what nobody is meant to read.
     */
    boolean takesQuiet(String logger) {
        return logger.startsWith(ownPrefix);
    }

    /** It throws nothing into the application's call, and what an argument's toString logs does not come back here. */
    void take(Object level, String logger, Line line) {
        String head = level + " " + logger.substring(logger.lastIndexOf('.') + 1) + ": ";
        without(() -> {
            try {
                line.format((message, thrown) -> sink.accept(head + message, thrown));
            } catch (RuntimeException | StackOverflowError e) {
                sink.accept(head + "[writing this line threw " + e.getClass().getName() + "]", null);
            }
        });
    }

    @Override
    public void close() {
        closed = true;
    }
}

package io.github.nacron.internal.logs;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.LoggerContextListener;
import ch.qos.logback.classic.spi.LoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxy;
import ch.qos.logback.classic.turbo.TurboFilter;
import ch.qos.logback.core.UnsynchronizedAppenderBase;
import ch.qos.logback.core.spi.FilterReply;
import java.util.HashSet;
import java.util.Set;
import org.slf4j.ILoggerFactory;
import org.slf4j.LoggerFactory;
import org.slf4j.Marker;

/**
 * An appender gets the lines that the service logs: only there are those of SLF4J's fluent API, and none that a filter
 * of the application's has denied. A turbo filter, which is asked before each line, puts that appender where the line
 * will pass, and takes the lines that are under the root logger's level.
 */
final class LogbackTap implements Tap {
    /** Null unless SLF4J is bound to Logback. */
    private final LoggerContext context;

    private final Gate gate = new Gate();
    private final Copier copier = new Copier();
    private final Restorer restorer = new Restorer();
    private final Set<Logger> attached = new HashSet<>();
    private boolean open;

    LogbackTap() {
        ILoggerFactory factory = LoggerFactory.getILoggerFactory();
        context = factory instanceof LoggerContext ? (LoggerContext) factory : null;
    }

    @Override
    public synchronized void open() {
        open = context != null;
        restore();
    }

    private synchronized void restore() {
        if (open) {
            listen();
            context.getTurboFilterList().addIfAbsent(gate);
            attach(context.getLogger(Logger.ROOT_LOGGER_NAME)); // an earlier filter may accept a line unseen
        }
    }

    private synchronized void listen() {
        if (open && !context.getCopyOfListenerList().contains(restorer)) {
            context.addListener(restorer);
        }
    }

    private synchronized void attach(Logger logger) {
        if (open && !logger.isAttached(copier)) {
            logger.addAppender(copier);
            attached.add(logger);
        }
    }

    @Override
    public synchronized void close() {
        if (open) {
            open = false;
            context.removeListener(restorer);
            context.getTurboFilterList().remove(gate);
            attached.forEach(logger -> logger.detachAppender(copier));
            attached.clear();
        }
    }

    /** Returns null after the last logger below the root, and for the root. */
    private Logger parentOf(Logger logger) {
        String name = logger.getName();
        int end = Math.max(name.lastIndexOf('.'), name.lastIndexOf('$'));
        return end < 0 ? null : context.getLogger(name.substring(0, end));
    }

    /** The logger whose appenders are the last to get this one's lines. */
    private Logger lastStop(Logger logger) {
        for (Logger at = logger; at != null; at = parentOf(at)) {
            if (!at.isAdditive()) {
                return at;
            }
        }
        return context.getLogger(Logger.ROOT_LOGGER_NAME);
    }

    private boolean hasRootsLevel(Logger logger) {
        return logger == null || (logger.getLevel() == null && hasRootsLevel(parentOf(logger)));
    }

    private void copy(Capture capture, ILoggingEvent line) {
        Logger threshold = context.exists(Capture.THRESHOLD);
        Level least = threshold == null ? null : threshold.getLevel();
        if (least == null || line.getLevel().isGreaterOrEqual(least)) {
            Object proxy = line.getThrowableProxy();
            Throwable thrown = proxy instanceof ThrowableProxy ? ((ThrowableProxy) proxy).getThrowable() : null;
            capture.take(line.getLevel(), line.getLoggerName(), to -> to.accept(line.getFormattedMessage(), thrown));
        }
    }

    private final class Gate extends TurboFilter {
        @Override
        public FilterReply decide(
                Marker marker, Logger logger, Level level, String format, Object[] arguments, Throwable thrown) {
            Capture capture = level != null && level.isGreaterOrEqual(Level.INFO) ? Capture.of(logger.getName()) : null;
            if (capture == null) {
                return FilterReply.NEUTRAL;
            }
            if (level.isGreaterOrEqual(logger.getEffectiveLevel())) {
                Logger last = lastStop(logger);
                if (!last.isAttached(copier)) {
                    attach(last);
                }
            } else if (format != null && capture.takesQuiet(logger.getName()) && hasRootsLevel(logger)) {
                // Without a format it is only being asked, as by isInfoEnabled().
                copy(capture, new LoggingEvent(Logger.FQCN, logger, level, format, thrown, arguments));
            }
            return FilterReply.NEUTRAL;
        }

        /** Boot stops the context, which drops every listener, and then resets it, which calls this first. */
        @Override
        public void stop() {
            listen();
        }
    }

    private final class Copier extends UnsynchronizedAppenderBase<ILoggingEvent> {
        /** A logger may have become additive since this was attached to it. */
        private final ThreadLocal<ILoggingEvent> latest = new ThreadLocal<>();

        @Override
        public void doAppend(ILoggingEvent line) {
            append(line); // a reset stops it, and it has no filters
        }

        @Override
        protected void append(ILoggingEvent line) {
            Capture capture = line.getLevel().isGreaterOrEqual(Level.INFO) ? Capture.of(line.getLoggerName()) : null;
            if (capture != null && latest.get() != line) {
                latest.set(line);
                copy(capture, line);
            }
        }
    }

    /** A new configuration begins with a reset, which removes all filters and appenders. */
    private final class Restorer implements LoggerContextListener {
        @Override
        public boolean isResetResistant() {
            return true;
        }

        @Override
        public void onReset(LoggerContext reset) {
            restore();
        }

        @Override
        public void onStart(LoggerContext started) {}

        @Override
        public void onStop(LoggerContext stopped) {}

        @Override
        public void onLevelChange(Logger logger, Level level) {}
    }
}

package io.github.nacron.internal.logs;

import java.beans.PropertyChangeListener;
import java.util.function.Supplier;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.Marker;
import org.apache.logging.log4j.core.Filter;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.config.Configuration;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.logging.log4j.core.filter.AbstractFilter;
import org.apache.logging.log4j.core.filter.CompositeFilter;
import org.apache.logging.log4j.message.Message;
import org.apache.logging.log4j.message.MessageFactory;
import org.apache.logging.log4j.message.ParameterizedMessageFactory;
import org.apache.logging.log4j.message.ReusableMessageFactory;
import org.apache.logging.log4j.util.MessageSupplier;

/**
 * A filter of the whole configuration is asked about each line on the thread that logs it, before any level, logger or
 * asynchronous queue. This one is the last of them, and takes a copy.
 */
final class Log4jTap implements Tap {
    private final Copier copier = new Copier();
    private final PropertyChangeListener restorer = event -> restore();
    /** Both are null while it is closed. */
    private LoggerContext context;

    private Configuration tapped;

    @Override
    public void open() {
        Object current = LogManager.getContext(false); // another kind, where Log4j's API leads to SLF4J
        synchronized (this) {
            if (current != context && current instanceof LoggerContext) {
                close();
                context = (LoggerContext) current;
                context.addPropertyChangeListener(restorer);
            }
            restore();
            Filter all = tapped == null ? null : tapped.getFilter();
            if (all instanceof CompositeFilter) { // the application may have added one since
                Filter[] each = ((CompositeFilter) all).getFiltersArray();
                if (each[each.length - 1] != copier) {
                    tapped.removeFilter(copier);
                    tapped.addFilter(copier);
                }
            }
        }
    }

    private synchronized void restore() {
        Configuration current = context == null ? null : context.getConfiguration();
        if (current == tapped) {
            return;
        }
        if (tapped != null) {
            tapped.removeFilter(copier);
        }
        if (current != null) {
            current.addFilter(copier);
        }
        tapped = current;
    }

    @Override
    public synchronized void close() {
        if (context != null) {
            context.removePropertyChangeListener(restorer);
            context = null;
            restore();
        }
    }

    /** A call without a message only asks, as isInfoEnabled() does. */
    private static final class Copier extends AbstractFilter {
        @Override
        public Result filter(Logger logger, Level level, Marker marker, String format, Object... arguments) {
            Capture capture = format == null ? null : captureOf(logger, level);
            if (capture != null) {
                copy(capture, logger, level, () -> factoryOf(logger).newMessage(format, arguments), null);
            }
            return Result.NEUTRAL;
        }

        @Override
        public Result filter(Logger logger, Level level, Marker marker, Object message, Throwable thrown) {
            // To call a supplier would be to run the application's code twice.
            boolean lazy =
                    message instanceof org.apache.logging.log4j.util.Supplier || message instanceof MessageSupplier;
            Capture capture = message == null || lazy ? null : captureOf(logger, level);
            if (capture != null) {
                copy(capture, logger, level, () -> factoryOf(logger).newMessage(message), thrown);
            }
            return Result.NEUTRAL;
        }

        @Override
        public Result filter(Logger logger, Level level, Marker marker, Message message, Throwable thrown) {
            Capture capture = message == null ? null : captureOf(logger, level);
            if (capture != null) {
                copy(capture, logger, level, () -> message, thrown);
            }
            return Result.NEUTRAL;
        }

        private static Capture captureOf(Logger logger, Level level) {
            Capture capture = level.isMoreSpecificThan(Level.INFO) ? Capture.of(logger.getName()) : null;
            if (capture == null) {
                return null;
            }
            LoggerConfig threshold = logger.getContext().getConfiguration().getLoggerConfig(Capture.THRESHOLD);
            if (threshold.getName().equals(Capture.THRESHOLD) && !level.isMoreSpecificThan(threshold.getLevel())) {
                return null;
            }
            boolean hasRootsLevel = logger.get().getName().isEmpty();
            return level.isMoreSpecificThan(logger.getLevel())
                            || (hasRootsLevel && capture.takesQuiet(logger.getName()))
                    ? capture
                    : null;
        }

        /** A reusable message stays reserved until Log4j has logged it, and this one never is. */
        private static MessageFactory factoryOf(Logger logger) {
            MessageFactory own = logger.getMessageFactory();
            return own instanceof ReusableMessageFactory ? ParameterizedMessageFactory.INSTANCE : own;
        }

        private static void copy(
                Capture capture, Logger logger, Level level, Supplier<Message> made, Throwable thrown) {
            capture.take(level, logger.getName(), line -> {
                Message message = made.get();
                line.accept(message.getFormattedMessage(), thrown != null ? thrown : message.getThrowable());
            });
        }
    }
}

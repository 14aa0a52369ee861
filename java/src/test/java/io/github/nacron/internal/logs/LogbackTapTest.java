package io.github.nacron.internal.logs;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.turbo.TurboFilter;
import ch.qos.logback.core.AppenderBase;
import ch.qos.logback.core.spi.FilterReply;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import org.slf4j.Marker;

class LogbackTapTest extends CaptureContract {
    private final LoggerContext context = (LoggerContext) LoggerFactory.getILoggerFactory();

    @Override
    void configure(String rootLevel) {
        context.getTurboFilterList().clear();
        context.stop();
        context.reset();
        AppenderBase<ILoggingEvent> own = new AppenderBase<ILoggingEvent>() {
            @Override
            protected void append(ILoggingEvent line) {
                written.add(line.getFormattedMessage());
            }
        };
        own.start();
        setLevel("ROOT", rootLevel);
        context.getLogger("ROOT").addAppender(own);
        context.getLogger("audit").addAppender(own);
        context.getLogger("audit").setAdditive(false);
    }

    @Override
    void setLevel(String logger, String level) {
        context.getLogger(logger).setLevel(Level.valueOf(level));
    }

    @Override
    void log(String logger, String level, String format, Object... arguments) {
        context.getLogger(logger)
                .log(
                        null,
                        Logger.FQCN,
                        Level.toLocationAwareLoggerInteger(Level.valueOf(level)),
                        format,
                        arguments,
                        null);
    }

    @Override
    boolean isInfoEnabled(String logger) {
        return context.getLogger(logger).isInfoEnabled();
    }

    @Override
    void deny(String word) {
        context.addTurboFilter(new TurboFilter() {
            @Override
            public FilterReply decide(Marker m, Logger logger, Level level, String format, Object[] all, Throwable t) {
                return word.equals(format) ? FilterReply.DENY : FilterReply.NEUTRAL;
            }
        });
    }

    @Override
    boolean isTapped() {
        List<Object> parts = new ArrayList<>(context.getTurboFilterList());
        parts.addAll(context.getCopyOfListenerList());
        context.getLoggerList().forEach(logger -> logger.iteratorForAppenders().forEachRemaining(parts::add));
        return parts.stream().anyMatch(part -> part.getClass().getEnclosingClass() == LogbackTap.class);
    }

    @Test
    void loggerThatBecomesAdditiveIsNotKeptTwice() {
        log("audit.Trail", "INFO", "one");
        context.getLogger("audit").setAdditive(true);
        log("audit.Trail", "INFO", "two");
        assertThat(kept).containsExactly("INFO Trail: one", "INFO Trail: two");
    }
}

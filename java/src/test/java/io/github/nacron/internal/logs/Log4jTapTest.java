package io.github.nacron.internal.logs;

import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.Marker;
import org.apache.logging.log4j.core.Appender;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.AbstractConfiguration;
import org.apache.logging.log4j.core.config.ConfigurationSource;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.logging.log4j.core.filter.AbstractFilter;

/** SLF4J is bound to Logback here, so this makes the calls that its binding to Log4j makes. */
class Log4jTapTest extends CaptureContract {
    private final LoggerContext context = (LoggerContext) LogManager.getContext(false);

    @Override
    void configure(String rootLevel) {
        Appender own = new AbstractAppender("own", null, null, false, null) {
            @Override
            public void append(LogEvent line) {
                written.add(line.getMessage().getFormattedMessage());
            }
        };
        context.start(new AbstractConfiguration(context, ConfigurationSource.NULL_SOURCE) {
            @Override
            protected void doConfigure() {
                LoggerConfig audit = new LoggerConfig("audit", Level.INFO, false);
                addAppender(own);
                addLogger("audit", audit);
                audit.addAppender(own, null, null);
                getRootLogger().addAppender(own, null, null);
                getRootLogger().setLevel(Level.valueOf(rootLevel));
            }
        });
    }

    @Override
    void setLevel(String logger, String level) {
        Configurator.setLevel(logger, Level.valueOf(level));
    }

    @Override
    void log(String logger, String level, String format, Object... arguments) {
        context.getLogger(logger).logIfEnabled(getClass().getName(), Level.valueOf(level), null, format, arguments);
    }

    @Override
    boolean isInfoEnabled(String logger) {
        return context.getLogger(logger).isEnabled(Level.INFO, null, (String) null);
    }

    @Override
    void deny(String word) {
        context.addFilter(new AbstractFilter() {
            @Override
            public Result filter(Logger logger, Level level, Marker marker, String format, Object... arguments) {
                return word.equals(format) ? Result.DENY : Result.NEUTRAL;
            }
        });
    }

    @Override
    boolean isTapped() {
        return String.valueOf(context.getConfiguration().getFilter()).contains("Copier");
    }
}

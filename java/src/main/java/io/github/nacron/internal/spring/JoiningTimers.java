package io.github.nacron.internal.spring;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import io.github.nacron.NacronTimers;
import io.github.nacron.internal.ledger.TimerSetter;
import io.github.nacron.internal.protocol.Limits;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.watch.Source;
import io.github.nacron.internal.work.Traces;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.util.function.Supplier;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.UncategorizedSQLException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.support.SQLExceptionSubclassTranslator;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ReflectionUtils;

/** The bean for timers. It checks what it is given, and finds the connection of the caller's transaction. */
final class JoiningTimers implements NacronTimers {
    private static final String ENDED =
            "the current one has ended: call it before the commit, or in a @Transactional method with REQUIRES_NEW. After a commit, a TransactionTemplate does not show whether it has begun a new one";
    private static final Method IS_ACTIVE = ReflectionUtils.findMethod(ConnectionHolder.class, "isTransactionActive");

    static {
        ReflectionUtils.makeAccessible(IS_ACTIVE);
    }

    private interface Change<T> {
        T make(Connection connection) throws SQLException;
    }

    /** What it needs of the application and its ledger. */
    static final class Target {
        final TimerSetter setter;
        final Managers managers;
        final ObjectMapper json;
        final Traces traces;

        Target(TimerSetter setter, Managers managers, ObjectMapper json, Traces traces) {
            this.setter = setter;
            this.managers = managers;
            this.json = json;
            this.traces = traces;
        }
    }

    /** The bean is made before the ledger, so that a bean with handlers can depend on it. */
    private final Supplier<Target> target;

    JoiningTimers(Supplier<Target> target) {
        this.target = target;
    }

    @Override
    public void schedule(String task, String key, Instant at, Object params) {
        check(task, key);
        check(at);
        Target to = target.get();
        String text = params == null ? "" : write(to.json, params);
        join(to, connection -> {
            to.setter.schedule(connection, task, key, at, text, to.traces.current());
            return null;
        });
    }

    @Override
    public boolean unschedule(String task, String key) {
        check(task, key);
        Target to = target.get();
        return join(to, connection -> to.setter.unschedule(connection, task, key));
    }

    private static void check(String task, String key) {
        try {
            Timers.checkName(task == null ? "" : task, key == null ? "" : key);
        } catch (Refusal e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }

    private static void check(Instant at) {
        if (at != null && (at.isBefore(Instant.ofEpochMilli(1)) || at.isAfter(Instant.ofEpochMilli(Limits.TIMER_AT)))) {
            throw new IllegalArgumentException(
                    "a timer's instant must be after the start of 1970 and before the year 10000, or null for now; it is "
                            + at);
        }
    }

    private static String write(ObjectMapper json, Object params) {
        String text;
        try {
            text = json.writer().without(SerializationFeature.INDENT_OUTPUT).writeValueAsString(params);
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException(
                    "a timer's params cannot be written as JSON: " + e.getOriginalMessage(), e);
        }
        Raw raw = Raw.stored(text);
        if (raw == null) {
            throw new IllegalArgumentException("a timer's params have a raw value that is not JSON");
        }
        if (Text.bytes(raw.text) > Limits.PARAMS_BYTES) {
            throw new IllegalArgumentException(
                    "a timer's params are " + Text.bytes(raw.text) + " bytes of JSON, and the limit is "
                            + Limits.PARAMS_BYTES + ": store the data elsewhere and pass its key");
        }
        return raw == Raw.NULL ? "" : raw.text;
    }

    private static <T> T join(Target to, Change<T> change) {
        try {
            return change.make(connection(to));
        } catch (SQLException e) {
            DataAccessException known = new SQLExceptionSubclassTranslator().translate("change a timer", null, e);
            throw known == null ? new UncategorizedSQLException("change a timer", null, e) : known;
        }
    }

    private static Connection connection(Target to) throws SQLException {
        Source source = to.managers.source;
        // A listener that runs after the commit still has the connection, but no synchronization.
        if (!TransactionSynchronizationManager.isActualTransactionActive()
                || !TransactionSynchronizationManager.isSynchronizationActive()) {
            throw unfit("this thread has none: call it in a @Transactional method, a handler or a step");
        }
        if (AfterCommit.isNow(to.managers::isOfLedger)) {
            throw unfit(ENDED);
        }
        if (TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
            throw unfit("the current one is read-only");
        }
        String astray = source.whyNoTimers();
        if (astray != null) {
            throw unfit(astray);
        }
        Object bound = TransactionSynchronizationManager.getResource(source.dataSource);
        Connection connection = bound instanceof ConnectionHolder && isOfTransaction((ConnectionHolder) bound)
                ? ((ConnectionHolder) bound).getConnection()
                : null;
        // A router's transaction stays where it began, whatever key the thread has now.
        if (connection == null || (source.routes() && !to.setter.reaches(connection))) {
            throw unfit("the current one is on another data source");
        }
        if (connection.getAutoCommit()) {
            throw unfit(ENDED);
        }
        return connection;
    }

    /**
     * A JdbcTemplate binds a connection for as long as any manager's transaction lasts, and marks it as synchronized only.
     * Nothing commits that one with the transaction. JPA's manager sets neither mark on its own.
     */
    private static boolean isOfTransaction(ConnectionHolder holder) {
        return !holder.isSynchronizedWithTransaction() || (Boolean) ReflectionUtils.invokeMethod(IS_ACTIVE, holder);
    }

    private static IllegalTransactionStateException unfit(String why) {
        return new IllegalTransactionStateException(
                "a timer is set or cancelled in a transaction on the ledger's data source, and " + why);
    }
}

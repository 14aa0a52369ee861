package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.TimerParts;
import io.github.nacron.internal.watch.Watch;
import io.github.nacron.internal.work.Threads;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.util.Collections;
import java.util.function.LongConsumer;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Sets and cancels timers on the connection of a caller's transaction. It needs no thread, so it outlasts a drain. */
public final class TimerSetter {
    /** What a handler's watch is told. A change in another transaction than the handler's escapes like any write. */
    private static final String WRITE = "UPDATE nacron_timer";

    private final Database db;
    private final LongConsumer listener;

    /** The listener hears the instant of each timer that is set. */
    public TimerSetter(Ledger ledger, LongConsumer listener) {
        this(ledger.db, listener);
    }

    private TimerSetter(Database db, LongConsumer listener) {
        this.db = db;
        this.listener = listener;
    }

    /** For the time before the ledger is open. It creates the tables if they are missing, and starts nothing. */
    public static TimerSetter withoutLedger(DataSource source, String env, Threads threads) throws SQLException {
        Database db = new Database(source, env, threads);
        db.use(Ledger.OPEN_MS, s -> {
            Ledger.prepareTables(s);
            return null;
        });
        return new TimerSetter(db, at -> {});
    }

    /** Reports whether a connection from a routing data source leads where the ledger's own do. */
    public boolean reaches(Connection connection) throws SQLException {
        return db.addresses.contains(new Session(db, connection).address());
    }

    /** A null instant is the database's now, and empty params are the task's own. */
    public void schedule(Connection connection, String taskId, String key, Instant at, String params, String trace)
            throws SQLException {
        long millis = at == null ? 0 : at.toEpochMilli();
        long due = at == null ? 0 : at.plusNanos(999_999).toEpochMilli(); // rounded up, it is never early
        change(connection, s -> {
            TimerSeal own = TimerSeal.firing(s, taskId, key);
            (own == null ? new TimerRows(s, taskId) : own.stage(key))
                    .set(key, TimerParts.fresh(key), millis, due, params, trace);
            return true;
        });
        listener.accept(due);
    }

    /** A handler cannot cancel its own run, only the next timer that it has set. */
    public boolean unschedule(Connection connection, String taskId, String key) throws SQLException {
        return change(connection, s -> {
            TimerSeal own = TimerSeal.firing(s, taskId, key);
            return own == null
                    ? new TimerRows(s, taskId).unset(key)
                    : !own.unstage(Collections.singleton(key)).isEmpty();
        });
    }

    private boolean change(Connection connection, Session.Call<Boolean> call) throws SQLException {
        Session s = new Session(db, connection);
        ConnectionHolder holder = (ConnectionHolder) TransactionSynchronizationManager.getResource(db.source);
        s.queryTimeout = holder.hasTimeout() ? holder.getTimeToLiveInSeconds() : 0;
        Runnable ended = Watch.announce(connection, WRITE);
        try {
            s.showToPool();
            return call.call(s);
        } finally {
            ended.run();
        }
    }
}

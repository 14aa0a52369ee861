package io.github.nacron.internal.ledger;

import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;

/** Remembers what keeps the ledger from its database, for those who only see that runs do not start. */
final class Faults {
    /** How long a refused write or a starved read counts. Dispatchers repeat both far sooner. */
    private static final long LASTS_MS = 15_000;

    private static final int DISK_FULL = 1021, TABLE_FULL = 1114, CANNOT_LOG_STATEMENT = 1665;
    private String away, refused, starved;
    private long refusedAt, starvedAt;

    static boolean isFull(Throwable error) {
        return Failure.causes(error).stream()
                .filter(SQLException.class::isInstance)
                .map(SQLException.class::cast)
                .anyMatch(e -> e.getErrorCode() == DISK_FULL
                        || e.getErrorCode() == TABLE_FULL
                        || "53100".equals(e.getSQLState())
                        || String.valueOf(e.getMessage()).contains("No space left on device"));
    }

    static boolean isUnloggable(Throwable e) {
        return e instanceof SQLException && ((SQLException) e).getErrorCode() == CANNOT_LOG_STATEMENT;
    }

    /** Takes the failure of the writer's last round, or null. */
    synchronized void noteRound(Throwable e) {
        away = e == null ? null : Failure.describe(e);
    }

    /** A full disk may refuse new rows and still let the lease be renewed. */
    synchronized void noteWrite(Throwable e) {
        if (isFull(e) || isUnloggable(e)) {
            refused = Failure.describe(e);
            refusedAt = Threads.millis();
        }
    }

    synchronized void noteLent() {
        starved = null;
    }

    /** A pool that could not connect gives the reason as the cause. One that is only busy has none. */
    synchronized void noteNotLent(Throwable e, long waitedMs) {
        boolean timedOut = e instanceof Database.NotLent
                || e instanceof SQLTransientConnectionException
                || e.getClass().getSimpleName().equals("GetConnectionTimeoutException"); // Druid's
        starved = timedOut && e.getCause() == null
                ? "the connection pool is exhausted: it gave no connection within " + waitedMs + " ms"
                : Failure.describe(e);
        starvedAt = Threads.millis();
    }

    /** Null while the database can be used. */
    synchronized String current() {
        if (away != null) { // a database that is silent fills the pool too
            return away;
        }
        if (refused != null && Threads.millis() - refusedAt < LASTS_MS) {
            return refused;
        }
        return starved != null && Threads.millis() - starvedAt < LASTS_MS ? starved : null;
    }
}

package io.github.nacron.internal.ledger;

import io.github.nacron.internal.work.Failure;
import java.sql.SQLException;

/**
 * Tries with two connections what executors rely on to keep out of each other's way. A server or a proxy can accept each
 * of the statements, and do something else.
 */
final class LockProof {
    private static final int TIMEOUT_MS = 10_000;
    /** A proxy may send only a share of the reads to its replicas, and a driver prepares only a statement that is repeated. */
    private static final int REPEATS = 8;

    private final Session first, second;
    private final Dialect dialect;
    /** The environment and ID of a task that no executor has. */
    private final String row = "probe/" + Ledger.randomId();

    private final String lock = Eviction.lockName(row, "", 0);
    private final Sql ofRow = new Sql(" FROM nacron_task WHERE env = ? AND task_id IN (?)", row, row);

    private LockProof(Session first, Session second) {
        this.first = first;
        this.second = second;
        dialect = first.db.dialect;
    }

    static void run(Session s) throws SQLException {
        try (Database.Loan other = s.db.new Loan(TIMEOUT_MS)) {
            new LockProof(s, other.session).run();
        }
    }

    private void run() throws SQLException {
        first.insert("INSERT INTO nacron_task (env, task_id) VALUES %s", Sql.row(row, row));
        try {
            need(
                    "a session of its own for each connection",
                    dialect == Dialect.MYSQL ? s -> keepsLocks() : s -> keepsStatements());
            need("named locks that other connections can see", s -> whileLocked(unused -> namedLocks()));
            need("every read to reach the primary", s -> whileLocked(unused -> readsOnPrimary()));
            need("SELECT ... FOR UPDATE SKIP LOCKED to lock rows", s -> skipLocked());
        } finally {
            unlock(first);
            Failure.in(() -> first.update(new Sql("DELETE").add(ofRow)));
        }
    }

    /** The proof returns what is wrong, or null. */
    private void need(String property, Session.Call<String> proof) throws SQLException {
        String flaw;
        try {
            flaw = proof.call(first);
        } catch (SQLException e) {
            throw new SQLException("the ledger needs " + property + ": " + e.getMessage(), e);
        }
        if (flaw != null) {
            throw new SQLException("the ledger needs " + property + ": " + flaw);
        }
    }

    private void unlock(Session s) {
        if (dialect == Dialect.MYSQL
                && Failure.in(() -> s.send("SET @nacron_lock = IF(RELEASE_LOCK('" + lock + "'), NULL, NULL)"))
                        != null) {
            s.discard();
        }
    }

    /** The second connection takes up a session, which a proxy that shares them finds just left by the first. */
    private String keepsLocks() throws SQLException {
        first.send("SET @nacron_lock = GET_LOCK('" + lock + "', 0)");
        return second.transact("ROLLBACK", s -> {
            if (!s.one(new Sql("SELECT IS_USED_LOCK('" + lock + "') = CONNECTION_ID()"), Row::flag)) {
                return null;
            }
            unlock(s);
            return "a named lock has moved to another connection, so a proxy shares sessions between its clients, who would inherit the executor's locks and settings. Connect to the primary directly";
        });
    }

    /** On PostgreSQL only the driver keeps anything in a session: the statements that it has prepared. */
    private String keepsStatements() throws SQLException {
        Session.Call<String> ask = s -> s.one(new Sql("SELECT '" + lock + "'").add(ofRow), Row::text);
        for (int n = 0; n < REPEATS; n++) {
            ask.call(first);
        }
        second.transact("ROLLBACK", s -> first.transact("ROLLBACK", ask));
        return null;
    }

    /** Names the cause of an error at the start that any statement may have met. */
    static SQLException explain(SQLException e) {
        boolean pooled = Failure.causes(e).stream()
                .anyMatch(c -> c instanceof SQLException
                        && String.valueOf(((SQLException) c).getSQLState()).matches("26000|42P05"));
        if (pooled) {
            return new SQLException(
                    "a pooler such as PgBouncer does not keep the driver's prepared statements: add prepareThreshold=0 to the URL, or set the pooler's max_prepared_statements: "
                            + e.getMessage());
        }
        return Failure.isReadOnly(e)
                ? new SQLException("the database is read-only, and the ledger needs the primary: " + e.getMessage(), e)
                : e;
    }

    /** The first connection has the named lock meanwhile, in a transaction as a handler's does. */
    private String whileLocked(Session.Call<String> proof) throws SQLException {
        return first.transact("ROLLBACK", s -> {
            if (dialect == Dialect.POSTGRES) {
                s.send(dialect.hold(lock));
            }
            return proof.call(s);
        });
    }

    private String namedLocks() throws SQLException {
        return Eviction.isHeld(second, lock)
                ? null
                : "one that was taken is not seen, so the connection of a frozen executor could not be ended. Connect all executors to one primary";
    }

    /** It knows the primary by the lock, which no replica has however well it keeps up. */
    private String readsOnPrimary() throws SQLException {
        for (int n = 0; n < REPEATS; n++) {
            if (second.one(new Sql("SELECT COUNT(*)").add(ofRow).add(" AND (" + dialect.held(lock) + ")"), Row::count)
                    == 0) {
                return "a SELECT was answered by another server, as behind a proxy that splits reads from writes. Connect to the primary, or have the proxy send it every statement that names a nacron_ table";
            }
        }
        return null;
    }

    private String skipLocked() throws SQLException {
        Session.Call<Boolean> locks =
                s -> s.one(new Sql("SELECT task_id").add(ofRow).add(" FOR UPDATE SKIP LOCKED"), Row::text) != null;
        return first.transact("ROLLBACK", s -> {
            if (!locks.call(s)) {
                return "it has passed over a row that was free";
            }
            return second.transact("ROLLBACK", locks)
                    ? "two transactions have locked the same row with it, as on TiDB, so two executors could start the same run"
                    : null;
        });
    }
}

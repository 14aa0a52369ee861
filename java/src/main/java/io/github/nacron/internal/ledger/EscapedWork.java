package io.github.nacron.internal.ledger;

import io.github.nacron.internal.watch.Command;
import io.github.nacron.internal.watch.Watch;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;

/**
 * The writes that a rollback of one transaction cannot undo. A witness is committed before the first of them, so that
 * the next attempt knows of them after a crash.
 */
final class EscapedWork implements Watch.Observer {
    static final String ADVICE = "If such a write may be repeated, name its table in repeatableWrites of @NacronTask";

    private static final int MAX_NAMED = 5;
    private static final int INCOMPLETE_ROLLBACK = 1196;

    private final Attempt attempt;
    private final Watch watch;
    private final OwnLocks locks;
    private final Session session;
    private final String witness = Witnesses.newKey();
    private final Object witnessing = new Object();
    private volatile boolean witnessed;
    /** A warning at the rollback may be about a temporary table, or one that has been accounted for. */
    private volatile boolean warningExplained;

    // These are guarded by this.
    private final Set<String> escaped = new LinkedHashSet<>();
    private boolean committed, failed;

    EscapedWork(Attempt attempt, Watch watch, Session session, String lock) {
        this.attempt = attempt;
        this.watch = watch;
        locks = new OwnLocks(attempt, watch, lock);
        this.session = session;
    }

    @Override
    public void inside(Command command) throws SQLException {
        locks.taking(command);
        String engine = session.db.dialect == Dialect.MYSQL && command.kind == Command.Kind.WRITE
                ? session.db.engines.of(command.target, this::askCatalogue)
                : Engines.TRANSACTIONAL;
        if (engine.equals(Engines.TRANSACTIONAL) && !command.temporary) {
            return;
        }
        warningExplained = true;
        if (!command.temporary && !engine.equals(Engines.UNLISTED) && !watch.mayRepeat(command)) {
            escaping(command + ", whose engine " + engine + " cannot roll back");
        }
    }

    /** MySQL's catalogue is in InnoDB, so reading it would begin the handler's snapshot before the handler's own first read. */
    private String askCatalogue(Sql query) throws SQLException {
        if (!watch.mayKeepSnapshot()) {
            return session.one(query, Row::text);
        }
        AtomicReference<String> answer = new AtomicReference<>();
        attempt.ledger.writer.call(s -> {
            answer.set(s.one(query, Row::text));
            return true;
        });
        return answer.get();
    }

    @Override
    public Runnable outside(Connection connection, List<Command> commands) {
        return locks.watch(connection, commands);
    }

    /** Without its statements, nothing tells a method that reads from one that writes. */
    void suspending() throws SQLException {
        if (!watch.source.isWatched()) {
            escaping(
                    "a method with REQUIRES_NEW or NOT_SUPPORTED, on a data source whose statements Nacron cannot see");
        }
    }

    @Override
    public void escaping(String what) throws SQLException {
        try {
            if (admit(what)) {
                commitWitness();
            }
        } catch (SQLException e) {
            if (watch.isCertain()) {
                throw e;
            }
        }
    }

    /** Once a failure has been judged, the run may be retried, so nothing more may escape. */
    private synchronized boolean admit(String what) throws SQLException {
        if (failed) {
            throw new SQLException("Nacron has refused " + what + ", because " + attempt.row.batchId
                    + " has failed in attempt " + attempt.row.number
                    + ". " + ADVICE);
        }
        if (!committed && escaped.size() < MAX_NAMED) {
            escaped.add(what);
        }
        return !committed;
    }

    /** On the writer's connection, because the pool may be full. */
    private void commitWitness() throws SQLException {
        synchronized (witnessing) {
            if (!witnessed) {
                Database db = attempt.ledger.db;
                List<Sql> rows = attempt.witnesses(witness);
                witnessed = attempt.ledger.writer.call(s -> {
                    s.insert(db.dialect.ifAbsent(Table.STEP.insert()), rows);
                    return true;
                });
            }
        }
    }

    /** Rolls the transaction back, and hears from the server whether a trigger or a procedure has left something. */
    void rollBack() throws SQLException {
        if (session.db.dialect == Dialect.MYSQL
                && !warningExplained
                && session.warns("ROLLBACK", INCOMPLETE_ROLLBACK)
                && Engines.anyInSchema(session)) {
            admit("a write to a table that cannot roll back, such as a MyISAM one (the server's warning 1196)");
        }
    }

    /** Called in a step's transaction before its row is written, which is therefore newer than any witness that stays. */
    void deleteWitness(Session s) throws SQLException {
        if (witnessed) {
            Witnesses.delete(s, attempt, witness);
        }
    }

    synchronized void committed() {
        committed = true;
        locks.released();
    }

    /** Ends the count, and returns what has escaped, or null if nothing has. */
    synchronized String failed() {
        failed = true;
        locks.released();
        return escaped.isEmpty() ? null : String.join("; ", escaped);
    }
}

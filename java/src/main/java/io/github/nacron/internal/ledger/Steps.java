package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Work;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.springframework.transaction.PlatformTransactionManager;

/** The steps of an attempt that has no transaction of its own. */
final class Steps {
    private static final int MAX_KEY_BYTES = 200;

    private final Attempt attempt;
    private final AtomicBoolean stepping = new AtomicBoolean();
    /** The part of the run, and those of the runs that it retries. The first look for a step reads it. */
    private volatile List<String> chain;

    private volatile Failure partial, misuse;
    /** The key of the last step that this attempt has committed. */
    private volatile String committed;

    private Transaction latest;
    private String latestKey;

    Steps(Attempt attempt) {
        this.attempt = attempt;
    }

    Failure run(PlatformTransactionManager manager, String key, Work work) {
        if (key.isEmpty() || Text.bytes(key) > MAX_KEY_BYTES) {
            return new Failure(
                    Reason.ERROR,
                    "a step's key is 1 to " + MAX_KEY_BYTES + " bytes, and " + Text.quote(key) + " is not");
        }
        if (!stepping.compareAndSet(false, true)) {
            return new Failure(Reason.ERROR, "another step of this run is under way, and steps run one at a time");
        }
        try {
            if (attempt.supervisor.cause() != null) {
                return attempt.supervisor.cause();
            }
            if (partial != null) {
                return partial;
            } // a handler that tried the step again would repeat what was committed
            if (committed != null && !isCommitted(committed)) {
                attempt.stop(lost());
                return lost();
            }
            if (isCommitted(key)) {
                return null;
            }
            Transaction transaction = new Transaction(attempt, manager, (t, s) -> seal(t, s, key));
            synchronized (this) {
                if (attempt.supervisor.cause() != null) {
                    return attempt.supervisor.cause();
                }
                latest = transaction;
                latestKey = key;
            }
            transaction.run(work);
            return verdict(transaction, key);
        } catch (SQLException e) {
            String reason = Budget.gotNoConnection(e) || Failure.of(e).reason.equals(Reason.INTERRUPTED)
                    ? Reason.INTERRUPTED
                    : Reason.LOST;
            return Failure.of(e).as(reason, "could not look for the step " + Text.quote(key));
        } finally {
            stepping.set(false);
        }
    }

    private Failure verdict(Transaction transaction, String key) {
        Failure f = transaction.verdict();
        if (f == null || wasCommitted(key)) {
            committed = key;
            return null;
        } // its COMMIT may have been in doubt
        if (f.reason.equals(Reason.PARTIAL)) {
            partial = f;
        }
        misuse = misuse == null ? transaction.misuse() : misuse;
        return f;
    }

    /** Keeps a handler from going on past steps whose work is gone. The next attempt makes them again. */
    private static Failure lost() {
        return new Failure(Reason.LOST, "the database has gone back, and lost steps that this attempt had committed");
    }

    /** Returns null if the database still has this attempt's steps. */
    Failure checkKept() {
        return committed == null || wasCommitted(committed) ? null : lost();
    }

    /** Called once the attempt is stopped, after which no step begins. */
    synchronized void abandon(Failure cause) {
        if (latest != null) {
            latest.abandon(cause);
        }
    }

    /**
     * Waits until a step that was under way has ended. Returns the failure of one that may be partly committed, or that
     * could not run as it was written. The handler cannot make up for either by catching it.
     */
    Failure close() {
        if (latest != null && stepping.get()) {
            verdict(latest, latestKey);
        }
        return partial == null ? misuse : partial;
    }

    /**
     * Locks the attempt's row, which whoever ends the attempt or its run must change first. So no step commits after
     * the run's outcome, or beside a later attempt.
     */
    private void seal(Transaction transaction, Session s, String key) throws SQLException {
        String failure = s.one(
                new Sql("SELECT failure FROM nacron_attempt WHERE ")
                        .add(Table.runIs(s.db.env, attempt.trigger.taskId, attempt.row.key))
                        .add(" AND attempt = ? FOR UPDATE", attempt.row.number),
                Row::text);
        if (!"".equals(failure)) {
            throw Failure.ousted();
        }
        transaction.deleteWitnesses();
        s.insert(
                Table.STEP.insert(),
                Table.runRow(s.db.env, attempt.trigger.taskId, home(key), key, attempt.row.number)
                        .andNow(s.db.dialect));
    }

    /** A timer's steps are of all its runs, and outlast their records. A witness is of one run. */
    private Key home(String key) {
        return attempt.trigger.timer() && !Witnesses.is(key) ? TimerRows.stepsOf(attempt.row.key) : attempt.row.key;
    }

    /** Waits for the database's answer. */
    boolean wasCommitted(String key) {
        return Boolean.TRUE.equals(attempt.ledger.writer.insist(() -> isCommitted(key)));
    }

    /** Looks in the whole chain. Those runs have their outcomes, so their steps are final. */
    private boolean isCommitted(String key) throws SQLException {
        Key run = home(key);
        return attempt.ledger.db.use(s -> {
            for (List<String> parts :
                    Sql.chunks(attempt.trigger.timer() ? Collections.singletonList(run.part) : chain(s), Sql.CHUNK)) {
                Sql query = new Sql(
                        "SELECT COUNT(*) FROM nacron_step WHERE env = ? AND trigger_time = ? AND task_id = ? AND shard = ? AND step = ? AND part IN ",
                        s.db.env,
                        run.time,
                        attempt.trigger.taskId,
                        run.shard,
                        key);
                if (s.one(Dialect.onPrimary(query.add(Sql.list(parts))), Row::count) > 0) {
                    return true;
                }
            }
            return false;
        });
    }

    private List<String> chain(Session s) throws SQLException {
        if (chain == null) {
            List<String> parts = new ArrayList<>(Collections.singleton(attempt.row.key.part));
            for (String part = parts.get(0); Kind.of(part) == Kind.RETRY; parts.add(part)) {
                String retries = s.one(
                        Dialect.onPrimary(new Sql(
                                "SELECT retries FROM nacron_request WHERE env = ? AND task_id = ? AND part = ?",
                                s.db.env,
                                attempt.trigger.taskId,
                                part)),
                        Row::text);
                if (retries.isEmpty()) {
                    throw new SQLException("the ledger no longer says which run " + part + " retries");
                }
                part = BatchId.parse(retries).part;
            }
            chain = parts;
        }
        return chain;
    }
}

package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Settle;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The rows of nacron_step that show that an attempt has committed work which no outcome or step accounts for. */
final class Witnesses {
    static final String NOT_RETRIED = "part of the work may be committed, so it is not retried";

    private static final int KEY_BYTES = newKey().length();

    /** A handler's own key may start with the same word. */
    private static final String IS_WITNESS = "SUBSTR(step, 1, 8) = 'witness:' AND LENGTH(step) = " + KEY_BYTES;

    private static final long LINGER_MS = 1000;

    private Witnesses() {}

    static String newKey() {
        return "witness:" + Ledger.randomId();
    }

    static boolean is(String key) {
        return key.startsWith("witness:") && Text.bytes(key) == KEY_BYTES;
    }

    /** Returns why the attempt's handler must not be called, or null if it may be. */
    static Failure ofEarlierAttempts(Attempt attempt) {
        if (attempt.row.number == 1) {
            return null;
        }
        try {
            String partial = attempt.ledger.db.use(s -> {
                awaitPrevious(s, attempt);
                return find(s, attempt.trigger.taskId, attempt.row.key, attempt.row.number - 1);
            });
            return partial == null ? null : new Failure(Reason.PARTIAL, partial);
        } catch (SQLException e) {
            return Failure.of(e).as(Reason.INTERRUPTED, "could not read what earlier attempts have committed");
        }
    }

    /**
     * Ends the connections of lost attempts at timers, and then reads their witnesses. A group's connection has the lock
     * of only one member, and may still be committing the witnesses of all. So it reads none until every lock is free.
     */
    static Map<Key, Settle.Verdict> judge(Ledger ledger, String taskId, List<AttemptRow> lost) throws SQLException {
        lost.forEach(a -> Eviction.evict(ledger.writer, Eviction.lockName(a)));
        Map<Key, String> partial = new HashMap<>();
        for (AttemptRow a : lost) {
            partial.put(
                    a.key,
                    ledger.db.use(Budget.Lane.SCHEDULING, Database.READ_MS, s -> find(s, taskId, a.key, a.number)));
        }
        // A pruner moves the horizon before it deletes, so one that is read afterwards tells which witnesses may have
        // gone.
        Sql horizon =
                Dialect.onPrimary(new Sql("SELECT MAX(pruned_before) FROM nacron_env WHERE env = ?", ledger.db.env));
        long prunedBefore = lost.isEmpty()
                ? 0
                : ledger.db.use(Budget.Lane.SCHEDULING, Database.READ_MS, s -> s.one(horizon, Row::number));
        Map<Key, Settle.Verdict> verdicts = new HashMap<>();
        for (AttemptRow a : lost) {
            String why = partial.get(a.key);
            verdicts.put(
                    a.key,
                    new Settle.Verdict(a.number, why == null && a.key.time < prunedBefore ? Settle.UNWITNESSED : why));
        }

        return verdicts;
    }

    /** The server may still be at a statement of the previous attempt's that commits. */
    private static void awaitPrevious(Session s, Attempt attempt) throws SQLException {
        AttemptRow row = attempt.row;
        String executor = s.one(
                Dialect.onPrimary(new Sql("SELECT executor_id FROM nacron_attempt WHERE ")
                        .add(run(s, attempt))
                        .add(" AND attempt = ?", row.number - 1)),
                Row::text);
        String lock = Eviction.lockName(executor, row.batchId, row.number - 1);
        long deadline = Threads.millis() + LINGER_MS;
        while (Eviction.isHeld(s, lock) && Threads.millis() < deadline) {
            Threads.pause(20);
        }
    }

    /**
     * Returns the error of a run if one of its attempts up to {@code last} has left a witness, and otherwise null.
     * Executors of version 1 leave the witness of a step that has completed, which is then older than that step.
     */
    private static String find(Session s, String taskId, Key run, int last) throws SQLException {
        int found = s.one(
                Dialect.onPrimary(new Sql("SELECT attempt FROM nacron_step WHERE ")
                        .add(Table.runIs(s.db.env, taskId, run))
                        .add(" AND attempt <= ? GROUP BY attempt", last)
                        .add(" HAVING MAX(CASE WHEN " + IS_WITNESS + " THEN finished_at END) >= MAX(finished_at)")
                        .add(" ORDER BY attempt LIMIT 1")),
                Row::count);
        return found == 0
                ? null
                : NOT_RETRIED + ": attempt " + found + " committed some of its work before it was cut off";
    }

    /** By its whole key, which locks no gap. */
    static void delete(Session s, Attempt attempt, String key) throws SQLException {
        s.update(new Sql("DELETE FROM nacron_step WHERE ").add(run(s, attempt)).add(" AND step = ?", key));
    }

    private static Sql run(Session s, Attempt attempt) {
        return Table.runIs(s.db.env, attempt.trigger.taskId, attempt.row.key);
    }
}

package io.github.nacron.internal.ledger;

import io.github.nacron.internal.history.HistoryReader;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.protocol.TimersAnswer;
import io.github.nacron.internal.rules.TimerRow;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;

/** Answers an operator's request about timers. No change waits for a row. */
public final class TimerRoute {
    /** A change tries a locked row this often, since an executor may have it for a moment. */
    private static final int LOCK_TRIES = 4, LOCK_PAUSE_MS = 25;

    private final Ledger ledger;
    private final Past past;

    /** Its reads are given up once they have taken that long in all. */
    public TimerRoute(Ledger ledger, long patienceMs) {
        this.ledger = ledger;
        past = new Past(ledger.db, Threads.millis() + patienceMs);
    }

    public TimersAnswer serve(Timers request) throws SQLException {
        TimersAnswer answer = new TimersAnswer();
        if (request.change != null) {
            answer.refused = change(request.change);
            answer.changed = answer.refused.isEmpty() ? 1 : 0;
        } else if (request.retry != null) {
            answer.changed = retry(request.retry);
        }
        past.read(s -> new TimerViews(s).read(request, answer));
        Timers.Name find = request.find;
        if (find != null) { // after the row, so that a timer which succeeds meanwhile is in one or the other
            answer.runs.addAll(HistoryReader.summaries(
                    past, find.taskId, past.read(s -> TimerRuns.ofKey(s, find.taskId, find.key))));
            answer.runs.removeIf(run -> !run.key.equals(find.key)); // keys may share a digest
        }
        answer.ledger = past.id();
        return answer;
    }

    /** It looks before it locks: the seal of a running timer would be rolled back by a change that is then refused. */
    private String change(Timers.Change c) throws SQLException {
        List<String> keys = Collections.singletonList(c.key);
        for (int tries = 1; ; tries++) {
            List<TimerRow> rows = past.read(s -> new TimerRows(s, c.taskId).read(keys));
            String refusal = rows.isEmpty() ? TimersAnswer.GONE : refusal(c, rows.get(0));
            if (!refusal.isEmpty()
                    || edit(c.taskId, keys, row -> refusal(c, row).isEmpty(), c.action, c.at) > 0) {
                return refusal;
            }
            if (tries == LOCK_TRIES) {
                return TimersAnswer.LOCKED;
            }
            Threads.pause(LOCK_PAUSE_MS);
        }
    }

    private static String refusal(Timers.Change c, TimerRow row) {
        if (row.part.isEmpty()) {
            return TimersAnswer.GONE;
        }
        TimersAnswer.Timer t = TimerViews.shown(c.taskId, row);
        // One that has failed so since it was read keeps its batch ID, and would have its work repeated with nobody
        // asked.
        boolean unconfirmed = t.state.equals(Timers.FAILED)
                && TimerViews.UNREPEATABLE.stream().anyMatch(row.error::startsWith)
                && !t.reason.equals(c.risk);
        if (!t.batchId.equals(c.batchId) || (unconfirmed && !c.action.equals(Timers.CANCEL))) {
            return TimersAnswer.ANOTHER;
        }
        return t.state.equals(Timers.RUNNING) && !c.action.equals(Timers.CANCEL) ? TimersAnswer.RUNNING : "";
    }

    /** It looks at each row again under its lock. One that was cancelled or set again meanwhile must not be fired. */
    private int retry(Timers.Retry r) throws SQLException {
        List<String> keys = past.read(s -> new TimerViews(s).toRetry(r));
        Predicate<TimerRow> stillFailed = row -> row.state.equals(Timers.FAILED)
                && r.from <= row.due
                && row.due <= r.to
                && TimerViews.UNREPEATABLE.stream().noneMatch(row.error::startsWith);
        return keys.isEmpty() ? 0 : edit(r.taskId, keys, stillFailed, Timers.FIRE, 0);
    }

    /**
     * Changes those of the rows that it can lock and that pass, and returns how many. It uses the writer's connection, which
     * the server drops if this process freezes. On one from the pool, its locks could keep callers waiting for hours.
     */
    private int edit(String taskId, List<String> keys, Predicate<TimerRow> test, String action, long at)
            throws SQLException {
        List<TimerRow> rows = new ArrayList<>();
        ledger.writer.call(
                s -> { // after an error the writer drops the connection, and so rolls back
                    s.send(s.db.dialect.beginWrite());
                    TimerRows table = new TimerRows(s, taskId);
                    table.lock(keys).stream().filter(test).forEach(rows::add);
                    long now = TimerViews.now(s);
                    rows.forEach(row -> row.change(action, at, now));
                    table.store(rows);
                    s.send("COMMIT");
                    return true;
                });
        return rows.size();
    }
}

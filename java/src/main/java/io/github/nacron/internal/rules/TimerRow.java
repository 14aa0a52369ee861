package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.TimerParts;
import io.github.nacron.internal.protocol.Timers;
import java.util.Arrays;
import java.util.List;

/** A row of nacron_timer. It is only a request that waits: its run is an ordinary one, whose records are under {@link #run}. */
public final class TimerRow {
    private static final int MAX_ERROR_BYTES = 600;

    public String key = "", part = "", params = "", trace = "", state = "", executor = "", error = "";
    public long at, due;
    public Key run = Key.NONE;
    public boolean withoutTx;

    /** These say what the store must write. */
    public boolean changed, deleted;

    /** Reports whether a run has started in this row, for its present timer or for one that it had. */
    public boolean hasRun() {
        return !run.part.isEmpty();
    }

    boolean is(String wanted) {
        return state.equals(wanted);
    }

    /**
     * Makes an operator's change as a caller would, and leaves any run that has started for an executor to close. That run
     * may have an outcome already, so the timer needs a new part to be run again.
     */
    public void change(String action, long to, long now) {
        if (action.equals(Timers.CANCEL)) {
            part = "";
            deleted = !hasRun();
        } else if (action.equals(Timers.MOVE)) {
            at = to;
            due = Math.max(to, now);
        } else {
            at = Math.min(at, now);
            due = is(Timers.FAILED) ? now : Math.min(due, now);
        }
        if (hasRun() && !is(Timers.RUNNING)) {
            state = Timers.CHANGED;
            error = "";
        }
        if (!part.isEmpty() && part.equals(run.part)) {
            part = TimerParts.next(part);
        }
        changed = true;
    }

    /** Brings it in line with its run's records. It waits while a handler is at work, so that no key has two at once. */
    void settle(Records rec, Moment m) {
        List<Object> before = settled();
        Shards r = rec.run(run);
        AttemptRow last = r.last(0);
        OutcomeRow o = r.outcome(0);
        if (r.working(m) + r.lingering(m) > 0) {
            if (is(Timers.WAITING)) { // the handler lingers, and its executor has got its lease back
                state = Timers.RUNNING;
                executor = last.executor;
            }
        } else if (part.isEmpty() || !part.equals(run.part)) {
            if (o == null && last != null) {
                rec.cancel(r, 0, part.isEmpty() ? Reason.REQUESTED : Reason.RESCHEDULED, m);
            }
            // An operator's new run of the same timer keeps the old run's key, by which its steps are still found.
            if (part.isEmpty() || !TimerParts.origin(part).equals(TimerParts.origin(run.part))) {
                retire(rec);
            }
            state = Timers.WAITING;
            error = "";
            deleted = part.isEmpty();
        } else if (o != null && o.is(Outcome.FAILED)) {
            state = Timers.FAILED;
            due = o.finishedAt;
            error = Text.abridge(o.reason + ": " + o.error, MAX_ERROR_BYTES);
        } else if (o != null) {
            retire(rec);
            deleted = true;
        } else if (is(Timers.RUNNING) && last == null && run.time < m.prunedBefore) {
            state = Timers.FAILED;
            due = m.now;
            error = Reason.PARTIAL + ": " + Settle.UNWITNESSED;
        } else if (!is(Timers.FAILED)) { // one that has failed is kept though its records were pruned
            state = Timers.WAITING;
            due = last == null ? due : Math.max(due, last.retryAt);
        }
        changed |= !settled().equals(before);
    }

    private List<Object> settled() {
        return Arrays.asList(state, due, run, executor, withoutTx, error, deleted);
    }

    /** Parts the row from the timer that has run in it. Only a handler without a transaction has steps. */
    private void retire(Records rec) {
        if (withoutTx) {
            rec.retired.add(run);
        }
        run = Key.NONE;
        executor = "";
        withoutTx = false;
    }
}

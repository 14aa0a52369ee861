package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Period;
import io.github.nacron.internal.protocol.Position;
import java.util.ArrayList;
import java.util.List;

/** A row of nacron_task. sql/mysql.sql explains the columns of it and of the other rows. */
public final class TaskRow {
    public long revision, confirmedAt, settled, reached, latest, skippedThrough, next, ended, storedAt;
    public String source = "", definition = "", list = "", entryOf = "";
    public List<Period> periods = new ArrayList<>();
    public Key holder = Key.NONE;
    public Marks marks = new Marks();

    /** Counts by the clock, so that a ledger that was emptied does not repeat a revision. */
    void revise(Moment m) {
        revision = Math.max(revision + 1, m.now);
    }

    /** The runs that must have ended if the ledger still has all that a position's dispatcher has seen. */
    List<Key> vouched(Position p) {
        List<Key> runs = new ArrayList<>();
        if (p != null && p.ended > settled) {
            runs.add(Key.at(p.ended));
        }
        if (p != null && p.next != 0 && p.next != next) {
            runs.add(Key.at(p.next));
        }
        return runs;
    }

    /** Takes over a dispatcher's position, and reports whether that is of the current revision. */
    boolean advance(Position p, Records rec, Moment m) {
        if (revision == 0 || p.revision != revision) {
            return false;
        }
        // The dispatcher has seen more than the ledger has, as after a failover to a replica that lags.
        if (p.seen > settled
                || p.latest > latest
                || vouched(p).stream()
                        .anyMatch(k -> k.time >= m.prunedBefore && rec.run(k).overall() == null)) {
            revise(m); // so every dispatcher drops what it remembers of the task
            return false;
        }
        confirmedAt = Math.max(confirmedAt, Math.min(p.confirmedAt, m.now));
        if (!periods.isEmpty()) {
            settled = Math.max(settled, Math.min(p.settled, m.now));
            // This may pass the clock, so that no edit can end a schedule before a shifted run that it has fired.
            long due = p.reached != 0 && p.dueThrough != 0 ? p.dueThrough : Math.min(p.reached, m.now);
            reached = Math.max(Math.max(reached, settled), due);
            // The pruner finds a run that waits for a later working day in two fields that only a fixed delay has
            // another use for. There, next is after ended.
            if (p.dueThrough != 0 && p.deferredTo > p.dueThrough + 1) {
                next = p.dueThrough + 1;
                ended = p.deferredTo;
            }
        }
        dropSettled();
        return true;
    }

    /**
     * Forgets the periods that owe no more runs. A task that is off keeps its source until then, so that a dispatcher
     * which starts later finds it and settles the rest.
     */
    void dropSettled() {
        while (periods.size() > 1 && periods.get(1).since <= settled) {
            periods.remove(0);
        }
        if (periods.size() == 1 && periods.get(0).schedule.isEmpty()) {
            source = "";
        }
    }
}

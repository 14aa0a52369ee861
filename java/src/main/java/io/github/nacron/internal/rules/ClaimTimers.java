package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Limit;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.TaskEntry;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.protocol.Trigger;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** Asks to start an attempt at each of a task's timers that are due. */
public final class ClaimTimers extends Op {
    /** A timer may be late by this share of the retention, and still have its records under the time when it was due. */
    private static final int LATE_SHARE = 24;

    /** An attempt that it has started. */
    public static final class Started {
        public Trigger trigger;
        public AttemptRow attempt;

        public long due;
        public String trace;

        /** An earlier attempt has failed or was lost, so it joins no group; and the last one was lost. */
        public boolean alone, afterLoss;

        /** This claim is what has set the row's withoutTx. */
        public boolean firstWithoutTx;
    }

    /** How many of the waiting rows the store is to lock. */
    public int limit;

    /** Where the store is to begin, and where others may be due after those that it has locked, or null. */
    public TimerPlace from, next;

    /** How many timers whose last attempt was lost may start. Those must not wait for a slot. */
    public int slots;

    /** The waiting rows that the store has locked, oldest first. */
    public List<TimerRow> due = Collections.emptyList();

    public final List<Started> started = new ArrayList<>();

    /** The outcome of each run that it has ended instead. */
    public final List<String> ended = new ArrayList<>();

    /** The ledger has another entry by now, or a timer was left for want of {@link #slots}. */
    public boolean stale, deferred;

    /** A timer was left because its limit has no place for it. */
    public boolean atLimit;

    /** As in {@link Claim#expired}. */
    public List<Expire> expired;

    private final TaskEntry entry;
    private final String definition, executor, instance;
    private final boolean withoutTx;
    private final long retentionMs;
    private int free;

    /** The entry is the one that the executor has read for that definition. */
    public ClaimTimers(
            String taskId,
            TaskEntry entry,
            String definition,
            boolean withoutTx,
            String executor,
            String instance,
            long retentionMs) {
        super(taskId);
        this.entry = entry;
        this.definition = definition;
        this.withoutTx = withoutTx;
        this.executor = executor;
        this.instance = instance;
        this.retentionMs = retentionMs;
    }

    /** A timer that has not started has a part that no record has, and so costs no read. */
    @Override
    public List<Range> reads(TaskRow task) {
        List<Range> ranges = Review.trials(task);
        due.stream().filter(TimerRow::hasRun).forEach(t -> ranges.add(t.run.range()));
        return ranges;
    }

    @Override
    public String limitRow() {
        return Limit.rowOf(entry.limit);
    }

    /** By an entry that is not the current one, a task that has been paused or has moved would go on firing. */
    @Override
    public void apply(Records rec, Moment m) {
        started.clear();
        ended.clear();
        deferred = false;
        atLimit = false;
        expired = Collections.emptyList();
        free = slots;
        stale = definition.isEmpty()
                || !definition.equals(rec.task.definition)
                || !definition.equals(rec.task.entryOf)
                || entry.held;
        if (stale) {
            return;
        }
        if (entry.limit != null) {
            rec.count.forget(taskId, Places.Place::isTimer, m);
            expired = rec.count.release(m);
        }
        Map<Key, Records> runs = rec.byRun();
        due.forEach(t -> ended.addAll(rec.within(runs.get(t.run), own -> consider(rec, own, t, m))));
        started.stream()
                .filter(s -> s.attempt.number == 1)
                .findFirst()
                .ifPresent(s -> Review.beginTrial(rec, s.attempt.key, s.trigger, m));
    }

    private void consider(Records rec, Records own, TimerRow t, Moment m) {
        if (t.hasRun()) {
            t.settle(own, m);
        }
        if (t.deleted || !t.is(Timers.WAITING) || t.due > m.now) {
            return;
        }
        if (entry.limit != null && !rec.count.admits(taskId, Key.of(t.due, t.part), t.due, entry.limit.size, m)) {
            atLimit = true;
            return;
        }
        AttemptRow last = own.run(t.run).last(0);
        boolean afterLoss = t.run.part.equals(t.part) && last != null && last.failure.equals(Reason.LOST);
        if (afterLoss && --free < 0) {
            deferred = true;
        } else {
            fire(own, t, afterLoss, m);
        }
        if (entry.limit != null && !own.started.isEmpty()) {
            rec.count.take(rec, own.started.get(0));
        }
    }

    /** Makes the ordinary claim of a timer's run. {@code own} has only that run's records. */
    private void fire(Records own, TimerRow t, boolean afterLoss, Moment m) {
        Started s = new Started();
        s.trigger = entry.trigger(new BatchId(taskId, t.at, t.part, 0, false), t.key, Raw.stored(t.params));
        Key key = keyOf(own, t, m);
        Claim claim = new Claim(s.trigger, key, withoutTx || entry.limit != null, executor, instance);
        claim.apply(own, m);
        if (claim.attempt == null) {
            t.settle(own, m);
            return;
        }
        t.state = Timers.RUNNING;
        t.run = key;
        t.executor = executor;
        s.trigger.limit = entry.limit; // not before, or the claim would count its place again
        s.firstWithoutTx = withoutTx && !t.withoutTx;
        t.withoutTx |= withoutTx;
        t.changed = true;
        s.attempt = claim.attempt;
        s.due = t.due;
        s.trace = t.trace;
        s.afterLoss = afterLoss;
        s.alone = own.attempts.stream()
                .anyMatch(a -> a.key.equals(key) && !a.failure.isEmpty() && !a.failure.equals(Reason.INTERRUPTED));
        started.add(s);
    }

    /**
     * The row is what tells that the timer has not succeeded, so a run whose records were pruned can begin again. Under a
     * time long past, the new records would be pruned at once.
     */
    private Key keyOf(Records own, TimerRow t, Moment m) {
        if (t.run.part.equals(t.part)
                && t.run.time >= m.prunedBefore
                && own.run(t.run).started()) {
            return t.run;
        }
        return Key.of(t.due < Math.max(m.prunedBefore, m.now - retentionMs / LATE_SHARE) ? m.now : t.due, t.part);
    }
}

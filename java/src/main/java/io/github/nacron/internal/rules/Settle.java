package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Timers;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Brings timers' rows in line with the records of their runs. The store puts those of the rows that it can lock without
 * waiting in {@link Records#timers}. The others are left for the next time, which gives the same result.
 */
public final class Settle extends Op {
    /** By key, the run that each row had when it was last seen. */
    public final Map<String, Key> timers = new LinkedHashMap<>();

    /** These are applied first. */
    public final List<Finish> finishes = new ArrayList<>();

    /** Counts the timers that are still to be settled. */
    public int left;

    /** The outcome of each run that it has ended itself. */
    public final List<String> ended = new ArrayList<>();

    private final Predicate<AttemptRow> forgotten;

    /** {@code forgotten} recognises an open attempt of this executor's that is not at work. */
    public Settle(String taskId, Predicate<AttemptRow> forgotten) {
        super(taskId);
        this.forgotten = forgotten;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return timers.values().stream()
                .filter(run -> !run.part.isEmpty())
                .map(Key::range)
                .collect(Collectors.toList());
    }

    @Override
    public void apply(Records rec, Moment m) {
        left = 0;
        ended.clear();
        finishes.forEach(f -> f.apply(rec, m));
        Map<Key, Records> runs = rec.byRun();
        timers.forEach((key, run) -> {
            TimerRow t = rec.timers.get(key);
            // Otherwise it was seen to meanwhile, and may have an attempt that has only just been claimed.
            if (t == null || (t.run.equals(run) && !t.changed && !t.deleted)) {
                ended.addAll(rec.within(runs.get(run), own -> settle(own, own.run(run), t, m)));
            }
        });
    }

    /** It ends a lost attempt even without the row, which an executor that froze before its COMMIT has until it is evicted. */
    private void settle(Records own, Shards run, TimerRow t, Moment m) {
        AttemptRow last = run.last(0);
        boolean open = run.outcome(0) == null;
        if (last != null && open) {
            if (last.failure.isEmpty() && !last.leased(m)) {
                own.lose(last, m);
            } else if (last.failure.isEmpty() && forgotten.test(last)) {
                new Disown(taskId, last).apply(own, m);
            } else if (last.failure.equals(Reason.LOST) && t == null && !last.leased(m)) {
                own.evicted.add(last);
            }
        }
        if (t != null) {
            t.settle(own, m);
        }
        if (t == null ? open : !t.deleted && (t.is(Timers.RUNNING) || t.is(Timers.CHANGED))) {
            left++;
        }
    }
}

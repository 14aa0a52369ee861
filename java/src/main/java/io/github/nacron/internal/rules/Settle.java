package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Outcome;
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
    /** The error of a lost attempt whose witnesses may have been pruned, as an executor of version 1 does. */
    public static final String UNWITNESSED =
            "an attempt was cut off, and its records were pruned before an executor could tell whether part of its work is committed";

    /** What the witnesses say of a lost attempt, once its connection has ended. */
    public static final class Verdict {
        private final int attempt;
        private final String partial;

        /** {@code partial} is the error that its run fails with if some of its work is committed, and otherwise null. */
        public Verdict(int attempt, String partial) {
            this.attempt = attempt;
            this.partial = partial;
        }
    }

    /** By key, the run that each row had when it was last seen. */
    public final Map<String, Key> timers = new LinkedHashMap<>();

    /** These are applied first. */
    public final List<Finish> finishes = new ArrayList<>();

    /**
     * Not null in a sweep. The row of a lost attempt then stays as it is until that has a verdict. Once it waited, the
     * timer could get a run under another key, which would not see the witnesses and so repeat the work.
     */
    public Map<Key, Verdict> verdicts;

    /** The lost attempts that want a verdict. */
    public final List<AttemptRow> unjudged = new ArrayList<>();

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
        unjudged.clear();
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
            if (verdicts != null && last.failure.equals(Reason.LOST)) {
                Verdict verdict = verdicts.get(last.key);
                if (verdict == null || verdict.attempt != last.number) {
                    unjudged.add(last);
                    left++;
                    return;
                }
                if (verdict.partial != null) {
                    own.conclude(last, Outcome.FAILED, Reason.PARTIAL, m).error = verdict.partial;
                }
            }
        }
        if (t != null) {
            // So a caller can still cancel all its work. A later attempt may have called the handler.
            if (t.withoutTx
                    && last != null
                    && last.failure.equals(Reason.INTERRUPTED)
                    && last.error.startsWith(Finish.UNBEGUN)) {
                t.withoutTx = false;
                t.changed = true;
            }
            t.settle(own, m);
        }
        if (t == null ? open : !t.deleted && (t.is(Timers.RUNNING) || t.is(Timers.CHANGED))) {
            left++;
        }
    }
}

package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Trigger;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;

/** Ends the marks whose trial has gone well, and forgets those behind the pruning horizon. */
public final class Review extends Op {
    /** One sync reviews this many tasks, or fewer if their runs have this many shards. */
    private static final int MAX_TASKS = 200, MAX_SHARDS = 5000;

    public Review(String taskId) {
        super(taskId);
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return trials(task);
    }

    static List<Range> trials(TaskRow task) {
        List<Range> ranges = new ArrayList<>();
        for (Marks.Mark mark : task.marks.all()) {
            if (mark.trial != null) {
                Collections.addAll(ranges, mark.trial.range(), task.holder.range());
            }
        }
        return ranges;
    }

    /** The holder counts too, since it started no earlier than the trial, which may hang. */
    @Override
    public void apply(Records rec, Moment m) {
        for (Marks.Mark mark : rec.task.marks.all()) {
            if (mark.at < m.prunedBefore) {
                mark.set(0, "");
            }
            if (mark.trial == null) {
                continue;
            }
            Shards trial = rec.run(mark.trial);
            Shards holder = rec.run(rec.task.holder);
            if (mark == rec.task.marks.stuck) {
                if (!Stuck.is(trial, m) && m.now >= mark.until) {
                    mark.end(m.now);
                }
            } else if (wentWell(trial, mark.warnAfterMs) || wentWell(holder, mark.warnAfterMs)) {
                mark.end(m.now);
            } else if (trial.unfinished().isEmpty()) {
                mark.trial = holder.unfinished().isEmpty() ? null : holder.key;
            }
        }
    }

    /** Goes by the records, because a {@link Slow} may be written late. */
    private static boolean wentWell(Shards run, long limitMs) {
        OutcomeRow o = run.overall();
        return o != null
                && o.is(Outcome.SUCCEEDED)
                && (limitMs == 0
                        || run.attempted().stream()
                                .allMatch(
                                        shard -> run.outcome(shard).finishedAt - run.last(shard).startedAt <= limitMs));
    }

    /** Called when a run starts, before it becomes the holder. */
    static void beginTrial(Records rec, Key run, Trigger trigger, Moment m) {
        new Review(rec.taskId).apply(rec, m);
        for (Marks.Mark mark : rec.task.marks.all()) {
            if (mark.open() && mark != rec.task.marks.stuck) {
                mark.trial = mark.trial == null ? run : mark.trial;
                mark.shards = trigger.shardTotal;
            }
        }
        if (rec.task.marks.slow.open()) {
            rec.task.marks.slow.warnAfterMs = trigger.warnAfterMs;
        }
    }

    /**
     * Returns as many of the tasks that a review may change as one sync has time for. It starts elsewhere each time, so
     * that runs which take long keep no others out.
     */
    public static List<Records> due(Collection<Records> loaded, Moment m) {
        List<Records> due = new ArrayList<>(loaded);
        due.removeIf(rec ->
                rec.task.marks.all().stream().noneMatch(k -> k.trial != null || (k.open() && k.at < m.prunedBefore)));
        List<Records> chosen = new ArrayList<>();
        for (int i = 0, shards = 0; i < Math.min(due.size(), MAX_TASKS) && shards < MAX_SHARDS; i++) {
            Records rec = due.get((int) ((m.now * 7919 + i) % due.size()));
            chosen.add(rec);
            shards += rec.task.marks.all().stream().mapToInt(k -> k.shards).reduce(0, Math::max);
        }
        return chosen;
    }
}

package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Trigger;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;

/** Ends the marks whose trial has gone well, and forgets those behind the pruning horizon. */
public final class Review implements Op {
    /** One sync reviews this many tasks, or fewer if their runs have this many shards. */
    private static final int MAX_TASKS = 200, MAX_SHARDS = 5000;

    private final String taskId;

    public Review(String taskId) {
        this.taskId = taskId;
    }

    @Override
    public String taskId() {
        return taskId;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return trials(task);
    }

    static List<Range> trials(TaskRow task) {
        List<Range> ranges = new ArrayList<>();
        for (Trouble.Mark mark : task.trouble.marks()) {
            if (mark.trial != null) {
                Collections.addAll(ranges, mark.trial.range(), task.holder.range());
            }
        }
        return ranges;
    }

    /** The holder counts too, since it started no earlier than the trial, which may hang. */
    @Override
    public void apply(Book b, Moment m) {
        for (Trouble.Mark mark : b.task.trouble.marks()) {
            if (mark.at < m.prunedBefore) {
                mark.set(0, "");
            }
            if (mark.trial == null) {
                continue;
            }
            Shards trial = b.run(mark.trial);
            Shards holder = b.run(b.task.holder);
            if (mark == b.task.trouble.stuck) {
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
    static void beginTrial(Book b, Key run, Trigger trigger, Moment m) {
        new Review(b.taskId).apply(b, m);
        for (Trouble.Mark mark : b.task.trouble.marks()) {
            if (mark.open() && mark != b.task.trouble.stuck) {
                mark.trial = mark.trial == null ? run : mark.trial;
                mark.shards = trigger.shardTotal;
            }
        }
        if (b.task.trouble.slow.open()) {
            b.task.trouble.slow.warnAfterMs = trigger.warnAfterMs;
        }
    }

    /**
     * Returns as many of the books that a review may change as one sync has time for. It starts elsewhere each time, so
     * that runs which take long keep no others out.
     */
    public static List<Book> due(Collection<Book> books, Moment m) {
        List<Book> due = new ArrayList<>(books);
        due.removeIf(b ->
                b.task.trouble.marks().stream().noneMatch(k -> k.trial != null || (k.open() && k.at < m.prunedBefore)));
        List<Book> chosen = new ArrayList<>();
        for (int i = 0, shards = 0; i < Math.min(due.size(), MAX_TASKS) && shards < MAX_SHARDS; i++) {
            Book b = due.get((int) ((m.now * 7919 + i) % due.size()));
            chosen.add(b);
            shards += b.task.trouble.marks().stream().mapToInt(k -> k.shards).reduce(0, Math::max);
        }
        return chosen;
    }
}

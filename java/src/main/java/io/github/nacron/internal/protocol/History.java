package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

import java.util.Collections;
import java.util.List;

/** Asks what has happened. Each part is optional. */
public final class History extends Message {
    /** How many of a shard's latest attempts an answer has, besides the first. */
    public static final int MAX_ATTEMPTS = 120;

    public RunsQuery runs;
    public RecentQuery recent;
    public String run = "";
    public ChartQuery chart;
    public NotesQuery notes;

    @Override
    public void check() {
        if (runs != null) {
            runs.check();
        }
        if (recent != null) {
            Limits.within("the number of recent.taskIds", recent.taskIds.size(), 0, 200);
            Limits.within("recent.count", recent.count, 1, 20);
            recent.taskIds.forEach(BatchId::checkTask);
        }
        if (!run.isEmpty()) {
            BatchId.parse(run);
        }
        if (chart != null) {
            Limits.within("chart.buckets", chart.buckets, 1, 200);
            Limits.within("chart.stepMs", chart.stepMs, 1, Limits.MILLIS);
            Limits.within("chart.from", chart.from, 0, Limits.INSTANT);
            checkAnyTask(chart.taskId);
        }
        if (notes != null) {
            Limits.within("notes.limit", notes.limit, 1, Notes.MAX);
            Limits.within("notes.from", notes.from, 0, Limits.INSTANT);
            checkAnyTask(notes.taskId);
            require(
                    !notes.taskId.isEmpty() || (!notes.spans && notes.batchId.isEmpty()),
                    "notes.spans and notes.batchId need a taskId");
            if (!notes.batchId.isEmpty()) {
                BatchId.parse(notes.batchId);
            }
        }
    }

    private static void checkAnyTask(String taskId) {
        if (!taskId.isEmpty()) {
            BatchId.checkTask(taskId);
        }
    }

    public static final class RunsQuery {
        public String taskId = "", outcome = "", before = "";
        public long from, to;
        public int limit;
        public boolean timers;

        void check() {
            BatchId.checkTask(taskId);
            Limits.within("runs.limit", limit, 1, 1000);
            Limits.within("runs.to", to, 0, Limits.INSTANT);
            Limits.within("runs.from", from, 0, to == 0 ? Limits.INSTANT : to);
            require(
                    outcome.isEmpty() || Outcome.ALL.contains(outcome),
                    "runs.outcome must be succeeded, failed, skipped or cancelled");
            if (!before.isEmpty()) {
                BatchId id = BatchId.parse(before);
                require(
                        id.taskId.equals(taskId) && !id.sharded,
                        "runs.before must be the next of an earlier page of this task");
            }
        }
    }

    public static final class RecentQuery {
        public List<String> taskIds = Collections.emptyList();
        public int count;
        public boolean timers;
    }

    public static final class ChartQuery {
        public String taskId = "";
        public long from, stepMs;
        public int buckets;
        public boolean stretches;
    }

    public static final class NotesQuery {
        public String taskId = "", batchId = "";
        public long from;
        public int limit;
        public boolean spans;
    }
}

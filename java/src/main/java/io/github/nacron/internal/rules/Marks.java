package io.github.nacron.internal.rules;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.SyncAnswer.ShownMark;
import io.github.nacron.internal.protocol.SyncAnswer.TaskMarks;
import io.github.nacron.internal.protocol.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * The column of a task's row that says what has gone wrong with its runs.
 *
 * <p>A success is committed by the handler's transaction, which must not touch that row. So each mark that is not over
 * names a run that started after it, its trial, and whoever next has the row in hand looks at how that has ended.
 */
public final class Marks {
    /** After every instant. */
    private static final long LASTING = 1_000_000_000_000_000L;

    @JsonProperty("Failed")
    final Mark failed = new Mark();

    @JsonProperty("Slow")
    final Mark slow = new Mark();

    /** Its trial is the very run that is stuck. */
    @JsonProperty("Stuck")
    final Mark stuck = new Mark();

    List<Mark> all() {
        return Arrays.asList(failed, slow, stuck);
    }

    /** The column's value: null for a task that has never had a mark. */
    public String column() {
        return all().stream().allMatch(k -> k.count == 0) ? null : Json.write(this);
    }

    /** The task's place in nacron_trouble, or 0: first what lasts, newest first, and then what has ended. */
    public long listedUntil() {
        return all().stream().mapToLong(Mark::listedUntil).reduce(0, Math::max);
    }

    /** A run counts once, unless another is slow in between. */
    void markSlow(String batchId, Moment m) {
        if (!slow.batchId.equals(batchId)) {
            slow.count++;
        }
        slow.set(m.now, batchId);
    }

    /** Answers a sync's query from the tasks' rows, newest first. */
    public static List<TaskMarks> show(Collection<Records> loaded, long since, Moment m) {
        List<TaskMarks> shown = new ArrayList<>();
        for (Records rec : loaded) {
            TaskMarks t = new TaskMarks();
            t.taskId = rec.taskId;
            t.failed = rec.task.marks.failed.show(since, m);
            t.slow = rec.task.marks.slow.show(since, m);
            t.stuck = rec.task.marks.stuck.show(since, m);
            if (latest(t) != 0) {
                shown.add(t);
            }
        }
        shown.sort(Comparator.comparingLong((TaskMarks t) -> -latest(t)).thenComparing(t -> t.taskId, Text::compare));
        return shown;
    }

    private static long latest(TaskMarks t) {
        return Stream.of(t.failed, t.slow, t.stuck)
                .mapToLong(k -> k == null ? 0 : k.at)
                .reduce(0, Math::max);
    }

    static final class Mark {
        @JsonProperty("Count")
        long count;

        @JsonProperty("At")
        long at;

        @JsonProperty("OverAt")
        long overAt;

        @JsonProperty("BatchID")
        String batchId = "";

        @JsonProperty("Reason")
        String reason = "";

        @JsonProperty("Error")
        String error = "";
        /** Null while there is none. */
        @JsonProperty("Trial")
        Key trial;
        // These two are of the run that started last, while there is a trial.
        @JsonProperty("Shards")
        int shards;

        @JsonProperty("WarnAfterMs")
        long warnAfterMs;
        /** How long an executor's word keeps the stuck mark from being over, whatever the records of its run say. */
        @JsonProperty("Until")
        long until;

        boolean open() {
            return at != 0 && overAt == 0;
        }

        /** Counts a further run that has earned this mark. */
        void recur(String run, String why, String text, Moment m) {
            count++;
            set(m.now, run);
            reason = why;
            error = Text.abridge(text, 512);
        }

        /** Keeps only the count. */
        void set(long now, String run) {
            end(0);
            at = now;
            batchId = run;
            reason = "";
            error = "";
        }

        void end(long now) {
            overAt = now;
            trial = null;
            shards = 0;
            warnAfterMs = 0;
            until = 0;
        }

        private long listedUntil() {
            return open() ? LASTING + at : overAt;
        }

        private ShownMark show(long since, Moment m) {
            if (at == 0 || at < m.prunedBefore || (!open() && overAt <= since)) {
                return null;
            }
            ShownMark shown = new ShownMark();
            shown.count = count;
            shown.at = at;
            shown.batchId = batchId;
            shown.reason = reason;
            shown.error = error;
            shown.over = !open();
            return shown;
        }
    }
}

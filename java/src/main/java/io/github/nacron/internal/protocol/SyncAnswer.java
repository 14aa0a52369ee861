package io.github.nacron.internal.protocol;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.ALWAYS;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Answers a sync, with its tasks in the same order. */
public final class SyncAnswer {
    @JsonInclude(ALWAYS)
    public long now, prunedBefore;

    @JsonInclude(ALWAYS)
    public final List<TaskState> tasks = new ArrayList<>();

    public String ledger = "";
    public boolean timers, workflows;
    public final Map<String, List<String>> scheduled = new TreeMap<>();
    public final List<String> pending = new ArrayList<>();

    @JsonProperty("trouble")
    public final List<TaskMarks> marks = new ArrayList<>();

    public static final class TaskState {
        public String taskId, definition, list;
        @JsonInclude(ALWAYS)
        public long revision, settled, reached, latest;
        public long confirmedAt, storedAt, next;
        public List<Period> periods;
        public boolean noEntry;
        public final List<RunState> runs = new ArrayList<>();
        public List<InstantRun> atInstants;
        public LimitState limit;
        public final Map<String, Long> stored = new TreeMap<>();
        public final Map<String, String> refused = new TreeMap<>();
        public final List<Pending> pending = new ArrayList<>();
        public List<Decision> decided;
    }

    public static final class RunState {
        public long triggerTime, through, finishedAt, startedAt;
        public String outcome = "", reason = "";
        public int shardTotal;
        public final List<ShardState> shards = new ArrayList<>();
        public boolean followed;
    }

    /** A run with all its shards together. It has an attempt, an outcome or a stored request. */
    public static final class InstantRun {
        public long triggerTime, through, startedAt, finishedAt;
        public String part = "", outcome = "", reason = "", cause = "";
        public List<Raw> results;
    }

    /** Who has the places under a limit, and who waits. A run is named by its batch ID, and a timer by its task's ID. */
    public static final class LimitState {
        public List<String> holders, waiters;
    }

    public static final class ShardState {
        @JsonInclude(ALWAYS)
        public int index;

        public String outcome, caller;
        public boolean running;
        public long retryAt;
        public int failures;
    }

    public static final class Pending {
        @JsonUnwrapped
        public PendingKey key;

        public String batchId;
        public RunState run;
        public Request request;
        public List<Raw> results;
    }

    public static final class Decision {
        public long from, through;
        public String outcome, reason;
    }

    public static final class TaskMarks {
        public String taskId;
        public ShownMark failed, slow, stuck;
    }

    public static final class ShownMark {
        public long count, at;
        public String batchId, reason, error;
        public boolean over;
    }
}

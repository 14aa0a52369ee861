package io.github.nacron.internal.protocol;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.ALWAYS;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Answers a query of the history. docs/reference/api.md describes the parts. */
public final class HistoryAnswer {
    public String ledger, next;
    @JsonInclude(ALWAYS)
    public long now, prunedBefore;
    public List<RunSummary> runs;
    public Map<String, List<RunSummary>> recent;
    public RunDetail run;
    public List<Bucket> chart;
    public long chartFrom;
    public List<Stretch> stretches;
    public List<Notes.Note> notes;

    public static final class RunSummary {
        public String batchId = "", key = "", outcome = "", reason = "", error = "", instance = "";
        public long triggerTime, through, retryAt, dueAt, startedAt, finishedAt;
        public boolean running;

        @JsonInclude(ALWAYS)
        public int attempts;

        public int shardTotal, shardsSucceeded;
    }

    public static final class RunDetail {
        @JsonUnwrapped
        public RunSummary summary;

        public Request request;
        public final List<ShardDetail> shards = new ArrayList<>();
    }

    public static final class ShardDetail {
        @JsonInclude(ALWAYS)
        public int index;

        public String outcome = "", reason = "", error = "";
        public Raw result;
        public long finishedAt;
        public int steps;
        public final List<AttemptDetail> attempts = new ArrayList<>();
    }

    public static final class AttemptDetail {
        public int number;
        public String instance = "", caller = "", failure = "", error = "", log = "";
        public long dueAt, startedAt, endedAt;
        public boolean running;
    }

    @JsonInclude(ALWAYS)
    public static final class Bucket {
        public long from;
        public int succeeded, failed, skipped, cancelled;
        public final Spread lateness = new Spread(), duration = new Spread();
    }

    /** A record of several scheduled runs that were skipped. */
    public static final class Stretch {
        public static final int MAX = 10_000;

        public String taskId, reason;
        public long from, through;
    }

    @JsonInclude(ALWAYS)
    public static final class Spread {
        public int count;
        public long sumMs, maxMs;

        /** Takes a negative length, which a clock that was set back leaves, for none. */
        public void add(long ms) {
            count++;
            sumMs += Math.max(ms, 0);
            maxMs = Math.max(maxMs, ms);
        }
    }
}

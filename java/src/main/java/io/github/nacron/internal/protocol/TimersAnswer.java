package io.github.nacron.internal.protocol;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.ALWAYS;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.ArrayList;
import java.util.List;

/** Answers a request about timers. */
public final class TimersAnswer {
    /** Why a change was not made. */
    public static final String GONE = "gone", ANOTHER = "another", RUNNING = "running", LOCKED = "locked";

    @JsonInclude(ALWAYS)
    public String ledger = "";

    @JsonInclude(ALWAYS)
    public long now;

    public int changed;
    public String refused = "", next = "";
    public final List<Counts> counts = new ArrayList<>();
    public final List<Timer> timers = new ArrayList<>();
    public Timer found;
    public final List<HistoryAnswer.RunSummary> runs = new ArrayList<>();

    public static final class Timer {
        public String taskId, key, batchId, state, reason, error;
        public long at, due;
        public boolean started;
        public Raw params;
    }

    public static final class Counts {
        public String taskId, service;
        @JsonInclude(ALWAYS)
        public int waiting, due, running, failed;
        public long firstDue, lastFailed, firstRunning;
    }
}

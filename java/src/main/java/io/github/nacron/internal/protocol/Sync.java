package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Tells the ledger about tasks, and reads them back. */
public final class Sync extends Message {
    private static final int MAX_CAUSE_BYTES = 512;

    public List<Entry> tasks = Collections.emptyList();
    public List<String> sources = Collections.emptyList();
    public boolean pending, ledger;
    public String service = "";

    @JsonProperty("trouble")
    public MarksQuery marks;

    @Override
    public void check() {
        Limits.within("the number of tasks", tasks.size(), 0, 200);
        Limits.within("the number of sources", sources.size(), 0, 100);
        Limits.within(
                "the number of runs named",
                tasks.stream().mapToInt(Entry::named).sum(),
                0,
                1000);
        Limits.within(
                "the number of instants that are read with their results",
                tasks.stream().mapToInt(t -> t.results ? t.instants.size() : 0).sum(),
                0,
                100);
        tasks.forEach(Entry::check);
    }

    /** One task's part. */
    public static final class Entry {
        public String taskId = "";
        public Report report;
        public Position position;
        public Skip skip;
        public Pace pace;
        public List<Long> cancel = Collections.emptyList(), runs = Collections.emptyList();
        public List<Withdrawal> withdraw = Collections.emptyList();
        public List<Request> requests = Collections.emptyList();
        public Long ifRevision;
        public List<PendingKey> done = Collections.emptyList();
        public long after, through;
        public boolean pending;

        /** These ask for every run at those trigger times, whatever its part, and for their results too. */
        public List<Long> instants = Collections.emptyList();

        public boolean results;

        int named() {
            return runs.size() + instants.size() + cancel.size() + withdraw.size() + requests.size() + done.size();
        }

        void check() {
            BatchId.checkTask(taskId);
            require(
                    report == null
                            || (!report.periods.isEmpty()
                                    && Text.bytes(report.source) <= 64
                                    && Text.bytes(report.definition) <= 64
                                    && Text.bytes(report.list) <= 32),
                    "a report has at least one period, a source and a definition of at most 64 bytes, and a list of at most 32");
            require(
                    skip == null
                            || Arrays.asList(
                                            Reason.MISFIRE,
                                            Reason.CATCH_UP,
                                            Reason.DISABLED,
                                            Reason.RESCHEDULED,
                                            Reason.UPSTREAM)
                                    .contains(skip.reason),
                    "a skip's reason is misfire, catch_up, disabled, rescheduled or upstream");
            Limits.within("the bytes of a cause", skip == null ? 0 : Text.bytes(skip.cause), 0, MAX_CAUSE_BYTES);
            if (report != null && report.entry != null) {
                report.entry.checked();
            }
            if (pace != null) {
                Limits.within("a pace's delayMs", pace.delayMs, 1, Limits.MILLIS);
            }
            for (Withdrawal w : withdraw) {
                require(
                        Arrays.asList(Reason.DISABLED, Reason.CATCH_UP, Reason.UPSTREAM)
                                .contains(w.reason),
                        "a withdrawal's reason is disabled, catch_up or upstream");
                Limits.within("the bytes of a cause", Text.bytes(w.cause), 0, MAX_CAUSE_BYTES);
                BatchId.checkPart(w.part, w.triggerTime);
            }
            requests.forEach(Request::check);
        }
    }

    public static final class Report {
        public String source = "", definition = "", list = "", over = "";
        public List<Period> periods = Collections.emptyList();
        public long startAt, storedAt;
        public TaskEntry entry;
    }

    public static final class Skip {
        public long from, through;
        public String reason = "", cause = "";
        public boolean undelivered;
    }

    public static final class Pace {
        public long delayMs, notBefore;
    }

    public static final class Withdrawal {
        public long triggerTime;
        public String part = "", reason = "", cause = "";
    }

    public static final class MarksQuery {
        public long since;
    }
}

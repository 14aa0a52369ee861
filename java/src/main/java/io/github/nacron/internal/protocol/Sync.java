package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Tells the ledger about tasks, and reads them back. */
public final class Sync extends Message {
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

        int named() {
            return runs.size() + cancel.size() + withdraw.size() + requests.size() + done.size();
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
                            || Arrays.asList(Reason.MISFIRE, Reason.CATCH_UP, Reason.DISABLED, Reason.RESCHEDULED)
                                    .contains(skip.reason),
                    "a skip's reason is misfire, catch_up, disabled or rescheduled");
            if (report != null && report.entry != null) {
                report.entry.checked();
            }
            if (pace != null) {
                Limits.within("a pace's delayMs", pace.delayMs, 1, Limits.MILLIS);
            }
            for (Withdrawal w : withdraw) {
                require(
                        w.reason.equals(Reason.DISABLED) || w.reason.equals(Reason.CATCH_UP),
                        "a withdrawal's reason is disabled or catch_up");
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
        public String reason = "";
        public boolean undelivered;
    }

    public static final class Pace {
        public long delayMs, notBefore;
    }

    public static final class Withdrawal {
        public long triggerTime;
        public String part = "", reason = "";
    }

    public static final class MarksQuery {
        public long since;
    }
}

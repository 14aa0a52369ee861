package io.github.nacron.internal.executor;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import io.github.nacron.Run;
import io.github.nacron.internal.ledger.Attempt;
import io.github.nacron.internal.logs.Capture;
import io.github.nacron.internal.protocol.Limits;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.protocol.UpstreamRun;
import io.github.nacron.internal.work.Failure;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.sql.SQLException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.slf4j.MDC;
import org.slf4j.helpers.FormattingTuple;
import org.slf4j.helpers.MessageFormatter;

/** The run as one attempt's handler sees it. */
final class CurrentRun implements Run {
    private final Trigger trigger;
    private final Handler handler;
    private final ObjectMapper json;
    private final int number;
    // A broadcast has none of these.
    private final Attempt attempt;
    private final KeptLog kept;
    private final Capture capture;

    CurrentRun(Trigger trigger, Handler handler, ObjectMapper json, int number, Attempt attempt, KeptLog kept) {
        this.trigger = trigger;
        this.handler = handler;
        this.json = json;
        this.number = number;
        this.attempt = attempt;
        this.kept = kept;
        capture = kept == null ? null : new Capture(handler.log.getName(), this::keep);
    }

    /**
     * Calls the handler, on a thread that is this call's own. What that thread logs for a group is of no one run, and so
     * stays out of their logs.
     */
    static void call(List<CurrentRun> runs) throws Throwable {
        CurrentRun first = runs.get(0);
        MDC.put("taskId", first.trigger.taskId);
        if (runs.size() == 1) {
            MDC.put("batchId", first.trigger.batchId);
            if (first.capture != null) {
                first.capture.follow();
            }
        }
        first.handler.body.call(
                new ArrayList<>(runs), runs.stream().map(run -> run.trigger).collect(Collectors.toList()));
    }

    void call() throws Throwable {
        call(Collections.singletonList(this));
    }

    /** The call has ended, so a handler that goes on adds nothing to its log. */
    void closeLog() throws SQLException {
        capture.close();
        kept.close();
    }

    @Override
    public String getKey() {
        return trigger.timer() ? trigger.caller : null;
    }

    @Override
    public String getBatchId() {
        return trigger.batchId;
    }

    @Override
    public String getTaskId() {
        return trigger.taskId;
    }

    @Override
    public Instant getTriggerTime() {
        return Instant.ofEpochMilli(trigger.triggerTime);
    }

    @Override
    public int getAttempt() {
        return number;
    }

    @Override
    public int getShardIndex() {
        return trigger.shardIndex;
    }

    @Override
    public int getShardTotal() {
        return trigger.shardTotal;
    }

    @Override
    public String getParentBatchId() {
        return trigger.parent == null ? null : trigger.parent.batchId;
    }

    @Override
    public <T> List<T> getParentResults(Class<T> type) {
        return read("the parent", trigger.parent == null ? Collections.emptyList() : trigger.parent.results, type);
    }

    @Override
    public Map<String, Upstream> getUpstream() {
        Map<String, Upstream> runs = new LinkedHashMap<>();
        trigger.upstream.forEach(run -> runs.put(run.taskId, new Waited(run)));
        return Collections.unmodifiableMap(runs);
    }

    private final class Waited implements Upstream {
        private final UpstreamRun run;

        Waited(UpstreamRun run) {
            this.run = run;
        }

        @Override
        public String getBatchId() {
            return run.batchId.isEmpty() ? null : run.batchId;
        }

        @Override
        public String getOutcome() {
            return run.outcome;
        }

        @Override
        public <T> List<T> getResults(Class<T> type) {
            return read(run.taskId, run.results, type);
        }

        @Override
        public String toString() {
            return (run.batchId.isEmpty() ? run.taskId : run.batchId) + " " + run.outcome;
        }
    }

    private <T> List<T> read(String whose, List<Raw> stored, Class<T> type) {
        List<T> results = new ArrayList<>();
        for (Raw result : stored) {
            try {
                results.add(json.readValue(result.text, type));
            } catch (JsonProcessingException e) {
                throw new IllegalArgumentException(
                        "the result of shard " + results.size() + " of " + whose + " is no " + type.getName() + ": "
                                + e.getOriginalMessage(),
                        e);
            }
        }
        return results;
    }

    @Override
    public void setResult(Object result) {
        String text;
        try {
            text = json.writer().without(SerializationFeature.INDENT_OUTPUT).writeValueAsString(result);
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException("the result cannot be written as JSON: " + e.getOriginalMessage(), e);
        }
        int limit = Math.min(Limits.RESULT_BYTES, Limits.RESULTS_BYTES / trigger.shardTotal);
        if (Text.bytes(text) > limit) {
            throw new IllegalArgumentException(
                    "the result is " + Text.bytes(text) + " bytes of JSON, and the limit for this run is " + limit
                            + ": store the data elsewhere and pass its key");
        }
        if (attempt != null) {
            attempt.setResult(text);
        }
    }

    @Override
    public void log(String format, Object... arguments) {
        FormattingTuple line = MessageFormatter.arrayFormat(format, arguments);
        Capture.without(() -> handler.log.info("{}", line.getMessage(), line.getThrowable()));
        keep(line.getMessage(), line.getThrowable());
    }

    void keep(String message, Throwable thrown) {
        if (kept == null) {
            return;
        }
        StringWriter text =
                new StringWriter().append(OffsetDateTime.now().truncatedTo(ChronoUnit.MILLIS) + " " + message + "\n");
        if (thrown != null) {
            thrown.printStackTrace(new PrintWriter(text));
        }
        kept.write(text.toString());
    }

    @Override
    public <E extends Exception> void step(String key, Step<E> work) throws E {
        if (attempt == null || handler.transactional) {
            throw new IllegalStateException(
                    attempt == null
                            ? "a broadcast has no ledger to record steps in"
                            : "steps are for a handler with @NacronTask(transactional = false)");
        }
        AtomicReference<Exception> thrown = new AtomicReference<>();
        Failure f = attempt.step(handler.manager, key, () -> {
            try {
                work.run();
            } catch (Exception e) {
                thrown.set(e);
                throw e;
            }
        });
        if (f == null) {
            return;
        }
        if (thrown.get() == null || !f.reason.equals(Reason.ERROR)) {
            throw f.as(f.reason, "step " + Text.quote(key));
        }
        @SuppressWarnings("unchecked") // the work throws an E, or something unchecked
        E own = (E) thrown.get();
        throw own;
    }

    @Override
    public String toString() {
        return trigger.batchId + ", attempt " + number;
    }
}

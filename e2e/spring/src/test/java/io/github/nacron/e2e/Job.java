package io.github.nacron.e2e;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.util.RawValue;
import io.github.nacron.Run;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.Awaitility;

/** One run of a task of its own, as a dispatcher sends it and as the database shows it. */
final class Job {
    interface Body {
        void run(Job job, Run run) throws Throwable;
    }

    static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, Job> ALL = new ConcurrentHashMap<>();

    final App app;
    final String task = Account.unique("task");
    final long time = System.currentTimeMillis() - 1000;
    final AtomicInteger calls = new AtomicInteger();

    private final Body body;
    private final Map<String, Object> fields = new HashMap<>();
    private final CompletableFuture<Void> paused = new CompletableFuture<>(), resumed = new CompletableFuture<>();
    private volatile Thread thread;

    Job(App app, String handler, Body body) {
        this.app = app;
        this.body = body;
        with("taskId", task).with("triggerTime", time).with("batchId", task + "@" + time);
        with("executorMethod", handler).with("retryDelayMs", 0).with("retryMaxDelayMs", 0);
        ALL.put(task, this);
    }

    Job with(String field, Object value) {
        fields.put(field, value);
        return this;
    }

    Job withParams(String json) {
        return with("params", new RawValue(json));
    }

    static void perform(Run run) throws Throwable {
        Job job = ALL.get(run.getTaskId());
        job.thread = Thread.currentThread();
        job.calls.incrementAndGet();
        job.body.run(job, run);
    }

    String request() {
        try {
            return JSON.writeValueAsString(fields);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Fails unless the answer's status and reason, as in "failure/timeout", are these. */
    JsonNode expect(String verdict) {
        return check(post("trigger"), verdict);
    }

    void cancel() {
        check(post("cancel"), "success/requested");
    }

    static JsonNode check(JsonNode answer, String verdict) {
        String reason = answer.has("reason") ? "/" + answer.get("reason").asText() : "";
        assertThat(answer.path("status").asText() + reason).as("%s", answer).isEqualTo(verdict);
        return answer;
    }

    /** Returns the error. */
    String expectFailure(String reason) {
        return expect("failure/" + reason).path("error").asText();
    }

    JsonNode post(String route) {
        return post(route, request());
    }

    JsonNode post(String route, String body) {
        App.Reply reply = app.send("/internal/task/" + route, body, App.SECRET);
        assertThat(reply.status).as(reply.body).isEqualTo(200);
        try {
            return JSON.readTree(reply.body);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    CompletableFuture<JsonNode> send() {
        return CompletableFuture.supplyAsync(() -> post("trigger"), work -> new Thread(work).start());
    }

    /** Sends the trigger, and waits for the handler to {@link #pause}. */
    CompletableFuture<JsonNode> sendUntilPaused() {
        CompletableFuture<JsonNode> answer = send();
        CompletableFuture.anyOf(paused, answer).join();
        assertThat(paused)
                .as("the pause, with the answer %s", answer.getNow(null))
                .isDone();
        return answer;
    }

    void awaitPause() {
        eventually(paused::isDone);
    }

    /** Waits for {@link #resume}, and ignores any interrupt, as a careless handler would. */
    void pause() {
        paused.complete(null);
        resumed.join();
        Thread.interrupted();
    }

    /** Returns once the handler's thread has ended. */
    void resume() {
        resumed.complete(null);
        awaitEnd();
    }

    void awaitEnd() {
        eventually(() -> thread == null || !thread.isAlive());
    }

    static void eventually(Callable<Boolean> holds) {
        Awaitility.await()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(10))
                .atMost(Duration.ofSeconds(30))
                .until(holds);
    }

    /** Adds a row to the job's work, through the application's JdbcTemplate. */
    void write() {
        write(Account.unique("row"));
    }

    void write(String id) {
        app.jdbc().update("INSERT INTO work (id, task) VALUES (?, ?)", id, task);
    }

    /** Leaves the ledger as it is after a crash of this attempt and a takeover: the attempt's own end is never recorded. */
    void crash() {
        app.account.jdbc.update("UPDATE nacron_attempt SET failure = 'lost' WHERE task_id = ?", task);
        throw new IllegalStateException("the process is killed");
    }

    /** How many are committed. */
    int rows() {
        return app.account.jdbc.queryForObject("SELECT COUNT(*) FROM work WHERE task = ?", Integer.class, task);
    }

    /** A column of the run's outcome, or null if it has none. */
    String recorded(String column) {
        return stored("nacron_batch", column);
    }

    String stored(String table, String column) {
        List<String> values = app.account.jdbc.query(
                "SELECT " + column + " FROM " + table + " WHERE task_id = ?",
                (row, n) -> new String(row.getBytes(1), UTF_8),
                task);
        return values.isEmpty() ? null : values.get(0);
    }
}

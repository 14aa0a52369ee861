package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** A handler without a transaction that ignores its interrupt holds its task until it returns. */
@ExtendWith(Stack.HealthyPools.class)
class LingeringTest {
    /** Pauses in its first call alone. */
    private static Job deaf(Stack stack) throws Exception {
        return stack.app().stepped((j, run) -> {
            if (j.calls.get() == 1) {
                j.pause();
            }
        });
    }

    private static Job nextRun(Job job) {
        return job.with("triggerTime", job.time + 1).with("batchId", job.task + "@" + (job.time + 1));
    }

    private static void succeedsOnceItHasReturned(Job job) {
        job.expect("busy/queued");
        assertThat(job.calls).hasValue(1);
        job.resume();
        Job.eventually(() -> job.post("trigger").path("status").asText().equals("success"));
    }

    private static JsonNode stuckMark(Job job) throws IOException {
        String answer = job.app.send("/internal/task/sync", "{\"trouble\": {\"since\": 0}}", App.SECRET).body;
        for (JsonNode marks : Job.JSON.readTree(answer).path("trouble")) {
            if (marks.path("taskId").asText().equals(job.task)) {
                return marks.path("stuck");
            }
        }
        return MissingNode.getInstance();
    }

    @Test
    void againstTheNextRunAndShowsAsStuck() throws Exception {
        Job job = deaf(Stack.MYSQL_DRUID).with("timeoutMs", TimeoutTest.TIMEOUT_MS);
        assertThat(job.expectFailure("timeout")).contains("timeoutMs of " + TimeoutTest.TIMEOUT_MS);
        Job.eventually(() -> stuckMark(job).path("error").asText().contains("has not returned"));
        assertThat(stuckMark(job).path("over").asBoolean()).isFalse();
        succeedsOnceItHasReturned(nextRun(job));
        assertThat(stuckMark(job).path("over").asBoolean()).isTrue();
    }

    @Test
    void oneWithATransactionIsStuckOnceItsSlotKeepsARunOut() throws Exception {
        try (App app = new App(Server.POSTGRES.shared()).start("nacron.max-concurrent=1")) {
            Job job = app.job((j, run) -> j.pause());
            CompletableFuture<JsonNode> answer = job.sendUntilPaused();
            job.cancel();
            answer.join();
            Thread.sleep(2500);
            assertThat(stuckMark(job).isMissingNode()).isTrue();
            app.job((j, run) -> {}).expect("busy/full");
            Job.eventually(() -> stuckMark(job).path("error").asText().contains("keeps a slot"));
            assertThat(stuckMark(job).path("over").asBoolean()).isFalse();
            job.resume();
            Job.eventually(() -> stuckMark(job).path("over").asBoolean());
        }
    }

    @Test
    void oneWithATransactionKeepsItsPlaceUnderALimit() throws Exception {
        Job job = Stack.POSTGRES_LAZY.app().job((j, run) -> j.pause()).with("timeoutMs", TimeoutTest.TIMEOUT_MS);
        Map<String, Object> limit = new HashMap<>();
        limit.put("key", job.task);
        limit.put("size", 1);
        job.with("limit", limit).expectFailure("timeout");
        Job next = job.app.job((j, run) -> {}).with("limit", limit);
        next.expect("busy/limit");
        job.resume();
        Job.eventually(() -> next.post("trigger").path("status").asText().equals("success"));
    }

    @Test
    void againstARetry() throws Exception {
        Job job = deaf(Stack.POSTGRES_LAZY).with("timeoutMs", TimeoutTest.TIMEOUT_MS);
        job.with("retryCount", 1).with("overlap", "allow").expectFailure("timeout");
        succeedsOnceItHasReturned(job);
    }

    @Test
    void againstItsReplacement() throws Exception {
        Job job = deaf(Stack.MYSQL_DRUID).with("overlap", "replace");
        CompletableFuture<JsonNode> replaced = job.sendUntilPaused();
        nextRun(job).expect("busy/queued");
        Job.check(replaced.get(), "failure/replaced");
        succeedsOnceItHasReturned(job);
    }
}

package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.Instant;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Many timers at once. */
@ExtendWith(Stack.HealthyPools.class)
class TimerBacklogTest {
    private static final int TIMERS = 60;

    /** The caller keeps the first row locked while the claims go past it. Calls that load makes slow are not claimed ahead. */
    @ParameterizedTest
    @EnumSource(names = {"MYSQL_DRUID", "POSTGRES_LAZY"})
    void isClaimedAheadOfTheSlotsAndLeavesNoneBehind(Stack stack) throws Exception {
        App app = stack.app();
        for (int most = 0; most <= App.POOL; ) {
            Timed t = new Timed(app, "transactional", (j, run) -> j.write());
            Instant at = Instant.now().plusMillis(100);
            app.services().joining(() -> {
                for (int key = 100; key < 100 + TIMERS; key++) {
                    t.timers.schedule(t.job.task, "" + key, at, null);
                }
            });
            TimerTest.transaction(app).executeWithoutResult(tx -> {
                t.timers.unschedule(t.job.task, "100");
                t.report();
                Job.eventually(() -> t.job.rows() == TIMERS - 1);
                tx.setRollbackOnly();
            });
            t.awaitRest(0);
            assertThat(t.job.rows()).isEqualTo(TIMERS);
            most = app.account.jdbc.queryForObject(
                    "SELECT COUNT(*) FROM nacron_attempt WHERE task_id = ? GROUP BY started_at ORDER BY 1 DESC LIMIT 1",
                    Integer.class,
                    t.job.task);
        }
    }

    @Test
    void childrenOfOneTaskHideNoOtherQueue() throws Exception {
        App app = Stack.POSTGRES_LAZY.app();
        Job job = app.job((j, run) -> {});
        String insert =
                "INSERT INTO nacron_pending (env, task_id, child, trigger_time, part) SELECT ?, ?, ?, ? + n, '' FROM generate_series(1, ?) n";
        app.account.jdbc.update(insert, app.env, job.task, "a", job.time, 2100);
        app.account.jdbc.update(insert, app.env, job.task, "b", job.time, 1);
        app.account.jdbc.update(insert, app.env, job.task + "z", "", job.time, 1);
        JsonNode answer = job.post(
                "sync", "{\"pending\": true, \"tasks\": [{\"taskId\": \"" + job.task + "\", \"pending\": true}]}");
        app.account.jdbc.update("DELETE FROM nacron_pending WHERE task_id LIKE ?", job.task + "%");
        assertThat(answer.path("pending")).extracting(JsonNode::asText).contains(job.task, job.task + "z");
        assertThat(answer.at("/tasks/0/pending").findValuesAsText("child"))
                .hasSize(33)
                .endsWith("a", "b");
    }
}

package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

@ExtendWith(Stack.HealthyPools.class)
class StepTest {
    @OnEveryStack
    void eachStepTakesEffectOnceAndItsExceptionPassesThrough(Stack stack) throws Exception {
        IOException own = new IOException("the bank is away");
        AtomicReference<IOException> caught = new AtomicReference<>();
        Job job = stack.app().stepped((j, run) -> {
            run.step("first", j::write);
            try {
                run.step("second", () -> {
                    j.write();
                    if (run.getAttempt() == 1) {
                        throw own;
                    }
                });
            } catch (IOException e) {
                caught.set(e);
                throw e;
            }
        });
        job.with("retryCount", 1).expectFailure("error");
        assertThat(caught.get()).isSameAs(own);
        assertThat(job.rows()).isOne();
        job.expect("success");
        assertThat(job.rows()).isEqualTo(2);
    }

    @ParameterizedTest
    @CsvSource({"MYSQL_JPA,timeout", "MYSQL_DRUID,requested", "POSTGRES_LAZY,timeout", "POSTGRES_JPA,requested"})
    void noStepCommitsOnceTheAttemptIsStopped(Stack stack, String reason) throws Exception {
        List<Throwable> refusals = new CopyOnWriteArrayList<>();
        Job job = stack.app().stepped((j, run) -> {
            refusals.add(catchThrowable(() -> run.step("under way", () -> {
                j.write(j.task);
                j.pause();
            })));
            refusals.add(catchThrowable(() -> run.step("next", j::write)));
        });
        if (reason.equals("timeout")) {
            job.with("timeoutMs", TimeoutTest.TIMEOUT_MS).expectFailure(reason);
        } else {
            CompletableFuture<JsonNode> answer = job.sendUntilPaused();
            job.cancel();
            Job.check(answer.get(), "failure/" + reason);
        }
        TimeoutTest.lockRow(job, job.task).close();
        job.resume();
        assertThat(refusals).hasSize(2).doesNotContainNull();
        assertThat(job.rows()).isZero();
    }

    @OnEveryStack
    void noStepCommitsOnceAnotherInstanceHasEndedTheAttempt(Stack stack) throws Exception {
        Job job = stack.app()
                .stepped((j, run) -> run.step("only", () -> {
                    j.write();
                    j.app.account.jdbc.update("UPDATE nacron_attempt SET failure = 'lost' WHERE task_id = ?", j.task);
                }));
        job.expectFailure("lost");
        job.awaitEnd();
        assertThat(job.rows()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"MYSQL_JPA,1", "MYSQL_JPA,2"})
    void stepsThatTheDatabaseHasLostAreMadeAgain(Stack stack, int lostAfter) throws Exception {
        Job job = stack.app().stepped((j, run) -> {
            for (int i = 1; i <= 2; i++) {
                String key = "step " + i;
                catchThrowable(() -> run.step(key, () -> {}));
                if (i == lostAfter && run.getAttempt() == 1) {
                    j.app.jdbc().update("DELETE FROM nacron_step WHERE task_id = ?", j.task);
                }
            }
        });
        job.expect("failure/lost");
        job.expect("success");
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_JPA", "POSTGRES_LAZY"})
    void stepWhoseCommitLostItsReplyCounts(Stack stack) throws Exception {
        Job job = stack.app()
                .stepped((j, run) -> run.step("only", () -> {
                    j.write();
                    LossyDriver.NEXT.set(LossyDriver.Loss.REPLY);
                }));
        job.expect("success");
        assertThat(job.rows()).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_JPA", "POSTGRES_LAZY"})
    void partlyCommittedStepEndsTheRunThoughTheHandlerTriesAgain(Stack stack) throws Exception {
        Job job = stack.app().stepped((j, run) -> {
            for (int i = 0; i < 2; i++) {
                catchThrowable(() -> run.step("only", () -> {
                    j.write();
                    j.app.jdbc().execute("COMMIT");
                }));
            }
        });
        job.with("retryCount", 3).expectFailure("partial");
        assertThat(job.rows()).isOne();
    }

    @Test
    void misusedStepsAreRefused() throws Exception {
        App app = Stack.POSTGRES_LAZY.app();
        assertThat(app.job((j, run) -> run.step("k", j::write)).expectFailure("error"))
                .contains("transactional = false");
        assertThat(app.stepped((j, run) -> run.step("", j::write)).expectFailure("error"))
                .contains("1 to 200 bytes");
        assertThat(app.stepped((j, run) -> run.step("a", () -> run.step("b", j::write)))
                        .expectFailure("error"))
                .contains("one at a time");
    }
}

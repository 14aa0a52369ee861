package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.nacron.internal.protocol.Text;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** An attempt looks for what an earlier one committed before it was cut off. */
@ExtendWith(Stack.HealthyPools.class)
class CrashTest {
    static void expectNoSecondCall(Job job) {
        job.with("retryCount", 3).expectFailure("lost");
        assertThat(job.expectFailure("partial"))
                .isEqualTo(
                        "part of the work may be committed, so it is not retried: attempt 1 committed some of its work before it was cut off");
        assertThat(job.calls).hasValue(1);
    }

    @ParameterizedTest
    @CsvSource({
        "MYSQL_PLUS,DROP TABLE IF EXISTS absent",
        "MARIADB_LAZY,DROP TABLE IF EXISTS absent",
        "POSTGRES_JPA,COMMIT"
    })
    void crashAfterAPartialCommitOrAnEscapeIsPartial(Stack stack, String commit) throws Exception {
        Job.Body committing = (j, run) -> {
            j.write();
            j.app.jdbc().execute(commit);
            j.crash();
        };
        Job.Body escaping = (j, run) -> {
            j.app.services().apart(j::write);
            j.crash();
        };
        for (Job.Body body : Arrays.asList(committing, escaping)) {
            Job whole = stack.app().job(body),
                    inStep =
                            stack.app().stepped((j, run) -> {
                                run.step("first", () -> {});
                                run.step("second", () -> {
                                    try {
                                        body.run(j, run);
                                    } catch (Throwable e) {
                                        throw new IllegalStateException(e);
                                    }
                                });
                            });
            for (Job job : Arrays.asList(whole, inStep)) {
                expectNoSecondCall(job);
                assertThat(job.rows()).isOne();
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "POSTGRES_JPA"})
    void witnessThatVersion1LeftOfACompletedStepStopsNothing(Stack stack) throws Exception {
        Job job = stack.app().stepped((j, run) -> {
            run.step("witness:mine", j::write);
            if (run.getAttempt() == 1) {
                j.app.account.jdbc.update(
                        "INSERT INTO nacron_step VALUES (?, ?, ?, '', 0, 'witness:ABCDEFGHIJKLMNOPQRSTUVWXYZ', 1, ?)",
                        j.app.env,
                        j.time,
                        j.task,
                        j.time);
                j.crash();
            }
        });
        job.expectFailure("lost");
        job.expect("success");
        assertThat(job.rows()).isOne();
    }

    @Test
    void connectionThatLingersIsWaitedForButNotForEver() throws Exception {
        Job job = Stack.MYSQL_PLUS.app().job((j, run) -> {
            if (run.getAttempt() == 1) {
                j.crash();
            }
        });
        job.expectFailure("lost");
        String attempt = job.stored("nacron_attempt", "executor_id") + " " + job.task + "@" + job.time + " 1";
        String lock = "nacron:" + Text.hex(Text.sha256(attempt), 24);
        job.app.account.jdbc.queryForList("SELECT GET_LOCK(?, 5)", lock);
        assertThat(job.expect("success").path("durationMs").asLong()).isGreaterThanOrEqualTo(1000);
        job.app.account.jdbc.queryForList("SELECT RELEASE_LOCK(?)", lock);
    }

    @Test
    void lookThatFailsSpendsNoRetryAndALedgerThatRefusesABeginningDoes() {
        try (Account account = new Account(Server.POSTGRES);
                App app = new App(account).start()) {
            Job job = app.job((j, run) -> j.crash());
            job.expectFailure("lost");
            account.jdbc.execute("ALTER TABLE nacron_step RENAME TO away");
            assertThat(job.expectFailure("interrupted")).contains("earlier attempts");
            assertThat(job.calls).hasValue(1);
            assertThat(app.job((j, run) -> {}).expectFailure("error")).contains("could not begin", "nacron_step");
        }
    }
}

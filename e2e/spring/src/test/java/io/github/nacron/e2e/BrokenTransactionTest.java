package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import javax.sql.DataSource;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The transaction ends under the handler, or its COMMIT goes wrong. */
@ExtendWith(Stack.HealthyPools.class)
class BrokenTransactionTest {
    /** Passes by the pool's filters. */
    private static void execute(Job job, String sql) throws SQLException {
        Connection pooled = DataSourceUtils.getConnection(job.app.bean(DataSource.class));
        try (Statement s = DataSourceUtils.getTargetConnection(pooled)
                .unwrap(Connection.class)
                .createStatement()) {
            s.execute(sql);
        }
    }

    @OnEveryStack
    void commitInTheHandlerIsPartialAndNotRetried(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write();
            execute(j, "COMMIT");
            j.write();
        });
        job.with("retryCount", 3).expectFailure("partial");
        job.expect("duplicated/partial");
        assertThat(job.rows()).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_JPA", "MYSQL_DRUID", "MARIADB_LAZY"})
    void ddlIsPartialEvenIfTheHandlerThenFails(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write();
            j.app.jdbc().execute("DROP TABLE IF EXISTS absent");
            throw new IOException();
        });
        job.with("retryCount", 3).expectFailure("partial");
        assertThat(job.recorded("outcome")).isEqualTo("failed");
        assertThat(job.rows()).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_JPA", "MYSQL_DRUID", "MARIADB_LAZY"})
    void swallowedDeadlockCommitsNothing(Stack stack) throws Exception {
        AtomicReference<Throwable> swallowed = new AtomicReference<>();
        Job job = stack.app().job((j, run) -> {
            j.write(j.task + "a");
            j.pause();
            swallowed.set(catchThrowable(() -> j.write(j.task + "b")));
            j.write();
        });
        CompletableFuture<JsonNode> answer = job.sendUntilPaused();
        Account account = job.app.account;
        try (Connection rival = DriverManager.getConnection(account.url, account.name, account.password);
                Statement s = rival.createStatement()) {
            rival.setAutoCommit(false);
            for (char row = 'b'; row <= 'z'; row++) { // the server rolls the smaller transaction back
                s.execute("INSERT INTO work VALUES ('" + job.task + row + "', 'rival')");
            }
            CompletableFuture.runAsync(job::resume);
            s.execute("INSERT INTO work VALUES ('" + job.task + "a', 'rival')");
            rival.rollback();
        }
        assertThat(Job.check(answer.get(), "failure/error").path("error").asText())
                .contains("ended under the handler");
        assertThat(swallowed.get()).hasMessageContaining("Deadlock");
        assertThat(job.rows()).isZero();
    }

    @OnEveryStack
    void swallowedStatementSpoilsOnlyPostgres(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write(j.task);
            catchThrowable(() -> j.write(j.task));
        });
        job.expect(stack.server.pick("success", "failure/error"));
        assertThat(job.rows()).isEqualTo(stack.server == Server.POSTGRES ? 0 : 1);
    }

    /** Spring only logs what beforeCompletion throws, and a COMMIT that finds nothing to commit is no error. */
    @OnEveryStack
    void rollbackInTheLastCallbackIsNoSuccess(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write(j.task);
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCompletion() {
                    catchThrowable(() -> execute(j, stack.server.pick("ROLLBACK", "SELECT 1 / 0")));
                }
            });
        });
        assertThat(job.expectFailure("error")).contains("ended under the handler");
        assertThat(job.rows()).isZero();
    }

    @OnEveryStack
    void killedConnectionIsLostAndSpendsNoRetry(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write();
            if (run.getAttempt() == 1) {
                catchThrowable(() -> execute(
                        j, stack.server.pick("KILL CONNECTION_ID()", "SELECT pg_terminate_backend(pg_backend_pid())")));
            } else if (run.getAttempt() == 2) {
                execute(j, stack.server.pick("KILL CONNECTION_ID()", "SELECT pg_terminate_backend(pg_backend_pid())"));
                j.write();
            }
        });
        job.expectFailure("lost");
        job.expectFailure("lost");
        job.expect("success");
        assertThat(job.rows()).isOne();
    }

    @ParameterizedTest
    @EnumSource(
            mode = EnumSource.Mode.EXCLUDE,
            names = {"MYSQL_DRUID", "MYSQL_PLUS"})
    void commitInDoubtIsSettledByTheLedger(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write();
            LossyDriver.NEXT.set(run.getAttempt() == 1 ? LossyDriver.Loss.REQUEST : LossyDriver.Loss.REPLY);
        });
        job.expectFailure("lost");
        assertThat(job.rows()).isZero();
        job.expect("success");
        job.expect("duplicated");
        assertThat(job.rows()).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRES_JPA", "POSTGRES_LAZY"})
    void refusedCommitIsTheHandlersError(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write();
            execute(
                    j,
                    "CREATE TABLE late (n INT UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO late VALUES (1), (1)");
        });
        assertThat(job.expectFailure("error")).contains("late_n_key");
        assertThat(job.recorded("outcome")).isEqualTo("failed");
        assertThat(job.rows()).isZero();
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_JPA", "POSTGRES_LAZY"})
    void statementTimeoutIsTheHandlersError(Stack stack) throws Exception {
        Job job = stack.app().job((j, run) -> {
            j.write();
            JdbcTemplate impatient = new JdbcTemplate(j.app.bean(DataSource.class));
            impatient.setQueryTimeout(1);
            impatient.update("INSERT INTO work VALUES (?, '')", j.task);
        });
        try (Connection rival = TimeoutTest.lockRow(job, job.task)) {
            job.expectFailure("error");
            rival.rollback();
        }
        assertThat(job.rows()).isZero();
    }

    @ParameterizedTest
    @EnumSource(Server.class)
    void outcomeStaysInItsSchemaWhenTheHandlerMoves(Server server) {
        try (App app = new App(server.shared()).start()) {
            Job job = app.job((j, run) -> {
                j.write();
                execute(j, server.pick("USE information_schema", "SET search_path = pg_catalog"));
            });
            job.expect("success");
            assertThat(job.recorded("outcome")).isEqualTo("succeeded");
            assertThat(job.rows()).isOne();
        }
    }
}

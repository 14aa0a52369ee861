package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.databind.JsonNode;
import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.sql.Connection;
import java.sql.Statement;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.mybatis.spring.SqlSessionTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.support.incrementer.MySQLMaxValueIncrementer;
import org.springframework.transaction.support.TransactionTemplate;

/** A run whose work has left its transaction is not repeated blindly. */
@ExtendWith(Stack.HealthyPools.class)
class EscapeTest {
    interface Route {
        void take(Job job, Runnable work) throws Exception;
    }

    enum Way {
        REQUIRES_NEW("Services.apart", (j, work) -> j.app.services().apart(work)),
        NOT_SUPPORTED("Services.without", (j, work) -> j.app.services().without(work)),
        ASYNC("by the thread", (j, work) -> {
            j.app.services().later(work).get();
        }),
        THREAD("by the thread helper", (j, work) -> {
            Thread thread = new Thread(work, "helper");
            thread.start();
            thread.join();
        }),
        PARALLEL_STREAM("by the thread", (j, work) -> {
            Thread handler = Thread.currentThread();
            CompletableFuture<Void> both = new CompletableFuture<>();
            CountDownLatch arrived = new CountDownLatch(2);
            IntStream.range(0, 2).parallel().forEach(i -> {
                arrived.countDown();
                if (arrived.getCount() == 0) {
                    both.complete(null);
                }
                both.join();
                if (Thread.currentThread() != handler) {
                    work.run();
                }
            });
        });

        final String words;
        final Route route;

        Way(String words, Route route) {
            this.words = words;
            this.route = route;
        }
    }

    private static String expectPartial(Job job) {
        String error = job.with("retryCount", 3).expectFailure("partial");
        job.expect("duplicated/partial");
        assertThat(job.calls).hasValue(1);
        return error;
    }

    @ParameterizedTest
    @CsvSource({
        "MYSQL_PLUS,REQUIRES_NEW",
        "MYSQL_PLUS,NOT_SUPPORTED",
        "MYSQL_PLUS,ASYNC",
        "MYSQL_PLUS,THREAD",
        "MYSQL_PLUS,PARALLEL_STREAM",
        "MYSQL_DRUID,REQUIRES_NEW",
        "POSTGRES_JPA,REQUIRES_NEW",
        "POSTGRES_JPA,ASYNC",
        "MARIADB_LAZY,REQUIRES_NEW"
    })
    void escapedWriteMakesAFailurePartialAndAnEscapedReadDoesNot(Stack stack, Way way) throws Exception {
        App app = stack.app();
        for (int i = 0; i < 10; i++) { // a pool's threads are then older than the handler's
            app.services().later(() -> {}).get();
        }
        Job wrote = app.job((j, run) -> {
            j.write();
            way.route.take(j, j::write);
            throw new IOException("the bank is away");
        });
        assertThat(expectPartial(wrote)).contains("INSERT work", way.words, "the bank is away", "repeatableWrites");
        assertThat(wrote.rows()).isOne();

        Job read = app.job((j, run) -> {
            way.route.take(j, () -> app.jdbc().queryForList("SELECT id FROM work WHERE id = 'UPDATE'"));
            throw new IOException();
        });
        read.expectFailure("error");

        Job succeeded = app.job((j, run) -> way.route.take(j, j::write));
        succeeded.expect("success");
        assertThat(succeeded.rows()).isOne();
    }

    @Test
    void connectionStraightFromTheDataSourceAndAnotherDatabaseAreSeen() throws Exception {
        Job straight = Stack.MYSQL_DRUID.app().job((j, run) -> {
            try (Connection c = j.app.bean(DataSource.class).getConnection();
                    Statement s = c.createStatement()) {
                s.addBatch("INSERT INTO work VALUES ('" + j.task + "', 'a secret')");
                s.executeBatch();
            }
            throw new IOException();
        });
        assertThat(expectPartial(straight)).contains("INSERT work").doesNotContain("secret");
        expectPartial(Stack.MYSQL_PLUS.app().job((j, run) -> {
            j.app.bean(Plus.Switches.class).crmApart(j::write);
            throw new IOException();
        }));
    }

    @Test
    void writeToASecondPoolThatNothingWouldCommitFailsTheAttempt() throws Exception {
        App app = Stack.MYSQL_DRUID.app();
        try (HikariDataSource pool = app.account.hikari()) {
            pool.setAutoCommit(false);
            DataSource second = (DataSource) app.context.getBeanFactory().initializeBean(pool, "second");
            Stack.Rows rows =
                    new SqlSessionTemplate(new Stack.WithMyBatis().sessions(second)).getMapper(Stack.Rows.class);
            Job job = app.job((j, run) -> rows.insert(j.task, j.task));
            assertThat(job.expectFailure("error")).contains("INSERT work", "nothing has committed it");
            assertThat(job.rows()).isZero();

            TransactionTemplate own = new TransactionTemplate(new DataSourceTransactionManager(second));
            Job committed = app.job((j, run) -> own.executeWithoutResult(status -> rows.insert(j.task, j.task)));
            Job free = app.stepped((j, run) -> rows.insert(j.task, j.task));
            for (Job good : new Job[] {committed, free}) {
                good.expect("success");
                assertThat(good.rows()).isOne();
            }
        }
    }

    @Test
    void timeoutAndCancelTellOfTheEscape() throws Exception {
        Job.Body body = (j, run) -> {
            j.app.services().apart(j::write);
            j.pause();
        };
        Job slow = Stack.MYSQL_PLUS.app().job(body).with("timeoutMs", 4 * TimeoutTest.TIMEOUT_MS);
        assertThat(expectPartial(slow)).contains("INSERT work", "timeoutMs");
        slow.resume();

        Job cancelled = Stack.MYSQL_PLUS.app().job(body);
        CompletableFuture<JsonNode> answer = cancelled.sendUntilPaused();
        cancelled.cancel();
        Job.check(answer.get(), "failure/requested");
        cancelled.resume();
        assertThat(cancelled.stored("nacron_log", "log")).contains("escaped the transaction: INSERT work");
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "POSTGRES_JPA"})
    void nothingEscapesFromAnAttemptThatHasEnded(Stack stack) throws Exception {
        AtomicReference<Throwable> refusal = new AtomicReference<>();
        Job job = stack.app()
                .job((j, run) ->
                        refusal.set(catchThrowable(() -> j.app.services().apart(() -> {
                            j.write();
                            j.pause();
                        }))));
        CompletableFuture<JsonNode> answer = job.sendUntilPaused();
        job.cancel();
        answer.get();
        job.resume();
        assertThat(job.rows()).isZero();
        assertThat(refusal.get()).hasStackTraceContaining("Nacron has refused INSERT work");
    }

    @Test
    void threadThatOnlyBeganInAHandlerIsRefusedNothing() throws Exception {
        ExecutorService applications = Executors.newSingleThreadExecutor();
        Job job = Stack.MYSQL_PLUS.app().job((j, run) -> {
            applications.submit(() -> {}).get();
            j.pause();
        });
        try {
            CompletableFuture<JsonNode> answer = job.sendUntilPaused();
            job.cancel();
            answer.get();
            applications.submit(() -> job.write()).get();
            assertThat(job.rows()).isOne();
        } finally {
            job.resume();
            applications.shutdown();
        }
    }

    @Test
    void writesThatAreDeclaredRolledBackOrMadeAfterTheRollbackAllowARetry() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        app.account.jdbc.execute("CREATE TABLE audit (task VARCHAR(64))");
        app.account.jdbc.execute("CREATE TABLE ids AS SELECT 0 AS id");
        Job job = new Job(app, "audited", (j, run) -> {
            j.write();
            app.services().apart(() -> app.jdbc().update("INSERT INTO `audit` VALUES (?)", j.task));
            new MySQLMaxValueIncrementer(app.bean(DataSource.class), "ids", "id").nextLongValue();
            if (run.getAttempt() == 1) {
                app.context.publishEvent(
                        (Services.AfterRollback) () -> app.services().apart(j::write));
                app.services().apart(() -> {
                    j.write();
                    throw new IllegalStateException();
                });
            }
        });
        job.with("retryCount", 1).expectFailure("error");
        job.expect("success");
        assertThat(job.rows()).isEqualTo(2);
        assertThat(app.jdbc().queryForList("SELECT * FROM audit WHERE task = ?", job.task))
                .hasSize(2);

        expectPartial(new Job(app, "audited", (j, run) -> {
            app.services().apart(j::write);
            throw new IOException();
        }));
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "POSTGRES_JPA"})
    void stepAccountsForItsEscapeOnlyIfItCommits(Stack stack) throws Exception {
        Job failed = stack.app()
                .stepped((j, run) -> catchThrowable(() -> run.step("only", () -> {
                    j.app.services().apart(j::write);
                    throw new IOException();
                })));
        expectPartial(failed);

        Job completed = stack.app().stepped((j, run) -> {
            run.step("only", () -> j.app.services().apart(j::write));
            j.app.services().apart(j::write);
            if (run.getAttempt() == 1) {
                throw new IOException();
            }
        });
        completed.with("retryCount", 1).expectFailure("error");
        completed.expect("success");
        assertThat(completed.rows()).isEqualTo(3);
        assertThat(completed.stored("nacron_step", "COUNT(*)")).isEqualTo("1");
    }
}

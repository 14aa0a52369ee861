package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;

/** A handler that waits for a lock of its own transaction fails long before its timeout, and says why. */
@ExtendWith(Stack.HealthyPools.class)
class OwnLockTest {
    private static void update(Job job, String id) {
        job.app.jdbc().update("UPDATE work SET task = ? WHERE id = ?", job.task, id);
    }

    private static Job blocked(App app, EscapeTest.Way way) {
        Job job = app.job((j, run) -> {
            update(j, j.task);
            way.route.take(j, () -> update(j, j.task));
        });
        app.account.jdbc.update("INSERT INTO work VALUES (?, '')", job.task);
        return job.with("timeoutMs", 25_000);
    }

    private static String error(CompletableFuture<JsonNode> answer, String reason) {
        return Job.check(answer.join(), "failure/" + reason).path("error").asText();
    }

    /** Waits for a rival's row, beside a row of its own in that table, until the handler has been looked at. */
    private static void waitInnocently(App app, double seconds) throws Exception {
        Job job = app.job((j, run) -> {
            j.write();
            j.app.services().apart(() -> j.write(j.task));
        });
        CompletableFuture<JsonNode> answer;
        try (Connection rival = TimeoutTest.lockRow(job, job.task)) {
            answer = job.send();
            Job.eventually(() -> job.calls.get() == 1);
            Thread.sleep((long) (seconds * 1000));
            rival.rollback();
        }
        Job.check(answer.get(), "success");
    }

    @ParameterizedTest
    @EnumSource(Server.class)
    void serverThatTellsWhoWaitsForWhomIsBelieved(Server server) throws Exception {
        try (Account account = new Account(server)) {
            if (server != Server.POSTGRES) {
                String right = server == Server.MYSQL ? "SELECT ON performance_schema.*" : "PROCESS ON *.*";
                server.administer("GRANT " + right + " TO " + account.name);
            }
            HikariDataSource pool = account.hikari();
            pool.setMaximumPoolSize(3); // the ledger and the handler then have them all
            try (App app = new App(account, pool).start()) {
                Job job = blocked(app, EscapeTest.Way.REQUIRES_NEW);
                String error = job.expectFailure("error");
                boolean silent = server == Server.MYSQL
                        && !account.jdbc.queryForObject("SELECT @@performance_schema", Boolean.class);
                assertThat(error).contains("blocks itself: UPDATE work", "REQUIRES_NEW");
                assertThat(error.contains("inferred")).as(error).isEqualTo(silent);
                job.awaitEnd();
                assertThat(job.rows()).isZero();
                waitInnocently(app, 1.5);
            }
        }
    }

    /** These run side by side, since each takes five seconds. */
    @Test
    void plainAccountAndOtherThreadsTakeLonger() throws Exception {
        Job plain = blocked(Stack.MYSQL_PLUS.app(), EscapeTest.Way.REQUIRES_NEW);
        Job stream = blocked(Stack.POSTGRES_JPA.app(), EscapeTest.Way.PARALLEL_STREAM);
        JdbcTemplate jdbc = Stack.MARIADB_LAZY.app().account.jdbc;
        jdbc.execute("CREATE TABLE line (work VARCHAR(64), FOREIGN KEY (work) REFERENCES work (id))");
        Job child = Stack.MARIADB_LAZY.app().job((j, run) -> {
            j.write(j.task);
            j.app.services().apart(() -> j.app.jdbc().update("INSERT INTO line VALUES (?)", j.task));
        });
        CompletableFuture<JsonNode> plains = plain.send(),
                streams = stream.send(),
                childs = child.with("timeoutMs", 25_000).send();
        assertThat(error(plains, "error")).contains("blocks itself: UPDATE work", "inferred");
        assertThat(error(streams, "partial")).contains("blocks itself: UPDATE work");
        assertThat(error(childs, "error")).contains("blocks itself: INSERT line");
        child.awaitEnd();
        jdbc.execute("DROP TABLE line");
    }
}

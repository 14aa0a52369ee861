package io.github.nacron.e2e;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Paths;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Starts applications on the tables that the first release has written. */
class UpgradeTest {
    @ParameterizedTest
    @EnumSource(names = {"MYSQL", "POSTGRES"})
    void severalUpgradeAtOnceAndLetOthersUseTheTableMeanwhile(Server server) throws Exception {
        try (Account account = new Account(server);
                Connection backup = DriverManager.getConnection(account.url, account.name, account.password)) {
            restore(account);
            backup.setAutoCommit(false);
            backup.createStatement().execute("SELECT env FROM nacron_task");
            CompletableFuture<?>[] starts = Stream.generate(() -> CompletableFuture.runAsync(
                            () -> Starts.succeeds(Starts.on(account)), task -> new Thread(task).start()))
                    .limit(3)
                    .toArray(CompletableFuture[]::new);
            String waiting = server.pick(
                    "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'ALTER%'",
                    "SELECT COUNT(*) FROM pg_locks WHERE relation = 'nacron_task'::regclass AND NOT granted");
            while (account.jdbc.queryForObject(waiting, Integer.class) == 0) {
                assertThat(starts).noneMatch(CompletableFuture::isDone);
                Thread.sleep(10);
            }
            account.jdbc.setQueryTimeout(15);
            account.jdbc.execute("UPDATE nacron_task SET revision = revision + 1");
            assertThat(version(account)).isEqualTo(1);

            backup.rollback();
            CompletableFuture.allOf(starts).get(60, TimeUnit.SECONDS);
            assertThat(version(account)).isEqualTo(2);
        }
    }

    @Test
    void anAccountThatMayNotUpgradeIsToldWhatToRun() throws Exception {
        try (Account account = new Account(Server.MYSQL)) {
            restore(account);
            Server.MYSQL.administer("REVOKE ALTER, CREATE ON $.* FROM $".replace("$", account.name));
            Starts.refused(Starts.on(account), "schema version 1", "\"nacron schema mysql --from 1\"");
            assertThat(version(account)).isEqualTo(1);
        }
    }

    private static void restore(Account account) throws Exception {
        byte[] script =
                Files.readAllBytes(Paths.get("compat/v1/ledger." + account.server.pick("mysql", "postgres") + ".sql"));
        for (String statement : new String(script, UTF_8).split(";\n")) {
            account.jdbc.execute(statement);
        }
    }

    private static int version(Account account) {
        return account.jdbc.queryForObject("SELECT MAX(version) FROM nacron_schema", Integer.class);
    }
}

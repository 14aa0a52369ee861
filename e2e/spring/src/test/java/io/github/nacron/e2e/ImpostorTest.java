package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Servers and proxies that cannot be installed are imitated by changing the statements on their way to a real one. */
class ImpostorTest {
    interface Rewrite {
        String apply(String sql) throws SQLException;
    }

    private static HikariDataSource behind(Account account, Rewrite rewrite) {
        HikariDataSource pool = account.hikari();
        pool.setDataSource(new DriverManagerDataSource(account.url, account.name, account.password) {
            @Override
            public void setLoginTimeout(int seconds) {}

            @Override
            protected Connection getConnectionFromDriverManager(String url, Properties properties) throws SQLException {
                return (Connection)
                        rewriting(Connection.class, super.getConnectionFromDriverManager(url, properties), rewrite);
            }
        });
        return pool;
    }

    private static Object rewriting(Class<?> type, Object real, Rewrite rewrite) {
        return Proxy.newProxyInstance(
                ImpostorTest.class.getClassLoader(),
                new Class<?>[] {type},
                (Object proxy, Method method, Object[] args) -> {
                    if (args != null
                            && args[0] instanceof String
                            && method.getName().matches("prepareStatement|execute.*")) {
                        args[0] = rewrite.apply((String) args[0]);
                    }
                    try {
                        Object result = method.invoke(real, args);
                        return result instanceof Statement
                                ? rewriting(method.getReturnType(), result, rewrite)
                                : result;
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                });
    }

    private static void refused(Account account, String property, Rewrite rewrite) {
        try (HikariDataSource pool = behind(account, rewrite)) {
            Starts.refused(Starts.on(account).withBean(DataSource.class, () -> pool), "the ledger needs " + property);
        }
        assertThat(account.jdbc.queryForList("SELECT env FROM nacron_task")).isEmpty();
    }

    /** A replica that is far behind has none of the rows. */
    private static String fromReplica(String sql) {
        return sql.contains("FOR UPDATE") || !sql.startsWith("SELECT")
                ? sql
                : sql.replaceAll("(nacron_step|nacron_task) WHERE env", "$1 WHERE 1 = 0 AND env");
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL", "POSTGRES"})
    void aDatabaseThatOnlyPretendsIsRefusedByName(Server server) {
        try (Account account = new Account(server)) {
            refused(
                    account,
                    "SELECT ... FOR UPDATE SKIP LOCKED to lock rows",
                    sql -> sql.replace(" FOR UPDATE SKIP LOCKED", ""));
            refused(
                    account,
                    "named locks that other connections can see",
                    sql -> sql.replace("GET_LOCK", "CONCAT").replace("pg_advisory_xact_lock_shared", "ABS"));
            refused(account, "every read to reach the primary", ImpostorTest::fromReplica);
            if (server == Server.MYSQL) { // with one session for all, the lock's holder is whoever asks
                refused(
                        account,
                        "a session of its own for each connection",
                        sql -> sql.replaceAll("(IS_USED_LOCK\\(.*?\\)) = CONNECTION_ID\\(\\)", "$1 = $1"));
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL", "POSTGRES"})
    void stepsAndWitnessesAreNeverReadFromAReplica(Server server) {
        AtomicBoolean splits = new AtomicBoolean();
        try (App app = new App(
                        server.shared(),
                        behind(
                                server.shared(),
                                sql -> splits.get() && sql.contains("nacron_step") ? fromReplica(sql) : sql))
                .start()) {
            splits.set(true);
            AtomicInteger calls = new AtomicInteger();
            Job stepped = app.stepped((j, run) -> {
                        run.step("only", () -> calls.incrementAndGet());
                        assertThat(run.getAttempt()).isEqualTo(2);
                    })
                    .with("retryCount", 1);
            stepped.expectFailure("panic");
            stepped.expect("success");
            assertThat(calls).hasValue(1);

            Job crashed = app.job((j, run) -> {
                j.write();
                app.jdbc().execute("COMMIT");
                j.crash();
            });
            crashed.post("trigger");
            crashed.expectFailure("partial");
            assertThat(crashed.rows()).isEqualTo(1);
        }
    }

    @Test
    void evictionEndsWhenNamedLocksStopWorking() {
        AtomicBoolean broken = new AtomicBoolean();
        Account account = Server.MYSQL.shared();
        try (App app = new App(
                        account, behind(account, sql -> broken.get() ? sql.replace("IS_USED_LOCK", "absent") : sql))
                .start()) {
            broken.set(true);
            Job job = app.job((j, run) -> Thread.sleep(60_000)).with("timeoutMs", 100);
            job.send();
            Job.eventually(() -> "timeout".equals(job.recorded("reason")));
        }
    }

    @Test
    void aRefusedWriteSpendsNoRetryWhateverTheHandlerMakesOfIt() {
        Account account = Server.MYSQL.shared();
        Rewrite readOnly = sql -> {
            if (sql.equals("DO 'refused'")) {
                throw new SQLException("The MySQL server is running with the --read-only option", "HY000", 1290);
            }
            return sql;
        };
        try (App app = new App(account, behind(account, readOnly)).start()) {
            app.job((j, run) -> readOnly.apply("DO 'refused'")).expectFailure("error"); // as from another database
            for (boolean hides : new boolean[] {false, true}) {
                Job job = app.job((j, run) -> {
                    j.write();
                    try {
                        app.jdbc().execute(run.getAttempt() == 1 ? "DO 'refused'" : "DO 1");
                    } catch (DataAccessException e) {
                        if (hides) {
                            throw new IllegalStateException("it did not work");
                        }
                    }
                });
                assertThat(job.expectFailure("interrupted")).contains("read-only");
                job.expect("success");
                assertThat(job.rows()).isEqualTo(1);
            }
        }
    }
}

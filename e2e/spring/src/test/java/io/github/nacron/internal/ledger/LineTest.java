package io.github.nacron.internal.ledger;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import io.github.nacron.e2e.Server;
import io.github.nacron.internal.work.Threads;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class LineTest {
    @ParameterizedTest
    @EnumSource(Server.class)
    void exchangedConnectionGoesBackAsItCame(Server server) throws Exception {
        boolean postgres = server == Server.POSTGRES;
        Sql settings = new Sql(
                postgres
                        ? "SELECT concat_ws(' ', current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout'), current_setting('transaction_isolation'))"
                        : "SELECT CONCAT_WS(' ', @@innodb_lock_wait_timeout, @@wait_timeout, @@autocommit, @nacron_idle, @nacron_wait)");
        try (HikariDataSource pool = server.shared().hikari();
                Threads threads = new Threads(getClass().getClassLoader())) {
            pool.setMaximumPoolSize(2);
            pool.setAutoCommit(false);
            pool.setIsolateInternalQueries(true);
            pool.setTransactionIsolation("TRANSACTION_SERIALIZABLE");
            pool.setConnectionInitSql(postgres ? "SET lock_timeout = '77s'" : "SET wait_timeout = 777");
            Database db = new Database(pool, "test", threads);
            String pristine;
            try (Connection c = pool.getConnection()) {
                pristine = state(new Session(db, c), settings);
            }

            Line line = new Line(db, 0);
            Set<Session> held = new HashSet<>();
            Awaitility.await()
                    .pollInterval(Duration.ofMillis(5))
                    .ignoreExceptions()
                    .until(() -> {
                        held.add(line.session());
                        return held.size() == 3;
                    });
            Session last = line.session();
            last.send(db.dialect.beginWrite());
            assertThat(state(last, settings)).startsWith(postgres ? "1s 5s" : "1 5");
            line.close();

            try (Connection first = pool.getConnection();
                    Connection second = pool.getConnection()) {
                assertThat(state(new Session(db, first), settings)).isEqualTo(pristine);
                assertThat(state(new Session(db, second), settings)).isEqualTo(pristine);
            }
        }
    }

    /** Hikari undoes the limit of its own test from another thread, so a connection can be lent with that in force. */
    @Test
    void limitOfThePoolsTestDoesNotStay() throws Exception {
        try (HikariDataSource pool = Server.POSTGRES.shared().hikari()) {
            pool.setMaximumPoolSize(1);
            Connection raw;
            try (Connection c = pool.getConnection()) {
                Session s = new Session(null, c);
                raw = s.raw;
                raw.setNetworkTimeout(Runnable::run, 4321);
                s.hurry(1000);
                s.relax();
            }
            Awaitility.await().pollDelay(Duration.ZERO).until(() -> raw.getNetworkTimeout() == 0);
        }
    }

    private static String state(Session s, Sql settings) throws SQLException {
        String state = s.one(settings, Row::text) + " " + s.raw.getAutoCommit() + " " + s.raw.getNetworkTimeout() + " "
                + s.raw.getTransactionIsolation();
        s.send("ROLLBACK");
        return state;
    }
}

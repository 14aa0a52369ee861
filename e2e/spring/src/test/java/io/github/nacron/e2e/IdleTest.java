package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.alibaba.druid.pool.DruidDataSource;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A handler may send no SQL for as long as its timeout allows, as during a slow HTTP call. */
class IdleTest {
    @ParameterizedTest
    @CsvSource({
        "MYSQL,wait_timeout,2,2",
        "MARIADB,idle_transaction_timeout,1,1",
        "MARIADB,idle_write_transaction_timeout,1,1",
        "POSTGRES,idle_in_transaction_session_timeout,1000,1s"
    })
    void serversIdleLimitIsLiftedForTheTransactionAlone(Server server, String setting, int value, String shown)
            throws Exception {
        HikariDataSource pool = server.shared().hikari();
        pool.setConnectionInitSql("SET " + setting + " = " + value);
        try (App app = new App(server.shared(), pool).start()) {
            Job job = app.job((j, run) -> {
                j.write();
                Thread.sleep(server == Server.MYSQL ? 2500 : 1500);
                j.write();
            });
            job.expect("success");
            assertThat(job.rows()).isEqualTo(2);
            job.awaitEnd();
            List<Connection> all = new ArrayList<>();
            while (all.size() < App.POOL - 1) {
                all.add(pool.getConnection());
                try (Statement s = all.get(all.size() - 1).createStatement();
                        ResultSet row = s.executeQuery(server.pick("SELECT @@", "SHOW ") + setting)) {
                    row.next();
                    assertThat(row.getString(1)).isEqualTo(shown);
                }
            }
            for (Connection c : all) {
                c.close();
            }
        }
    }

    @Test
    void druidDoesNotTakeTheStartersConnectionsForAbandoned() {
        Account account = Server.MYSQL.shared();
        DruidDataSource druid = new DruidDataSource();
        druid.setUrl(account.url);
        druid.setUsername(account.name);
        druid.setPassword(account.password);
        druid.setRemoveAbandoned(true);
        try (App app = new App(account, druid).start()) {
            Job job = app.job((j, run) -> {
                j.write();
                druid.setRemoveAbandonedTimeoutMillis(0);
                druid.removeAbandoned();
                druid.setRemoveAbandonedTimeoutMillis(60_000);
                assertThat(druid.getActiveCount())
                        .as("the handler's and the ledger's")
                        .isGreaterThanOrEqualTo(2);
                j.write();
            });
            job.expect("success");
            assertThat(job.rows()).isEqualTo(2);
        }
    }

    @Test
    void otherPoolThatTakesTheConnectionBackIsNamed() {
        Account account = Server.MYSQL.shared();
        org.apache.tomcat.jdbc.pool.DataSource pool = new org.apache.tomcat.jdbc.pool.DataSource();
        pool.setDriverClassName("com.mysql.cj.jdbc.Driver");
        pool.setUrl(account.url);
        pool.setUsername(account.name);
        pool.setPassword(account.password);
        pool.setInitialSize(1);
        pool.setRemoveAbandoned(true);
        pool.setRemoveAbandonedTimeout(1);
        pool.setTimeBetweenEvictionRunsMillis(600_000);
        try (App app = new App(account, pool).start()) {
            Job job = app.job((j, run) -> {
                j.write();
                Thread.sleep(1100);
                pool.checkAbandoned();
                j.write();
            });
            assertThat(job.expectFailure("error")).contains("removeAbandonedTimeout");
            assertThat(job.rows()).isZero();
        }
    }
}

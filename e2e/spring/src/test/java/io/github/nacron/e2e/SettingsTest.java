package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.nacron.NacronAutoConfiguration;
import io.github.nacron.NacronProperties;
import io.github.nacron.NacronTask;
import io.github.nacron.NacronTimers;
import io.github.nacron.internal.spring.WithoutExecutor;
import java.util.Arrays;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;

/** Properties, data sources and ledgers with which an executor must not start. */
class SettingsTest {
    @ParameterizedTest
    @CsvSource({
        "nacron.env=,nacron.env must be",
        "nacron.secret=,nacron.secret is empty",
        "nacron.secret=${NO_SUCH_VARIABLE},placeholder",
        "nacron.other-secret=old-${NO_SUCH_VARIABLE},placeholder",
        "nacron.allow-unsigned=true,choose one",
        "nacron.max-concurrent=0,nacron.max-concurrent",
        "nacron.drain-timeout=-1,nacron.drain-timeout",
        "nacron.retention=0,nacron.retention",
        "nacron.enabled=true,no transaction manager with a DataSource"
    })
    void badProperty(String property, String words) {
        Starts.refused(Starts.bare().withPropertyValues(property), words);
    }

    @Test
    void noWebServerUnlessItIsDisabled() {
        ApplicationContextRunner runner =
                new ApplicationContextRunner().withConfiguration(AutoConfigurations.of(NacronAutoConfiguration.class));
        runner.withPropertyValues("nacron.env=test", "nacron.secret=s")
                .run(context -> assertThat(context).getFailure().hasMessageContaining("servlet web server"));
        runner.withPropertyValues("nacron.enabled=false")
                .withConfiguration(AutoConfigurations.of(WithoutExecutor.class))
                .run(context -> {
                    assertThat(context).doesNotHaveBean(NacronProperties.class);
                    assertThatThrownBy(() -> context.getBean(NacronTimers.class).unschedule("t", "k"))
                            .hasMessageContaining("nacron.enabled is false");
                });
    }

    @Test
    void unfitDataSource() {
        WebApplicationContextRunner runner = Starts.on(Server.POSTGRES.shared());
        Starts.refused(runner.withPropertyValues("spring.datasource.url=jdbc:h2:mem:"), "H2", "nacron.enabled=false");
        Starts.refused(runner.withPropertyValues("spring.datasource.hikari.maximum-pool-size=2"), "pool is too small");
        Starts.refused(runner.withPropertyValues("spring.datasource.username=nobody"), "cannot open the ledger");
    }

    @Test
    void severalDataSourcesNeedAChoice() {
        Account account = Server.POSTGRES.shared();
        WebApplicationContextRunner runner = Starts.bare().withBean(Handlers.class);
        for (String name : Arrays.asList("orders", "reports")) {
            DataSource source = new LossyDriver(account.url, account.name, account.password);
            runner = runner.withBean(name, DataSource.class, () -> source)
                    .withBean(
                            name + "Manager",
                            DataSourceTransactionManager.class,
                            () -> new DataSourceTransactionManager(source),
                            bean -> bean.setPrimary(name.equals("orders")));
        }
        Starts.refused(runner, "[orders, reports]", "nacron.transaction-manager");
        Starts.refused(runner.withPropertyValues("nacron.transaction-manager=typo"), "named typo", "ordersManager");
        Starts.refused(
                runner.withPropertyValues("nacron.transaction-manager=reportsManager"),
                "Handlers.annotated",
                "another transaction manager");
        runner = runner.withPropertyValues("nacron.transaction-manager=ordersManager");
        Starts.refused(runner.withBean(OnReports.class), "ordersManager and reportsManager");
        Starts.succeeds(runner);
    }

    static class OnReports {
        @NacronTask(value = "report", transactionManager = "reportsManager")
        public void report() {}
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL", "POSTGRES"})
    void unsafeLedger(Server server) {
        try (Account account = new Account(server)) {
            WebApplicationContextRunner runner = Starts.on(account);
            Starts.succeeds(runner);

            account.jdbc.execute("INSERT INTO nacron_schema VALUES (9, 8)");
            Starts.refused(runner, "schema version 9", "version 8 or later");
            account.jdbc.execute("DELETE FROM nacron_schema WHERE version = 9");

            if (server == Server.MYSQL) {
                account.jdbc.execute("ALTER TABLE nacron_step ENGINE = MyISAM");
                Starts.refused(runner, "nacron_step", "InnoDB");
                account.jdbc.execute("ALTER TABLE nacron_step ENGINE = InnoDB");
            }

            account.jdbc.execute(
                    "ALTER TABLE nacron_batch DROP " + server.pick("PRIMARY KEY", "CONSTRAINT nacron_batch_pkey"));
            Starts.refused(runner, "nacron_batch", "same batch ID twice", "PRIMARY KEY");

            server.administer(server.pick("REVOKE DELETE ON $.* FROM $", "REVOKE DELETE ON $.nacron_log FROM $")
                    .replace("$", account.name));
            Starts.refused(runner, "the account needs SELECT, INSERT, UPDATE and DELETE");
        }
    }

    @Test
    void missingTablesAndNoRightToCreateThem() {
        try (Account account = new Account(Server.MYSQL)) {
            Server.MYSQL.administer("REVOKE CREATE ON $.* FROM $".replace("$", account.name));
            Starts.refused(Starts.on(account), "have a DBA run sql/mysql.sql");
        }
    }
}

package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.alibaba.druid.pool.DruidDataSource;
import com.alibaba.druid.pool.DruidPooledConnection;
import com.baomidou.dynamic.datasource.DynamicRoutingDataSource;
import com.fasterxml.jackson.databind.JsonNode;
import com.zaxxer.hikari.HikariDataSource;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringBootVersion;
import org.springframework.boot.actuate.autoconfigure.jdbc.DataSourceHealthContributorAutoConfiguration;
import org.springframework.boot.actuate.autoconfigure.metrics.MetricsAutoConfiguration;
import org.springframework.boot.actuate.autoconfigure.metrics.export.simple.SimpleMetricsExportAutoConfiguration;
import org.springframework.boot.actuate.autoconfigure.metrics.jdbc.DataSourcePoolMetricsAutoConfiguration;
import org.springframework.boot.actuate.health.CompositeHealthContributor;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.jmx.JmxAutoConfiguration;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The starter stands in front of the application's data sources and executors, which must go on as they did. */
class HostTest {
    @Test
    void poolIsStillItsOwnTypeAndLendsItsOwnConnections() throws Exception {
        App app = Stack.MYSQL_DRUID.app();
        assertThat(app.bean(DruidDataSource.class).getMaxActive()).isEqualTo(App.POOL);
        try (Connection c = app.bean(DataSource.class).getConnection()) {
            assertThat(c).isInstanceOf(DruidPooledConnection.class);
        }
        app.job((j, run) -> app.bean(DruidDataSource.class).getConnection().close())
                .expect("success");
    }

    private static List<String> actuatorsView(WebApplicationContextRunner runner, Class<? extends DataSource> type) {
        List<String> view = new ArrayList<>();
        runner.withConfiguration(AutoConfigurations.of(
                        JmxAutoConfiguration.class,
                        MetricsAutoConfiguration.class,
                        SimpleMetricsExportAutoConfiguration.class,
                        DataSourcePoolMetricsAutoConfiguration.class,
                        DataSourceHealthContributorAutoConfiguration.class))
                .withPropertyValues("spring.jmx.enabled=true")
                .run(context -> {
                    context.getBean(type).getConnection().close();
                    view.add(health(context.getBean("dbHealthContributor")));
                    MeterRegistry meters = context.getBean(MeterRegistry.class);
                    meters.find("jdbc.connections.max").gauges().forEach(g -> view.add("max " + g.value()));
                    meters.getMeters().stream()
                            .map(meter -> meter.getId().getName())
                            .filter(name -> name.contains("connections"))
                            .sorted()
                            .forEach(view::add);
                });
        return view;
    }

    private static String health(Object contributor) {
        if (contributor instanceof HealthIndicator) {
            return ((HealthIndicator) contributor).health().toString();
        }
        return ((CompositeHealthContributor) contributor)
                .stream()
                        .map(part -> part.getName() + " " + health(part.getContributor()))
                        .sorted()
                        .collect(Collectors.joining());
    }

    /** Each is made by its own auto-configuration. */
    @ParameterizedTest
    @CsvSource({"hikari,hikaricp.connections.acquire", "druid,UP", "dynamic,UP", "routing,other UP"})
    void beanKeepsItsTypeAndActuatorSeesWhatItSeesWithoutTheStarter(String pool, String shown) throws Exception {
        Account account = Server.MYSQL.shared();
        WebApplicationContextRunner runner = Starts.on(account);
        Class<? extends DataSource> type = HikariDataSource.class;
        if (pool.equals("druid")) {
            String boot = SpringBootVersion.getVersion().startsWith("2") ? "boot" : "boot3";
            runner = runner.withConfiguration(AutoConfigurations.of(
                    Class.forName("com.alibaba.druid.spring." + boot + ".autoconfigure.DruidDataSourceAutoConfigure")));
            type = DruidDataSource.class;
        } else if (pool.equals("dynamic")) {
            runner = RoutingTest.dynamic();
            type = DynamicRoutingDataSource.class;
        } else if (pool.equals("routing")) {
            DataSource target = new LossyDriver(account.url, account.name, account.password);
            runner = runner.withBean(RoutingTest.Routing.class, () -> new RoutingTest.Routing(target, target));
            type = RoutingTest.Routing.class;
        }
        List<String> without = actuatorsView(runner.withPropertyValues("nacron.enabled=false"), type);
        assertThat(actuatorsView(runner, type)).isEqualTo(without).anyMatch(line -> line.contains(shown));
    }

    @Test
    void requestBesideAHandlerIsNeitherRefusedNorCountedAsItsWork() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        Job job = app.job((j, run) -> {
            j.pause();
            throw new IOException();
        });
        CompletableFuture<JsonNode> answer = job.sendUntilPaused();
        job.write();
        app.services().later(job::write).get();
        app.services().serializable(job::write);
        assertThat(app.bean(Plus.CrmWorks.class).insert(Plus.Work.of(job))).isOne();
        job.resume();
        Job.check(answer.get(), "failure/error");
        assertThat(job.rows()).isEqualTo(3);
    }

    @Test
    void threadThatAHandlerHasStartedIsTheApplicationsOnceThatHasReturned() throws Exception {
        App app = Stack.MYSQL_DRUID.app();
        ExecutorService applications = Executors.newSingleThreadExecutor();

        Job job = app.job((j, run) -> applications.submit(() -> {}).get());
        try {
            job.expect("success");
            job.awaitEnd();
            try (Connection c = applications
                    .submit(() -> app.bean(DataSource.class).getConnection())
                    .get()) {
                assertThat(c).isInstanceOf(DruidPooledConnection.class);
            }
        } finally {
            applications.shutdown();
        }
    }

    static class Pooled {
        static final AtomicInteger DECORATED = new AtomicInteger();

        @Bean
        ThreadPoolTaskExecutor taskExecutor() {
            ThreadPoolTaskExecutor executor = new ThreadPoolTaskExecutor();
            executor.setTaskDecorator(task -> {
                DECORATED.incrementAndGet();
                return task;
            });
            return executor;
        }
    }

    @Test
    void poolThatCodeHoldsItselfSharesTransactionsAndExecutorKeepsItsDecorator() throws Exception {
        Account account = Server.POSTGRES.shared();
        HikariDataSource pool = account.hikari();
        try (App app = new App(account, pool).with(Pooled.class).start()) {
            String id = Account.unique("row");
            catchThrowable(() -> app.services().joining(() -> {
                new JdbcTemplate(pool).update("INSERT INTO work VALUES (?, '')", id);
                throw new IllegalStateException();
            }));
            assertThat(account.jdbc.queryForList("SELECT id FROM work WHERE id = ?", id))
                    .isEmpty();
            app.services().later(() -> {}).get();
            app.job((j, run) -> app.services().later(() -> {}).get()).expect("success");
            assertThat(Pooled.DECORATED).hasValue(2);
        }
        assertThat(pool.isClosed()).isTrue();
    }

    static class Circular extends DelegatingDataSource {
        @Autowired
        Holder holder;
    }

    static class Holder {
        @Autowired
        DataSource source;
    }

    @Test
    void dataSourceInACircularReferenceIsOneBean() {
        Account account = Server.POSTGRES.shared();
        Circular source = new Circular();
        source.setTargetDataSource(new LossyDriver(account.url, account.name, account.password));
        Starts.on(account)
                .withAllowCircularReferences(true)
                .withBean(Circular.class, () -> source)
                .withBean(Holder.class)
                .run(context ->
                        assertThat(context.getBean(Holder.class).source).isSameAs(context.getBean(DataSource.class)));
    }

    static final class Closed extends DelegatingDataSource {
        Closed(DataSource target) {
            super(target);
        }
    }

    @Test
    void finalClassIsLeftAloneAndAnyRequiresNewThenCountsAsAnEscape() {
        Account account = Server.POSTGRES.shared();
        try (HikariDataSource pool = account.hikari();
                App app = new App(account, new Closed(pool)).start()) {
            assertThat(app.bean(DataSource.class)).isExactlyInstanceOf(Closed.class);
            Job job = app.job((j, run) -> {
                app.services().apart(j::write);
                throw new IOException();
            });
            assertThat(job.expectFailure("partial")).contains("REQUIRES_NEW");

            // Its commit cannot be seen either, so the seal follows the last callback.
            Job spoilt = app.job((j, run) -> {
                j.write();
                TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void beforeCompletion() {
                        catchThrowable(() -> app.jdbc().execute("SELECT 1 / " + (run.getAttempt() - 1)));
                    }
                });
            });
            assertThat(spoilt.with("retryCount", 1).expectFailure("error")).contains("ended under the handler");
            spoilt.expect("success");
            assertThat(spoilt.rows()).isOne();
        }
    }
}

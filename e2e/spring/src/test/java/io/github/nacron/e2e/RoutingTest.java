package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.baomidou.dynamic.datasource.annotation.DS;
import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import com.baomidou.dynamic.datasource.spring.boot.autoconfigure.DynamicDataSourceAutoConfiguration;
import com.zaxxer.hikari.HikariDataSource;
import io.github.nacron.NacronTask;
import io.seata.core.context.RootContext;
import io.seata.spring.annotation.GlobalTransactional;
import java.util.Collections;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.apache.ibatis.session.ExecutorType;
import org.apache.ibatis.session.SqlSessionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.mybatis.spring.SqlSessionTemplate;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Work that is meant for another database, or for another library's transaction, never lands in the handler's. */
@ExtendWith(Stack.HealthyPools.class)
class RoutingTest {
    private static final ThreadLocal<String> ROUTE = new ThreadLocal<>();

    private static Plus.Switches switches(Job job) {
        return job.app.bean(Plus.Switches.class);
    }

    private static int rowsIn(Account account, Job job) {
        return account.jdbc.queryForObject("SELECT COUNT(*) FROM work WHERE task = ?", Integer.class, job.task);
    }

    /** As Seata's interceptor does around a method, once its coordinator has given it an ID. */
    private static void global(Runnable work) {
        RootContext.bind("127.0.0.1:8091:1");
        try {
            work.run();
        } finally {
            RootContext.unbind();
        }
    }

    enum Switch {
        MAPPER("\"crm\"", j -> j.app.bean(Plus.CrmWorks.class).insert(Plus.Work.of(j))),
        READ("\"crm\"", j -> j.app.bean(Plus.CrmWorks.class).selectById("any")),
        SERVICE("\"crm\"", j -> switches(j).crm(j::write)),
        BATCH(
                "\"crm\"",
                j -> switches(j)
                        .crm(() -> new SqlSessionTemplate(j.app.bean(SqlSessionFactory.class), ExecutorType.BATCH)
                                .getMapper(Plus.Works.class)
                                .insert(Plus.Work.of(j)))),
        DS_TRANSACTIONAL("@DSTransactional", j -> switches(j).together(j::write)),
        SEATA("@GlobalTransactional", j -> global(j::write));

        final String cause;
        final Consumer<Job> work;

        Switch(String cause, Consumer<Job> work) {
            this.cause = cause;
            this.work = work;
        }
    }

    private static void expectRefusal(Job job, String cause) {
        assertThat(job.expectFailure("error")).contains(cause, "transactional = false");
        assertThat(job.recorded("outcome")).isEqualTo("failed");
        assertThat(job.rows()).isZero();
        assertThat(rowsIn(Plus.crm(), job)).isZero();
    }

    @ParameterizedTest
    @EnumSource(Switch.class)
    void switchFailsTheAttemptThoughTheHandlerCatchesIt(Switch how) throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        expectRefusal(
                app.job((j, run) -> {
                    j.write();
                    catchThrowable(() -> how.work.accept(j));
                }),
                how.cause);
        expectRefusal(
                app.stepped((j, run) -> catchThrowable(() -> run.step("only", () -> how.work.accept(j)))), how.cause);
    }

    @Test
    void stepThatBeginsElsewhereFailsWithTheCauseAndSpendsItsRetries() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        Job crm = app.stepped((j, run) -> switches(j).crm(() -> run.step("only", j::write)));
        crm.with("retryCount", 1).expectFailure("error");
        expectRefusal(crm, "\"crm\"");
        expectRefusal(
                app.stepped((j, run) -> switches(j).together(() -> run.step("only", j::write))), "@DSTransactional");
        expectRefusal(app.stepped((j, run) -> global(() -> run.step("only", j::write))), "@GlobalTransactional");
    }

    @Test
    void ledgersOwnNameAndBothWaysOutWork() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        Job apart = app.job((j, run) -> {
            switches(j).master(j::write);
            switches(j).crmApart(j::write);
        });
        Job outside = app.stepped((j, run) -> {
            switches(j).together(() -> switches(j).crm(j::write));
            switches(j).master(() -> run.step("only", j::write));
            global(() -> app.bean(Plus.CrmWorks.class).selectById("any"));
        });
        for (Job job : new Job[] {apart, outside}) {
            job.expect("success");
            assertThat(job.rows()).isOne();
            assertThat(rowsIn(Plus.crm(), job)).isOne();
        }
    }

    static class OnMethod {
        @DS("crm")
        @NacronTask("task")
        public void run() {}
    }

    @DS("crm")
    static class OnClass {
        @NacronTask("task")
        public void run() {}
    }

    static class Together {
        @DSTransactional
        @NacronTask("task")
        public void run() {}
    }

    static class Global {
        @GlobalTransactional
        @NacronTask("task")
        public void run() {}
    }

    @DS("crm")
    static class Allowed {
        @DS("master")
        @NacronTask("home")
        public void home() {}

        @GlobalTransactional
        @NacronTask(value = "free", transactional = false)
        public void free() {}
    }

    static WebApplicationContextRunner dynamic() {
        return Starts.on(Server.MYSQL.shared())
                .withConfiguration(AutoConfigurations.of(DynamicDataSourceAutoConfiguration.class))
                .withPropertyValues(Plus.properties());
    }

    @ParameterizedTest
    @CsvSource({
        "OnMethod,primary data source is crm",
        "OnClass,primary data source is crm",
        "Together,@DSTransactional",
        "Global,@GlobalTransactional"
    })
    void whatShowsOnTheHandlerIsRefusedAtTheStart(String name, String words) throws Exception {
        Class<?> bean = Class.forName(RoutingTest.class.getName() + "$" + name);
        Starts.refused(dynamic().withBean(bean), "(" + name + ".run)", words, "transactional = false");
    }

    @Test
    void handlerMayNameTheLedgersDatabaseOrHaveNoTransaction() {
        Starts.succeeds(dynamic().withBean(Allowed.class));
    }

    static class Routing extends AbstractRoutingDataSource {
        Routing(DataSource home, DataSource other) {
            setDefaultTargetDataSource(home);
            setTargetDataSources(Collections.singletonMap("other", other));
            afterPropertiesSet();
        }

        @Override
        protected Object determineCurrentLookupKey() {
            return ROUTE.get();
        }
    }

    private static void routed(String key, Runnable work) {
        ROUTE.set(key);
        try {
            work.run();
        } finally {
            ROUTE.remove();
        }
    }

    @Test
    void springsRoutingDataSourceIsHeldToTheSame() {
        Account home = Server.MYSQL.shared();
        try (HikariDataSource homePool = home.hikari();
                HikariDataSource otherPool = Plus.crm().hikari();
                App app = new App(home, new LazyConnectionDataSourceProxy(new Routing(homePool, otherPool)))
                        .with(Stack.WithJpa.class)
                        .start()) {
            expectRefusal(app.job((j, run) -> catchThrowable(() -> routed("other", j::write))), "\"other\"");
            expectRefusal(app.stepped((j, run) -> routed("other", () -> run.step("only", j::write))), "\"other\"");
            expectRefusal(
                    app.job((j, run) -> routed("other", () -> {
                        Entry entry = new Entry();
                        entry.id = entry.task = j.task;
                        app.bean(Jpa.class).entities.persist(entry);
                    })),
                    "\"other\"");

            Job job = app.job((j, run) -> {
                routed("a key that falls back to the default", j::write);
                routed("other", () -> app.services().apart(j::write));
            });
            job.expect("success");
            assertThat(job.rows()).isOne();
            assertThat(rowsIn(Plus.crm(), job)).isOne();
        }
    }

    static final class Closed extends Routing {
        Closed(DataSource source) {
            super(source, source);
        }
    }

    @Test
    void routerWhoseSwitchesCannotBeSeenIsRefusedAtTheStart() {
        Account account = Server.POSTGRES.shared();
        Starts.refused(
                Starts.on(account)
                        .withBean(
                                DataSource.class,
                                () -> new Closed(new LossyDriver(account.url, account.name, account.password))),
                "routes",
                "not final");
    }
}

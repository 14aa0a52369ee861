package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.alibaba.druid.pool.DruidDataSource;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.sql.DataSource;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Mapper;
import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.session.SqlSessionFactory;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.mybatis.spring.SqlSessionFactoryBean;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.domain.EntityScan;
import org.springframework.boot.autoconfigure.orm.jpa.HibernateJpaAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;

/** The applications that the tests share. After each test, the pools that it used must be as they were. */
enum Stack {
    MYSQL_JPA(Server.MYSQL),
    POSTGRES_JPA(Server.POSTGRES),
    /** With the stat and wall filters. */
    MYSQL_DRUID(Server.MYSQL),
    /** What most users have: see {@link Plus}. */
    MYSQL_PLUS(Server.MYSQL),
    /** Hikari without autocommit and with settings of its own, behind a LazyConnectionDataSourceProxy. */
    POSTGRES_LAZY(Server.POSTGRES),
    MARIADB_LAZY(Server.MARIADB);

    final Server server;
    private App app;
    private DataSource pool;
    private String pristine;
    private boolean used;

    Stack(Server server) {
        this.server = server;
    }

    @ImportAutoConfiguration(HibernateJpaAutoConfiguration.class)
    @EntityScan(basePackageClasses = Entry.class)
    @Import(Jpa.class)
    static class WithJpa {}

    @Mapper
    interface Rows {
        @Select("SELECT task FROM work WHERE id = #{id}")
        String task(String id);

        @Select("SELECT id FROM work WHERE task = #{task} ORDER BY id")
        List<String> ids(String task);

        @Insert("INSERT INTO work (id, task) VALUES (#{id}, #{task})")
        void insert(@Param("id") String id, @Param("task") String task);
    }

    static class WithMyBatis {
        @Bean
        SqlSessionFactory sessions(DataSource source) throws Exception {
            SqlSessionFactoryBean factory = new SqlSessionFactoryBean();
            factory.setDataSource(source);
            factory.getObject().getConfiguration().addMapper(Rows.class);
            return factory.getObject();
        }
    }

    App app() throws SQLException {
        if (app == null && this == MYSQL_PLUS) {
            app = Cleanup.atExit(Plus.start());
            pool = Plus.primaryPool(app);
            try (Connection c = pool.getConnection()) {
                pristine = state(c);
            }
        } else if (app == null) {
            Account account = server.shared();
            pool = this == MYSQL_DRUID ? druid(account) : hikari(account);
            try (Connection c = pool.getConnection()) {
                pristine = state(c);
            }
            App made = new App(account, name().endsWith("LAZY") ? new LazyConnectionDataSourceProxy(pool) : pool);
            if (name().endsWith("JPA")) {
                made.with(WithJpa.class);
            }
            if (this == POSTGRES_LAZY) {
                made.with(TracesTest.WithTracing.class);
            }
            app = Cleanup.atExit(made.with(WithMyBatis.class).start());
        }
        used = true;
        return app;
    }

    private DataSource hikari(Account account) {
        HikariDataSource hikari = Cleanup.atExit(account.hikari());
        if (name().endsWith("LAZY")) {
            hikari.setAutoCommit(false);
            hikari.setIsolateInternalQueries(true);
            hikari.setConnectionInitSql(server.pick("SET wait_timeout = 777", "SET lock_timeout = '77s'"));
        }
        return hikari;
    }

    private static DataSource druid(Account account) throws SQLException {
        DruidDataSource druid = Cleanup.atExit(new DruidDataSource());
        druid.setUrl(account.url);
        druid.setUsername(account.name);
        druid.setPassword(account.password);
        druid.setFilters("stat,wall");
        druid.setMaxActive(App.POOL);
        druid.setTestWhileIdle(false);
        return druid;
    }

    /** Those that the pool has lent. */
    int lent() {
        return pool instanceof DruidDataSource
                ? ((DruidDataSource) pool).getActiveCount()
                : ((HikariDataSource) pool).getHikariPoolMXBean().getActiveConnections();
    }

    /** All that the ledger changes on a connection, as the driver and the server have it. */
    private String state(Connection pooled) throws SQLException {
        Connection raw = pooled.unwrap(Connection.class);
        List<Object> state = new ArrayList<>(
                Arrays.asList(raw.getAutoCommit(), raw.getNetworkTimeout(), raw.getTransactionIsolation()));
        try (Statement s = raw.createStatement();
                ResultSet row = s.executeQuery(
                        server.pick(
                                "SELECT RELEASE_ALL_LOCKS(), @@wait_timeout, @@innodb_lock_wait_timeout, @@autocommit, @nacron_idle, @nacron_lock",
                                "SELECT (SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()), current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout')"))) {
            row.next();
            for (int column = 1; column <= row.getMetaData().getColumnCount(); column++) {
                state.add(row.getString(column));
            }
        }
        if (!raw.getAutoCommit()) {
            raw.rollback();
        }
        return state.toString();
    }

    /** Borrows all but the writer's connection at once, so that it sees each. */
    private void checkPool() throws SQLException {
        Job.eventually(() -> lent() == 1);
        List<Connection> all = new ArrayList<>();
        try {
            while (all.size() < App.POOL - 1) {
                all.add(pool.getConnection());
                assertThat(state(all.get(all.size() - 1)))
                        .as("a connection of %s", this)
                        .isEqualTo(pristine);
            }
        } finally {
            for (Connection c : all) {
                c.close();
            }
        }
    }

    static final class HealthyPools implements AfterEachCallback {
        @Override
        public void afterEach(ExtensionContext test) throws SQLException {
            for (Stack stack : values()) {
                if (stack.used) {
                    stack.used = false;
                    stack.checkPool();
                }
            }
        }
    }
}

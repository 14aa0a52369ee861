package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.alibaba.druid.pool.DruidDataSource;
import com.baomidou.dynamic.datasource.DynamicRoutingDataSource;
import com.baomidou.dynamic.datasource.ds.ItemDataSource;
import com.zaxxer.hikari.HikariDataSource;
import io.github.nacron.internal.spring.Lifecycle;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.jdbc.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.jdbc.datasource.AbstractDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** The pool's size is found behind routers and proxies. */
class PoolSizeTest {
    private final Account account = Server.MYSQL.shared();

    /** It has not connected yet, and so does not know its default size of 10. */
    private HikariDataSource lazyHikari() {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(account.url);
        pool.setUsername(account.name);
        pool.setPassword(account.password);
        pool.setMinimumIdle(1);
        return pool;
    }

    /** A wrapper that does not tell what it wraps. */
    private static DataSource opaque(DataSource pool) {
        return new AbstractDataSource() {
            @Override
            public Connection getConnection() throws SQLException {
                return pool.getConnection();
            }

            @Override
            public Connection getConnection(String user, String password) throws SQLException {
                return pool.getConnection(user, password);
            }
        };
    }

    /** As dynamic-datasource builds it, with p6spy's or Seata's wrapper between. */
    private static DataSource dynamic(String name, DataSource pool) {
        DynamicRoutingDataSource router = new DynamicRoutingDataSource(Collections.emptyList());
        router.addDataSource(name, new ItemDataSource(name, pool, opaque(pool), false, false, null));
        return router;
    }

    private void expect(int handlers, DataSource source, String... properties) {
        Starts.bare()
                .withBean("dataSource", DataSource.class, () -> source)
                .withConfiguration(AutoConfigurations.of(DataSourceTransactionManagerAutoConfiguration.class))
                .withPropertyValues(properties)
                .run(context -> assertThat(
                                context.getBean(Lifecycle.class).activity().capacity())
                        .isEqualTo(handlers));
    }

    @Test
    void behindDynamicDatasource() {
        try (HikariDataSource hikari = lazyHikari()) {
            expect(5, dynamic("master", hikari));
        }
        try (HikariDataSource hikari = lazyHikari()) {
            expect(8, dynamic("master_1", hikari), "nacron.max-concurrent=50");
        }
        try (DruidDataSource druid = new DruidDataSource()) {
            druid.setUrl(account.url);
            druid.setUsername(account.name);
            druid.setPassword(account.password);
            druid.setTestWhileIdle(false);
            druid.setMaxActive(40);
            expect(20, dynamic("master", druid));
        }
    }

    @Test
    void behindARouterWithNoDefaultTarget() {
        try (HikariDataSource hikari = lazyHikari()) {
            AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    return "master";
                }
            };
            router.setTargetDataSources(Collections.singletonMap("master", hikari));
            router.afterPropertiesSet();
            expect(5, new LazyConnectionDataSourceProxy(router));
        }
    }

    @Test
    void anExplicitSettingWinsWhereItCannotBeRead() {
        try (HikariDataSource hikari = lazyHikari()) {
            expect(4, opaque(hikari));
            expect(20, opaque(hikari), "nacron.max-concurrent=20");
        }
    }
}

package io.github.nacron.internal.spring;

import io.github.nacron.internal.ledger.Budget;
import java.lang.reflect.Method;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import javax.sql.DataSource;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.jdbc.datasource.AbstractDriverBasedDataSource;
import org.springframework.util.ReflectionUtils;

/**
 * Finds how many connections a data source may open, which JDBC has no way to ask. It goes by the names of methods,
 * since every pool and wrapper is optional, and looks again each time, since a pool can be resized or exchanged.
 */
final class PoolSize implements Budget.Pool {
    /** Hikari's is negative until the pool has connected. */
    private static final String HIKARI_SIZE = "getMaximumPoolSize";
    /** Then Druid's and Tomcat's, DBCP's, and c3p0's and Oracle's. */
    private static final List<String> SIZES =
            Arrays.asList(HIKARI_SIZE, "getMaxActive", "getMaxTotal", "getMaxPoolSize");
    /** Hikari's, Druid's, Tomcat's and DBCP's, c3p0's, and Oracle's. */
    private static final List<String> IDLE = Arrays.asList(
            "getIdleConnections",
            "getPoolingCount",
            "getNumIdle",
            "getNumIdleConnections",
            "getAvailableConnectionsCount");
    /**
     * What Spring's router and dynamic-datasource's give a thread that has no key; the pool under dynamic-datasource's
     * p6spy and Seata; and the target of Spring's and Seata's proxies.
     */
    private static final List<String> TARGETS = Arrays.asList(
            "determineTargetDataSource",
            "getResolvedDefaultDataSource",
            "determineDataSource",
            "getRealDataSource",
            "getTargetDataSource");

    private static final int MAX_WRAPPERS = 20;

    private final DataSource source;

    PoolSize(DataSource source) {
        this.source = source;
    }

    @Override
    public int size() {
        Object pool = pool();
        Integer size = first(pool, SIZES, Integer.class);
        if (size == null) {
            return pool instanceof AbstractDriverBasedDataSource ? UNLIMITED : UNKNOWN;
        }
        return size > 0 ? size : call(pool, HIKARI_SIZE) == null ? UNLIMITED : UNKNOWN;
    }

    @Override
    public int idle() {
        Object pool = pool(), hikari = call(pool, "getHikariPoolMXBean");
        Integer idle = first(hikari == null ? pool : hikari, IDLE, Integer.class);
        return idle == null ? 0 : idle;
    }

    @Override
    public boolean evict() {
        Object hikari = call(pool(), "getHikariPoolMXBean");
        if (hikari != null) {
            call(hikari, "softEvictConnections");
        }
        return hikari != null;
    }

    /** The first that has a size, or else the innermost. */
    private Object pool() {
        Object outer = source;
        for (int n = 0; n < MAX_WRAPPERS && first(outer, SIZES, Integer.class) == null; n++) {
            Object inner = inside(outer);
            if (inner == null || inner == outer) {
                break;
            }
            outer = inner;
        }
        return outer;
    }

    private static Object inside(Object wrapper) {
        Object inner = AopProxyUtils.getSingletonTarget(wrapper);
        inner = inner == null ? first(wrapper, TARGETS, DataSource.class) : inner;
        try {
            return inner == null && wrapper instanceof DataSource
                    ? ((DataSource) wrapper).unwrap(DataSource.class)
                    : inner;
        } catch (SQLException | RuntimeException wrapsNothing) {
            return null;
        }
    }

    private static <T> T first(Object target, List<String> methods, Class<T> type) {
        return methods.stream()
                .map(name -> call(target, name))
                .filter(type::isInstance)
                .map(type::cast)
                .findFirst()
                .orElse(null);
    }

    /** Null if there is no such method, or it fails, as a router does that needs a key. */
    private static Object call(Object target, String name) {
        Method method = ReflectionUtils.findMethod(target.getClass(), name);
        if (method == null) {
            return null;
        }
        try {
            ReflectionUtils.makeAccessible(method);
            return method.invoke(target);
        } catch (ReflectiveOperationException | RuntimeException e) {
            return null;
        }
    }
}

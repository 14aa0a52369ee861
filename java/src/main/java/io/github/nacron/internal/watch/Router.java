package io.github.nacron.internal.watch;

import io.github.nacron.internal.protocol.Text;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Objects;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** A data source that picks a database by the current thread. It is made on a thread that has picked none. */
abstract class Router {
    /** Returns null for a data source that does not route. */
    static Router of(Object source) {
        if (source instanceof AbstractRoutingDataSource) {
            return new Springs(source);
        }
        for (Class<?> type = source.getClass(); type != null; type = type.getSuperclass()) {
            if (type.getName().equals(Dynamic.PACKAGE + "DynamicRoutingDataSource")) {
                return new Dynamic(source, type);
            }
        }
        return null;
    }

    /** The data source that has the ledger. */
    abstract Object home();

    /** The current thread's key, quoted, if that leads elsewhere. Otherwise null. */
    abstract String away();

    /** For the value of a {@code @DS}. */
    boolean isElsewhere(String name) {
        return false;
    }

    private static final class Springs extends Router {
        private static final Method KEY = method("determineCurrentLookupKey"),
                TARGET = method("determineTargetDataSource");
        private final Object source, homeKey, home;

        Springs(Object source) {
            this.source = source;
            homeKey = ReflectionUtils.invokeMethod(KEY, source);
            home = ReflectionUtils.invokeMethod(TARGET, source);
        }

        private static Method method(String name) {
            Method method = ReflectionUtils.findMethod(AbstractRoutingDataSource.class, name);
            ReflectionUtils.makeAccessible(method);
            return method;
        }

        @Override
        Object home() {
            return home;
        }

        /** A router that has replaced its pools since the start still has the ledger under the same key. */
        @Override
        String away() {
            Object key = ReflectionUtils.invokeMethod(KEY, source);
            return Objects.equals(key, homeKey) || ReflectionUtils.invokeMethod(TARGET, source) == home
                    ? null
                    : Text.quote(String.valueOf(key));
        }
    }

    /** Baomidou's dynamic-datasource. */
    private static final class Dynamic extends Router {
        static final String PACKAGE = "com.baomidou.dynamic.datasource.";

        private final Object source;
        private final Method key, named;
        private final String primary;
        private final Map<?, ?> groups;

        Dynamic(Object source, Class<?> type) {
            this.source = source;
            Class<?> keys = ClassUtils.resolveClassName(
                    PACKAGE + "toolkit.DynamicDataSourceContextHolder", type.getClassLoader());
            key = ClassUtils.getMethod(keys, "peek");
            named = ClassUtils.getMethod(type, "getDataSource", String.class);
            DirectFieldAccessor fields = new DirectFieldAccessor(source);
            primary = (String) fields.getPropertyValue("primary");
            groups = (Map<?, ?>) fields.getPropertyValue("groupDataSources");
        }

        @Override
        Object home() {
            return ReflectionUtils.invokeMethod(named, source, primary);
        }

        @Override
        String away() {
            String name = (String) ReflectionUtils.invokeMethod(key, null);
            return isElsewhere(name) ? Text.quote(name) : null;
        }

        /** Asking for a group would move its load balancer on. An unknown name is the primary's, unless it is strict. */
        @Override
        boolean isElsewhere(String name) {
            if (name == null || name.isEmpty() || name.equals(primary)) {
                return false;
            }
            if (groups.containsKey(primary)) {
                return !name.startsWith(primary + "_");
            }
            try {
                return groups.containsKey(name) || ReflectionUtils.invokeMethod(named, source, name) != home();
            } catch (RuntimeException unknown) {
                return true;
            }
        }
    }
}

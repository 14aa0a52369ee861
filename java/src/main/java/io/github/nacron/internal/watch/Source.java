package io.github.nacron.internal.watch;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.scope.ScopedObject;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** The ledger's data source, with the routers and the pool behind it, and the libraries that can lead a thread away from it. */
public final class Source {
    /** For a refusal of work that is meant for another database. */
    private static final String WAYS_OUT =
            "Either set transactional = false in @NacronTask and use that database outside any step, or give that work a transaction of its own with REQUIRES_NEW";

    private static final int MAX_LAYERS = 20;

    public final DataSource dataSource;

    private final List<Router> routers = new ArrayList<>();
    private final List<Supplier<String>> foreignTransactions = new ArrayList<>();
    private boolean watched;
    private Object pool;

    public Source(DataSource dataSource, ClassLoader loader) {
        this.dataSource = dataSource;
        // The ledger is where a router sends a thread that has set no key.
        CompletableFuture.runAsync(this::explore, task -> new Thread(task, "nacron-start").start())
                .join();
        for (String seata : new String[] {"io.seata", "org.apache.seata"}) {
            foreign(
                    seata + ".core.context.RootContext",
                    loader,
                    "Seata's @GlobalTransactional is in force inside the transaction of the handler or of a step. Seata could undo work that the ledger has recorded as done. Either remove it, or set transactional = false in @NacronTask and use it outside any step");
        }
        foreign(
                "com.baomidou.dynamic.datasource.tx.TransactionContext",
                loader,
                "@DSTransactional is in force inside the transaction of the handler or of a step, where it can neither commit nor roll back. Either use @Transactional in its place, or set transactional = false in @NacronTask and use it outside any step");
    }

    private void explore() {
        Object layer = dataSource;
        for (int depth = 0; layer != null && depth < MAX_LAYERS; depth++) {
            watched |= layer instanceof DataSources.Watched;
            pool = layer;
            layer = behind(layer);
        }
    }

    private Object behind(Object layer) {
        if (layer instanceof ScopedObject) {
            return ((ScopedObject) layer).getTargetObject();
        }
        if (AopProxyUtils.getSingletonTarget(layer) != null) {
            return AopProxyUtils.getSingletonTarget(layer);
        }
        Router router = Router.of(layer);
        if (router != null) {
            routers.add(router);
            return router.home();
        }
        return property(layer, "targetDataSource", "realDataSource", "delegate");
    }

    private static Object property(Object bean, String... names) {
        BeanWrapper properties = new BeanWrapperImpl(bean);
        for (String name : names) {
            if (properties.isReadableProperty(name)) {
                return properties.getPropertyValue(name);
            }
        }
        return null;
    }

    /** Both libraries keep the ID of the thread's transaction behind a static getXID. */
    private void foreign(String context, ClassLoader loader, String refusal) {
        try {
            Method xid = ClassUtils.forName(context, loader).getMethod("getXID");
            xid.invoke(null);
            foreignTransactions.add(() -> ReflectionUtils.invokeMethod(xid, null) == null ? null : refusal);
        } catch (ReflectiveOperationException | LinkageError absent) {
            // The application does not use it.
        }
    }

    /** Reports whether its connections pass through {@link DataSources}. */
    public boolean isWatched() {
        return watched;
    }

    public boolean routes() {
        return !routers.isEmpty();
    }

    /** Reports whether dynamic-datasource takes this name for another database than the ledger's. */
    public boolean isElsewhere(String name) {
        return routers.stream().anyMatch(router -> router.isElsewhere(name));
    }

    /** Why the current thread must not use a transaction on the ledger's database, or null if it may. */
    String whyNot(boolean writes) {
        for (Router router : routers) {
            String away = router.away();
            if (away != null) {
                return "the handler has switched to the data source " + away
                        + ", but its transaction, or its step's, is in the ledger's database and cannot follow. "
                        + WAYS_OUT;
            }
        }
        for (Supplier<String> foreign : foreignTransactions) {
            String refusal = writes ? foreign.get() : null;
            if (refusal != null) {
                return refusal;
            }
        }
        return null;
    }

    /** Why a timer would not commit with the work that the current thread means to do, or null. */
    public String whyNoTimers() {
        for (Router router : routers) {
            if (router.away() != null) {
                return "this thread has switched to the data source " + router.away();
            }
        }
        return foreignTransactions.stream().anyMatch(foreign -> foreign.get() != null)
                ? "a @GlobalTransactional or @DSTransactional is in force, which could undo the work and leave the timer"
                : null;
    }

    /** Reports whether the pool takes back a connection that has been lent for that long. */
    public boolean removesAbandoned(long millis) {
        Object seconds = property(pool, "removeAbandonedTimeout");
        return seconds instanceof Integer
                && millis >= 1000L * (Integer) seconds
                && (Boolean.TRUE.equals(property(pool, "removeAbandoned", "removeAbandonedOnBorrow"))
                        || Boolean.TRUE.equals(property(pool, "removeAbandonedOnMaintenance")));
    }
}

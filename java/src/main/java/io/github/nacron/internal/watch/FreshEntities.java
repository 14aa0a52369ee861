package io.github.nacron.internal.watch;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Stands in for the entity manager of a handler's transaction, and refreshes an entity that is read a second time. The
 * persistence context would answer with its first state. It goes by names, which javax and jakarta share.
 */
final class FreshEntities implements InvocationHandler {
    private static final String HOLDER = "org.springframework.orm.jpa.EntityManagerHolder";
    /** A refresh would give an entity the newest version, and a write that was worked out before it would then pass. */
    private static final ClassValue<Boolean> REFRESHED = new ClassValue<Boolean>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            boolean entity = false;
            for (Class<?> c = type; c != null; c = c.getSuperclass()) {
                entity |= has(c, "Entity");
            }
            for (Class<?> c = type; entity && c != null; c = c.getSuperclass()) {
                entity = Stream.<AnnotatedElement>concat(
                                Stream.of(c.getDeclaredFields()), Stream.of(c.getDeclaredMethods()))
                        .noneMatch(member -> has(member, "Version"));
            }
            return entity;
        }
    };

    private final Watch watch;
    private final Object entities;
    private final Set<Object> read = Collections.newSetFromMap(new IdentityHashMap<>());

    private FreshEntities(Watch watch, Object entities) {
        this.watch = watch;
        this.entities = entities;
    }

    /** The holder belongs to the transaction that has just begun, so nothing else sees the change. */
    static void install(Watch watch) {
        for (Object holder : TransactionSynchronizationManager.getResourceMap().values()) {
            if (holder.getClass().getName().equals(HOLDER)) {
                DirectFieldAccessor fields = new DirectFieldAccessor(holder);
                Object entities = fields.getPropertyValue("entityManager");
                fields.setPropertyValue("entityManager", proxy(entities, new FreshEntities(watch, entities)));
            }
        }
    }

    private static Object proxy(Object target, InvocationHandler handler) {
        ClassLoader loader = target.getClass().getClassLoader();
        return Proxy.newProxyInstance(loader, ClassUtils.getAllInterfacesForClass(target.getClass(), loader), handler);
    }

    private static boolean has(AnnotatedElement element, String annotation) {
        return Arrays.stream(element.getAnnotations())
                .anyMatch(a -> a.annotationType().getName().endsWith(".persistence." + annotation));
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
        String name = method.getName();
        switch (name) {
            case "persist":
            case "merge":
            case "remove":
                watch.check(true); // its SQL is sent later, when the code that meant it for elsewhere has returned
                break;
            case "find":
                watch.check(false);
                break;
            case "clear":
                read.clear();
                break;
            case "detach":
                read.remove(args[0]);
                break;
            default:
        }
        long before = watch.statements;
        Object result = WatchedConnection.call(proxy, entities, method, args);
        if (name.equals("find")) {
            freshen(Collections.singletonList(result), watch.statements == before);
        } else if (name.startsWith("create")
                && name.endsWith("Query")
                && method.getReturnType().isInterface()) {
            return proxy(result, (query, called, arguments) -> ask(query, result, called, arguments));
        }
        return result;
    }

    private Object ask(Object proxy, Object query, Method method, Object[] args) throws Throwable {
        Object result = WatchedConnection.call(proxy, query, method, args);
        if (method.getName().equals("getResultList")) {
            freshen((List<?>) result, false);
        } else if (method.getName().startsWith("getSingleResult")) {
            freshen(Collections.singletonList(result), false);
        }
        return result == query && !method.getName().equals("unwrap") ? proxy : result;
    }

    /** The flush keeps what the handler has changed. */
    private void freshen(List<?> results, boolean cached) {
        Set<Object> stale = Collections.newSetFromMap(new IdentityHashMap<>());
        for (Object result : results) {
            if (result != null && REFRESHED.get(result.getClass()) && (cached || read.contains(result))) {
                stale.add(result);
            }
        }
        results.stream().filter(r -> r != null && REFRESHED.get(r.getClass())).forEach(read::add);
        if (!stale.isEmpty()) {
            call("flush");
        }
        for (Object entity : stale) {
            if ((Boolean) call("contains", entity)) {
                call("refresh", entity);
            }
        }
    }

    private Object call(String name, Object... entity) {
        Class<?>[] types = entity.length == 0 ? new Class<?>[0] : new Class<?>[] {Object.class};
        return ReflectionUtils.invokeMethod(ClassUtils.getMethod(entities.getClass(), name, types), entities, entity);
    }
}

package io.github.nacron.internal.watch;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.RawTargetAccess;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.scope.ScopedObject;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.BeanClassLoaderAware;
import org.springframework.beans.factory.config.SmartInstantiationAwareBeanPostProcessor;
import org.springframework.core.InfrastructureProxy;
import org.springframework.core.PriorityOrdered;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Puts a proxy in front of each data source bean, which hands a crew {@link WatchedConnection}s. The proxy is a subclass,
 * so the bean can still be injected by its own type. A bean that cannot be subclassed safely is left as it is.
 */
public final class DataSources
        implements BeanClassLoaderAware, SmartInstantiationAwareBeanPostProcessor, PriorityOrdered {
    private static final Logger LOG = LoggerFactory.getLogger(DataSources.class);

    /** As an infrastructure proxy it shares its transactions with code that holds the bean itself. */
    public interface Watched extends InfrastructureProxy, RawTargetAccess {
        /** Declared again, or Spring would answer with the proxy in place of its target. */
        @Override
        Object getWrappedObject();
    }

    /** The beans that a circular reference has been given a proxy of. Spring goes on with that one. */
    private final Map<String, Object> early = new ConcurrentHashMap<>();

    private ClassLoader loader;

    /** The starter's own may not see the application's classes, as under Boot's devtools. */
    @Override
    public void setBeanClassLoader(ClassLoader classLoader) {
        loader = classLoader;
    }

    /** Other post-processors, such as Shiro's, depend on data sources, which are then made before those of lower rank. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    @Override
    public Object getEarlyBeanReference(Object bean, String name) {
        if (bean instanceof DataSource) {
            early.put(name, bean);
        }
        return watched(bean, name);
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        return early.remove(name) == bean ? bean : watched(bean, name);
    }

    private Object watched(Object bean, String name) {
        if (!(bean instanceof DataSource) || bean instanceof InfrastructureProxy || bean instanceof ScopedObject) {
            return bean;
        }
        try {
            return proxy(bean);
        } catch (RuntimeException | LinkageError e) {
            LOG.warn("Nacron cannot see what handlers write through the data source {}: {}", name, e.getMessage());
            return bean;
        }
    }

    private Object proxy(Object bean) {
        Class<?> type = ClassUtils.getUserClass(bean);
        if (!Proxy.isProxyClass(type) && (Modifier.isFinal(type.getModifiers()) || hasWhatAProxyLacks(type))) {
            throw new IllegalArgumentException(
                    type.getName() + " is final, or has a public field or a public final method");
        }
        ProxyFactory factory = new ProxyFactory(bean);
        factory.setProxyTargetClass(true);
        factory.addInterface(Watched.class);
        advise(factory, method -> InfrastructureProxy.class.isAssignableFrom(method.getDeclaringClass()), call -> bean);
        // Not Druid's own form of the method, whose callers need its own class of connection.
        advise(
                factory,
                method -> method.getName().equals("getConnection") && method.getReturnType() == Connection.class,
                call -> WatchedConnection.of((Connection) call.proceed()));
        return factory.getProxy(loader);
    }

    /** These would be read from the proxy's own fields, which are empty. */
    private static boolean hasWhatAProxyLacks(Class<?> type) {
        return Arrays.stream(type.getFields()).anyMatch(field -> !Modifier.isStatic(field.getModifiers()))
                || Arrays.stream(type.getMethods())
                        .anyMatch(
                                method -> (method.getModifiers() & (Modifier.FINAL | Modifier.STATIC)) == Modifier.FINAL
                                        && !ReflectionUtils.isObjectMethod(method));
    }

    private static void advise(ProxyFactory factory, Predicate<Method> methods, MethodInterceptor advice) {
        StaticMethodMatcherPointcut pointcut = new StaticMethodMatcherPointcut() {
            @Override
            public boolean matches(Method method, Class<?> type) {
                return methods.test(method);
            }
        };
        factory.addAdvisor(new DefaultPointcutAdvisor(pointcut, advice));
    }
}

package io.github.nacron.internal.spring;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.nacron.NacronTask;
import io.github.nacron.internal.executor.Handler;
import io.github.nacron.internal.watch.Source;
import io.github.nacron.internal.watch.WatchedManager;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.slf4j.LoggerFactory;
import org.springframework.aop.framework.autoproxy.AutoProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.annotation.MergedAnnotations.SearchStrategy;
import org.springframework.scheduling.annotation.Async;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.interceptor.TransactionAttribute;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** A bean's method that has {@link NacronTask}. What would break the promise unseen is refused at the start. */
final class HandlerMethod {
    final NacronTask task;

    private final ConfigurableListableBeanFactory beans;
    private final String beanName;
    private final Class<?> type;
    private final Method method;

    private HandlerMethod(
            ConfigurableListableBeanFactory beans, String beanName, Class<?> type, Method method, NacronTask task) {
        this.beans = beans;
        this.beanName = beanName;
        this.type = type;
        this.method = method;
        this.task = task;
    }

    static List<HandlerMethod> findAll(ConfigurableListableBeanFactory beans) {
        Map<String, HandlerMethod> found = new TreeMap<>();
        for (String name : beans.getBeanNamesForType(Object.class)) {
            Class<?> type =
                    ScopedProxyUtils.isScopedTarget(name) ? null : AutoProxyUtils.determineTargetClass(beans, name);
            if (type == null
                    || type.getName().startsWith("org.springframework.")
                    || !AnnotationUtils.isCandidateClass(type, NacronTask.class)) {
                continue;
            }
            annotated(type).forEach((method, task) -> {
                HandlerMethod handler = new HandlerMethod(beans, name, ClassUtils.getUserClass(type), method, task);
                HandlerMethod other = found.put(task.value(), handler);
                if (other != null) {
                    throw handler.wrong("has the same name as " + other.where());
                }
            });
        }
        return new ArrayList<>(found.values());
    }

    private static Map<Method, NacronTask> annotated(Class<?> type) {
        try {
            return MethodIntrospector.selectMethods(type, (MethodIntrospector.MetadataLookup<NacronTask>)
                    m -> AnnotatedElementUtils.findMergedAnnotation(m, NacronTask.class));
        } catch (IllegalStateException | NoClassDefFoundError e) {
            return Collections.emptyMap(); // a library's class that names types which are not there
        }
    }

    Handler bind(Managers managers, ObjectMapper json) {
        if (task.value().isEmpty()) {
            throw wrong("needs a name: the one that tasks give as executorMethod");
        }
        if (method.getReturnType() != void.class) {
            throw wrong("must return void: throw to fail the attempt, and call Run.setResult to leave a result");
        }
        if (AnnotatedElementUtils.hasAnnotation(method, Async.class)
                || AnnotatedElementUtils.hasAnnotation(type, Async.class)) {
            throw wrong("is @Async, so its run would succeed before its work is done: remove that");
        }
        Object bean = beans.getBean(beanName);
        if (AopUtils.isCglibProxy(bean) && (method.getModifiers() & (Modifier.FINAL | Modifier.PRIVATE)) != 0) {
            throw wrong("is private or final, and its bean is a proxy: make it public and not final");
        }
        Method callable;
        try {
            callable = AopUtils.selectInvocableMethod(method, bean.getClass());
        } catch (IllegalStateException e) {
            throw wrong("is in no interface of its bean, which is a JDK proxy: declare it in one");
        }
        ReflectionUtils.makeAccessible(callable);
        Arguments arguments = new Arguments(method, type, json);
        if (!arguments.fit()) {
            throw wrong(
                    "may take a Run, and one other parameter for the task's params; or a List<Run>, and a List for their params");
        }
        PlatformTransactionManager manager = managers.of(this);
        refuseOtherTransactions(managers.source);

        return new Handler(
                task.value(),
                task.transactional(),
                arguments.grouped,
                new WatchedManager(manager, managers.source, task, isolation(managers, manager)),
                (runs, triggers) -> {
                    try {
                        callable.invoke(beans.getBean(beanName), arguments.of(runs, triggers));
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                },
                LoggerFactory.getLogger(type));
    }

    /** A {@code @Transactional} on the handler must join the executor's transaction, which takes its isolation level. */
    private int isolation(Managers managers, PlatformTransactionManager manager) {
        TransactionAttribute own =
                new AnnotationTransactionAttributeSource(false).getTransactionAttribute(method, type);
        int level = own == null || own.getIsolationLevel() == TransactionDefinition.ISOLATION_DEFAULT
                ? task.isolation().value()
                : own.getIsolationLevel();
        if (own == null || !task.transactional()) {
            return level;
        }
        int propagation = own.getPropagationBehavior();
        if (propagation == TransactionDefinition.PROPAGATION_REQUIRES_NEW
                || propagation == TransactionDefinition.PROPAGATION_NOT_SUPPORTED
                || propagation == TransactionDefinition.PROPAGATION_NEVER) {
            throw wrong(
                    "has a @Transactional whose propagation leaves the executor's transaction, so its work could commit twice: remove that, or set transactional = false");
        }
        if (managers.forTransactional(own.getQualifier()) != manager) {
            throw wrong(
                    "has a @Transactional for another transaction manager than its own, so its work could commit twice: name the same one in both");
        }
        return level;
    }

    /** The same on a bean that the handler calls is refused when it is called. */
    private void refuseOtherTransactions(Source source) {
        if (!task.transactional()) {
            return;
        }
        MergedAnnotation<?> ds = annotation("com.baomidou.dynamic.datasource.annotation.DS");
        String name = ds.isPresent() ? ds.getString("value") : "";
        if (!name.startsWith("#") && source.isElsewhere(name)) {
            throw wrong("has @DS(\"" + name
                    + "\"), but its transaction is in the ledger's database, which is the primary one. Either set transactional = false, or move the handler to a service whose primary data source is "
                    + name);
        }
        if (annotation("com.baomidou.dynamic.datasource.annotation.DSTransactional")
                .isPresent()) {
            throw wrong(
                    "has @DSTransactional, which can neither commit nor roll back inside the handler's transaction. Either remove it, or set transactional = false");
        }
        if (annotation("io.seata.spring.annotation.GlobalTransactional").isPresent()
                || annotation("org.apache.seata.spring.annotation.GlobalTransactional")
                        .isPresent()) {
            throw wrong(
                    "has Seata's @GlobalTransactional, which would commit or undo its work apart from the run's outcome. Either remove it, or set transactional = false");
        }
    }

    /** The method's, or else its class's. The annotation's library need not be there. */
    private MergedAnnotation<?> annotation(String name) {
        MergedAnnotation<?> own =
                MergedAnnotations.from(method, SearchStrategy.TYPE_HIERARCHY).get(name);
        return own.isPresent()
                ? own
                : MergedAnnotations.from(type, SearchStrategy.TYPE_HIERARCHY).get(name);
    }

    String where() {
        return type.getSimpleName() + "." + method.getName();
    }

    Misconfigured wrong(String what) {
        return new Misconfigured("the handler \"" + task.value() + "\" (" + where() + ") " + what);
    }

    @Override
    public String toString() {
        return task.value();
    }
}

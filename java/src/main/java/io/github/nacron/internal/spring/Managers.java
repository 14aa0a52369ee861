package io.github.nacron.internal.spring;

import io.github.nacron.internal.ledger.Ledger;
import io.github.nacron.internal.watch.Source;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletionException;
import java.util.stream.Collectors;
import javax.sql.DataSource;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.beans.BeansException;
import org.springframework.beans.factory.annotation.BeanFactoryAnnotationUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.InfrastructureProxy;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionManager;
import org.springframework.transaction.annotation.TransactionManagementConfigurer;
import org.springframework.util.StringUtils;

/** Chooses each handler's transaction manager, and so the data source that the ledger lives in. */
final class Managers {
    final DataSource dataSource;
    final Source source;

    private final ConfigurableListableBeanFactory beans;
    private final String configured;
    private final Map<String, PlatformTransactionManager> chosen = new TreeMap<>();

    Managers(ConfigurableListableBeanFactory beans, String configured, List<HandlerMethod> handlers) {
        this.beans = beans;
        this.configured = configured;
        handlers.forEach(this::of);
        if (chosen.isEmpty()) {
            named(byDefault("the ledger"));
        }
        String first = chosen.keySet().iterator().next();
        dataSource = dataSourceOf(chosen.get(first));
        chosen.forEach(
                (name, manager) -> Misconfigured.unless(
                        isOfLedger(manager),
                        "the transaction managers " + first + " and " + name
                                + " have different data sources, and a service has one ledger, which must be in the database of every handler's transaction. Move those of one database to another service, or give them transactional = false"));
        try {
            source = new Source(dataSource, beans.getBeanClassLoader());
        } catch (CompletionException e) {
            throw new Misconfigured("cannot open the ledger: " + e.getCause().getMessage(), e.getCause());
        }
        Misconfigured.unless(
                source.isWatched() || !source.routes(),
                "the data source of the transaction manager " + first
                        + " routes, and Nacron cannot see its statements, so a handler's switch would write to the wrong database. Make it a bean whose class is not final and has no public field or public final method, and have that bean injected into the manager");
    }

    PlatformTransactionManager of(HandlerMethod handler) {
        String own = handler.task.transactionManager();
        return named(own.isEmpty() ? byDefault("the handler \"" + handler + "\" (" + handler.where() + ")") : own);
    }

    /** With several data sources not even a primary one is taken: a handler's writes to another would escape unseen. */
    private String byDefault(String user) {
        if (StringUtils.hasText(configured)) {
            return configured;
        }
        List<String> sources = names(DataSource.class);
        List<String> managers = names(PlatformTransactionManager.class);
        managers.removeIf(name -> dataSourceOf(beans.getBean(name)) == null);
        Misconfigured.unless(
                !managers.isEmpty(),
                "the ledger lives in the application's database, and there is no transaction manager with a DataSource: add spring-boot-starter-jdbc, and set spring.datasource.url");
        if (managers.size() > 1 && sources.size() <= 1) {
            Object primary = forTransactional(null);
            if (managers.stream().anyMatch(name -> beans.getBean(name) == primary)) {
                managers.removeIf(name -> beans.getBean(name) != primary);
            }
        }
        Misconfigured.unless(
                sources.size() <= 1 && managers.size() == 1,
                "the application has the data sources " + sources + " and the transaction managers " + managers
                        + ", so it is unclear which is for " + user
                        + ". Name its transaction manager in nacron.transaction-manager, or in @NacronTask(transactionManager = ...)");
        return managers.get(0);
    }

    private List<String> names(Class<?> type) {
        return Arrays.stream(beans.getBeanNamesForType(type))
                .filter(name -> !ScopedProxyUtils.isScopedTarget(name))
                .collect(Collectors.toList());
    }

    private PlatformTransactionManager named(String name) {
        Object bean = beans.containsBean(name) ? beans.getBean(name) : null;
        Misconfigured.unless(
                bean instanceof PlatformTransactionManager,
                "there is no transaction manager named " + name + "; the application has "
                        + names(PlatformTransactionManager.class));
        Misconfigured.unless(
                dataSourceOf(bean) != null,
                "the transaction manager " + name + " has no DataSource: use one for JDBC or JPA");
        chosen.put(name, (PlatformTransactionManager) bean);
        return (PlatformTransactionManager) bean;
    }

    /** The managers for JDBC, JPA and Hibernate all have this property, and share no interface for it. */
    private static DataSource dataSourceOf(Object manager) {
        BeanWrapper properties = new BeanWrapperImpl(manager);
        Object source = properties.isReadableProperty("dataSource") ? properties.getPropertyValue("dataSource") : null;
        return source instanceof DataSource ? (DataSource) source : null;
    }

    boolean isOfLedger(Object manager) {
        return bare(dataSourceOf(manager)) == bare(dataSource);
    }

    private static Object bare(DataSource source) {
        return source instanceof InfrastructureProxy ? ((InfrastructureProxy) source).getWrappedObject() : source;
    }

    /** The manager that Spring takes for a {@code @Transactional} with this qualifier, or null if it finds none. */
    Object forTransactional(String qualifier) {
        try {
            if (StringUtils.hasText(qualifier)) {
                return BeanFactoryAnnotationUtils.qualifiedBeanOfType(beans, TransactionManager.class, qualifier);
            }
            TransactionManagementConfigurer configurer =
                    beans.getBeanProvider(TransactionManagementConfigurer.class).getIfUnique();
            return configurer == null
                    ? beans.getBean(TransactionManager.class)
                    : configurer.annotationDrivenTransactionManager();
        } catch (BeansException e) {
            return null;
        }
    }

    void prove(Ledger ledger) {
        chosen.forEach((name, manager) -> {
            try {
                ledger.prove(manager);
            } catch (RuntimeException e) {
                throw new Misconfigured(
                        "the transaction manager " + name + " cannot commit a run's outcome: " + e.getMessage(), e);
            }
        });
    }
}

package io.github.nacron.internal.watch;

import org.apache.ibatis.cache.CacheKey;
import org.apache.ibatis.executor.Executor;
import org.apache.ibatis.mapping.BoundSql;
import org.apache.ibatis.mapping.MappedStatement;
import org.apache.ibatis.plugin.Interceptor;
import org.apache.ibatis.plugin.Intercepts;
import org.apache.ibatis.plugin.Invocation;
import org.apache.ibatis.plugin.Plugin;
import org.apache.ibatis.plugin.Signature;
import org.apache.ibatis.session.Configuration;
import org.apache.ibatis.session.ResultHandler;
import org.apache.ibatis.session.RowBounds;
import org.apache.ibatis.session.SqlSessionFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;

/**
 * Has a repeated MyBatis query reach the database. A transaction keeps one session, whose cache would answer with what
 * it read first, for as long as the handler runs. Only the sessions of a handler's transaction get the plugin.
 */
public final class FreshQueries implements BeanPostProcessor, PriorityOrdered {
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof SqlSessionFactory) {
            Configuration configuration = ((SqlSessionFactory) bean).getConfiguration();
            if (configuration != null
                    && configuration.getInterceptors().stream().noneMatch(Forgetting.class::isInstance)) {
                configuration.addInterceptor(new Forgetting());
            }
        }
        return bean;
    }

    /** The paging plugins turn the first form of the query into the second. */
    @Intercepts({
        @Signature(
                type = Executor.class,
                method = "query",
                args = {MappedStatement.class, Object.class, RowBounds.class, ResultHandler.class}),
        @Signature(
                type = Executor.class,
                method = "query",
                args = {
                    MappedStatement.class,
                    Object.class,
                    RowBounds.class,
                    ResultHandler.class,
                    CacheKey.class,
                    BoundSql.class
                })
    })
    private static final class Forgetting implements Interceptor {
        @Override
        public Object plugin(Object target) {
            return target instanceof Executor && Watch.owned() != null ? Plugin.wrap(target, this) : target;
        }

        @Override
        public Object intercept(Invocation query) throws Throwable {
            ((Executor) query.getTarget()).clearLocalCache();
            return query.proceed();
        }
    }
}

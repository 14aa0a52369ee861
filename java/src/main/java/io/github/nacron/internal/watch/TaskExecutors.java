package io.github.nacron.internal.watch;

import io.github.nacron.internal.work.Crew;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.core.task.TaskDecorator;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;

/** Keeps a handler's tasks, such as its {@code @Async} calls, in its crew when Spring's executors run them. */
public final class TaskExecutors implements BeanPostProcessor, PriorityOrdered {
    private static final String DECORATOR = "taskDecorator";

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    /** An executor has one decorator, and no getter for the one that the application may have set. */
    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof ThreadPoolTaskExecutor || bean instanceof SimpleAsyncTaskExecutor) {
            DirectFieldAccessor fields = new DirectFieldAccessor(bean);
            if (fields.getPropertyType(DECORATOR) == TaskDecorator.class) {
                TaskDecorator own = (TaskDecorator) fields.getPropertyValue(DECORATOR);
                TaskDecorator both = task -> Crew.carry(own == null ? task : own.decorate(task));
                fields.setPropertyValue(DECORATOR, both);
            }
        }
        return bean;
    }
}

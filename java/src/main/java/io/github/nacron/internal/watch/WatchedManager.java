package io.github.nacron.internal.watch;

import io.github.nacron.NacronTask;
import io.github.nacron.internal.work.Failure;
import java.util.Arrays;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Begins one handler's transactions, or its steps', at its isolation level and under a {@link Watch}. */
public final class WatchedManager implements PlatformTransactionManager {
    private final PlatformTransactionManager manager;
    private final Source source;
    private final int isolation;
    private final boolean steps;
    private final Set<String> repeatable;

    public WatchedManager(PlatformTransactionManager manager, Source source, NacronTask task, int isolation) {
        this.manager = manager;
        this.source = source;
        this.isolation = isolation;
        steps = !task.transactional();
        repeatable = Arrays.stream(task.repeatableWrites())
                .map(name -> name.toLowerCase(Locale.ROOT))
                .collect(Collectors.toSet());
    }

    @Override
    public TransactionStatus getTransaction(TransactionDefinition asked) {
        DefaultTransactionDefinition definition = new DefaultTransactionDefinition(asked);
        definition.setIsolationLevel(isolation);
        Watch watch = new Watch(source, isolation, repeatable);
        TransactionStatus status = null;
        try {
            watch.check(true);
            status = manager.getTransaction(definition);
            Object holder = TransactionSynchronizationManager.getResource(source.dataSource);
            if (holder instanceof ConnectionHolder) { // a lazy proxy connects now
                DataSourceUtils.getTargetConnection(((ConnectionHolder) holder).getConnection());
            }
            watch.beginning = false;
            FreshEntities.install(watch);
            return status;
        } catch (Throwable e) {
            TransactionStatus begun = status;
            if (begun != null) {
                Failure.in(() -> manager.rollback(begun));
            }
            watch.end(true);
            throw e;
        }
    }

    @Override
    public void commit(TransactionStatus status) {
        Watch watch = Watch.owned();
        Failure refusal = Failure.in(watch::checkEnd);
        if (refusal != null) {
            rollback(status);
            throw refusal;
        }
        try {
            manager.commit(status);
        } finally {
            watch.end(steps);
        }
    }

    @Override
    public void rollback(TransactionStatus status) {
        Watch watch = Watch.owned();
        try {
            manager.rollback(status);
        } finally {
            watch.end(steps);
        }
    }
}

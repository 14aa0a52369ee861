package io.github.nacron.internal.watch;

import io.github.nacron.NacronTask;
import io.github.nacron.internal.work.Failure;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Begins one handler's transactions, or its steps', at its isolation level and under a {@link Watch}. */
public final class WatchedManager implements PlatformTransactionManager {
    /**
     * Asks for the isolation level to be set in the transaction. JDBC sets it for the session, which behind a pooler
     * is another one by then, and goes on to other clients.
     */
    public static final class LeavingNoTrace extends DefaultTransactionDefinition {
        private static final long serialVersionUID = 1L;
    }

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
        boolean inside = asked instanceof LeavingNoTrace && isolation != TransactionDefinition.ISOLATION_DEFAULT;
        if (!inside) {
            definition.setIsolationLevel(isolation);
        }
        Watch watch = new Watch(source, isolation, repeatable);
        TransactionStatus status = null;
        try {
            watch.check(true);
            status = manager.getTransaction(definition);
            Object holder = TransactionSynchronizationManager.getResource(source.dataSource);
            if (holder instanceof ConnectionHolder) { // a lazy proxy connects now
                Connection connection =
                        DataSourceUtils.getTargetConnection(((ConnectionHolder) holder).getConnection());
                if (inside) {
                    setIsolation(connection);
                }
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

    private void setIsolation(Connection connection) {
        String level = Arrays.stream(Isolation.values())
                .filter(i -> i.value() == isolation)
                .map(i -> i.name().replace('_', ' '))
                .collect(Collectors.joining());
        try (Statement statement = connection.unwrap(Connection.class).createStatement()) {
            statement.execute("SET TRANSACTION ISOLATION LEVEL " + level);
        } catch (SQLException e) {
            throw new CannotCreateTransactionException("could not set the isolation level", e);
        }
        TransactionSynchronizationManager.setCurrentTransactionIsolationLevel(isolation);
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

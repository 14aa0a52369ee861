package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.watch.Command;
import io.github.nacron.internal.watch.Watch;
import io.github.nacron.internal.work.Failure;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Ends an attempt whose handler waits, on another connection, for a lock of its own transaction. The server sees no
 * deadlock there, since the transaction itself waits for nothing.
 *
 * <p>MySQL and MariaDB tell only a privileged account who waits for whom. For another account, a statement counts once
 * it has taken some seconds on a table that the transaction has locked rows of, while the server has a row lock wait.
 */
final class OwnLocks {
    private static final Logger LOG = LoggerFactory.getLogger(OwnLocks.class);
    private static final long LOOK_MS = 1000;
    /** How many looks in a row it takes where one is no proof. */
    private static final int LOOKS = 5;

    private static final int MAX_TABLES = 200;
    private static final String ADVICE =
            " Have that code join the transaction, or set transactional = false in @NacronTask and call it outside any step";

    private final Attempt attempt;
    private final Watch watch;
    private final Database db;
    private final Set<String> locked = ConcurrentHashMap.newKeySet();
    private final String lock;
    private volatile boolean released;

    OwnLocks(Attempt attempt, Watch watch, String lock) {
        this.attempt = attempt;
        this.watch = watch;
        db = attempt.ledger.db;
        this.lock = lock;
    }

    void taking(Command command) {
        if (command.locks && locked.size() < MAX_TABLES) {
            locked.addAll(command.tables);
        }
    }

    void released() {
        released = true;
    }

    /** Returns what to call when the statement has ended. */
    Runnable watch(Connection other, List<Command> commands) {
        // On PostgreSQL a plain query can wait too, as for a table that has been truncated.
        if (released || commands.stream().noneMatch(c -> c.locks || db.dialect == Dialect.POSTGRES)) {
            return () -> {};
        }
        Wait wait;
        try { // once the statement is under way, a driver may make these calls wait for it
            Connection raw = DataSourceUtils.getTargetConnection(other).unwrap(Connection.class);
            raw = raw.unwrap(Connection.class); // a pool may lend another wrapper, such as p6spy's
            wait = new Wait(serverId(raw), raw.getMetaData().getURL(), commands);
        } catch (SQLException | RuntimeException e) {
            LOG.debug("Cannot watch a handler's statement for a wait", e);
            return () -> {};
        }
        wait.lookLater();
        return wait::end;
    }

    private final class Wait {
        private final List<Command> commands;
        /** The owner does nothing else until the statement ends. For another thread, only its state can tell. */
        private final boolean awaited = watch.isOwner();

        private final Long waiter;
        private final String waiterUrl;
        private volatile boolean ended;
        private volatile Future<?> next;
        private int looks;

        Wait(Long waiter, String waiterUrl, List<Command> commands) {
            this.waiter = waiter;
            this.waiterUrl = waiterUrl;
            this.commands = commands;
        }

        void lookLater() {
            next = db.threads.after(LOOK_MS, this::look);
        }

        void end() {
            ended = true;
            next.cancel(false);
        }

        private void look() {
            if (ended || released) {
                return;
            }
            try {
                String blocked = awaited || isWaiting(watch.owner) ? ask() : null;
                looks = blocked == null ? 0 : looks + 1;
                if (!ended && (looks == LOOKS || (awaited && "".equals(blocked)))) {
                    attempt.stop(new Failure(
                            Reason.ERROR,
                            "the handler blocks itself: " + commands.get(0)
                                    + " on another connection, as in a REQUIRES_NEW method or a parallel stream, waits for a lock that the handler's own transaction holds."
                                    + blocked + ADVICE));
                    return;
                }
            } catch (SQLException e) {
                LOG.debug("Could not find what a handler's statement waits for", e);
            }
            lookLater();
        }

        /** On the writer's connection, because handlers that block themselves may have all the others. */
        private String ask() throws SQLException {
            AtomicReference<String> answer = new AtomicReference<>();
            attempt.ledger.writer.call(s -> Failure.in(() -> answer.set(blocked(s))) == null);
            return answer.get();
        }

        /** Returns null if it does not wait for the transaction, and otherwise any doubt about that. */
        private String blocked(Session s) throws SQLException {
            for (String query : waiter == null ? new String[0] : s.db.dialect.waitsFor(waiter, lock)) {
                try {
                    Boolean waits = s.one(new Sql(query), Row::flag);
                    if (waits != null) {
                        return waits ? "" : null;
                    }
                } catch (SQLException e) {
                    LOG.trace("The server does not tell who waits for whom", e);
                }
            }
            return s.db.dialect == Dialect.MYSQL && s.raw.getMetaData().getURL().equals(waiterUrl) && seemsBlocked(s)
                    ? " That is inferred from the tables, since performance_schema is off or closed to the account, which on MariaDB needs PROCESS."
                    : null;
        }

        /** A write also locks the rows that its foreign keys point to. */
        private boolean seemsBlocked(Session s) throws SQLException {
            List<String> needed = new ArrayList<>();
            commands.stream().filter(c -> c.locks).forEach(c -> needed.addAll(c.tables));
            if (needed.isEmpty() || locked.isEmpty()) {
                return false;
            }
            if (Collections.disjoint(needed, locked)) {
                needed.addAll(s.list(
                        new Sql("SELECT LOWER(referenced_table_name) FROM information_schema.referential_constraints"
                                        + " WHERE constraint_schema = DATABASE() AND LOWER(table_name) IN ")
                                .add(Sql.list(needed)),
                        Row::text));
            }
            return !Collections.disjoint(needed, locked)
                    && s.one(new Sql("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'"), row -> {
                        row.text();
                        return !row.text().equals("0");
                    });
        }
    }

    /** A sleep ends by itself, and a handler that sleeps is waiting for no other thread. */
    private static boolean isWaiting(Thread thread) {
        StackTraceElement[] stack = thread.getStackTrace();
        return thread.getState() == Thread.State.WAITING
                || (thread.getState() == Thread.State.TIMED_WAITING
                        && stack.length > 0
                        && !stack[0].getMethodName().startsWith("sleep"));
    }

    /** What the server calls the connection, from its driver, which costs no round trip. */
    private static Long serverId(Connection raw) {
        for (String getter : new String[] {"getBackendPID", "getId", "getThreadId", "getServerThreadId"}) {
            Method method = ClassUtils.getMethodIfAvailable(raw.getClass(), getter);
            Object id = method == null ? null : ReflectionUtils.invokeMethod(method, raw);
            if (id instanceof Number) {
                return ((Number) id).longValue();
            }
        }
        return null;
    }
}

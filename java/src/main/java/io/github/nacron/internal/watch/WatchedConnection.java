package io.github.nacron.internal.watch;

import io.github.nacron.internal.work.Crew;
import io.github.nacron.internal.work.Failure;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.springframework.jdbc.datasource.ConnectionProxy;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** A connection that a crew has taken. It tells the watch of each statement and commit before that is sent. */
final class WatchedConnection implements InvocationHandler {
    /** Data sources may be stacked, and only the outermost connection reports. */
    private static final ThreadLocal<Boolean> REPORTED = new ThreadLocal<>();

    private final Connection target;
    /** The watch whose transaction it carries, or null if it is another connection. */
    private final Watch own;
    /** The watch whose owner has taken it, or null. */
    private final Watch taker;

    // The first write that its next commit would let escape, and the watch that this counts for.
    private String pending;
    private Watch pendingFor;

    /** What its next commit must come straight after, or null. */
    private Runnable last;

    private WatchedConnection(Connection target, Watch taker) {
        this.target = target;
        this.taker = taker;
        own = taker != null && taker.beginning ? taker : null;
    }

    /** The application's own threads get the connection as it is. */
    static Connection of(Connection taken) {
        Watch watch = Watch.owned();
        if (taken == null
                || (watch == null && Crew.current() == null)
                || (Proxy.isProxyClass(taken.getClass())
                        && Proxy.getInvocationHandler(taken) instanceof WatchedConnection)) {
            return taken;
        }
        return proxy(ConnectionProxy.class, new WatchedConnection(taken, watch));
    }

    static Runnable announce(Connection connection, String sql) throws SQLException {
        WatchedConnection watched = behind(connection);
        return watched == null ? () -> {} : watched.sending(Command.parse(sql));
    }

    static boolean beforeCommit(Connection connection, Runnable work) {
        WatchedConnection watched = behind(connection);
        if (watched != null) {
            watched.last = work;
        }
        return watched != null;
    }

    private static WatchedConnection behind(Connection connection) {
        for (Connection c = connection; c instanceof ConnectionProxy; c = ((ConnectionProxy) c).getTargetConnection()) {
            if (Proxy.isProxyClass(c.getClass()) && Proxy.getInvocationHandler(c) instanceof WatchedConnection) {
                return (WatchedConnection) Proxy.getInvocationHandler(c);
            }
        }
        return null;
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        return type.cast(
                Proxy.newProxyInstance(WatchedConnection.class.getClassLoader(), new Class<?>[] {type}, handler));
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
        switch (method.getName()) {
            case "getTargetConnection":
                return target;
            case "createStatement":
            case "prepareStatement":
            case "prepareCall":
                Statement statement = (Statement) call(proxy, target, method, args);
                return proxy(method.getReturnType(), new WatchedStatement(proxy, statement, parse(args)));
            case "commit":
                if (last != null) {
                    last.run();
                }
                committing();
                break;
            case "setAutoCommit":
                if ((Boolean) args[0]) {
                    committing();
                }
                break;
            case "rollback":
            case "close":
                if (args == null) {
                    pending = null;
                    settled();
                }
                break;
            default:
        }
        return call(proxy, target, method, args);
    }

    /** Passes a call on. A proxy is equal only to itself. */
    static Object call(Object proxy, Object target, Method method, Object[] args) throws Throwable {
        if (method.getName().equals("equals") && method.getParameterCount() == 1) {
            return proxy == args[0];
        }
        try {
            return method.invoke(target, args);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    private static List<Command> parse(Object[] args) {
        return args != null && args[0] instanceof String ? Command.parse((String) args[0]) : Collections.emptyList();
    }

    private void settled() {
        if (taker != null) {
            taker.uncommitted.remove(this);
        }
    }

    private void committing() throws SQLException {
        settled();
        String what = pending;
        pending = null;
        try {
            if (what != null) {
                pendingFor.observer.escaping(what);
            }
        } catch (SQLException refused) {
            target.rollback(); // Spring would commit it by putting the connection back in autocommit
            throw refused;
        }
    }

    /** Returns what to call when the statements have ended. */
    private Runnable sending(List<Command> commands) throws SQLException {
        if (own != null) {
            for (Command command : commands) {
                own.check(command.kind != Command.Kind.READ);
                if (own.observer != null) {
                    own.observer.inside(command);
                }
            }
            own.statements++;
            return () -> {};
        }
        Watch watch = Watch.current();
        if (watch == null) {
            return () -> {};
        }
        for (Command command : commands) {
            if (command.kind == Command.Kind.COMMIT) {
                committing();
            } else if (command.kind != Command.Kind.READ && !watch.mayRepeat(command)) {
                writing(watch, command);
            }
            if (command.kind == Command.Kind.WRITE && watch == taker && !target.getAutoCommit()) {
                taker.uncommitted.putIfAbsent(this, command);
            }
        }
        return watch.observer.outside(target, commands);
    }

    private void writing(Watch watch, Command command) throws SQLException {
        String transaction = TransactionSynchronizationManager.getCurrentTransactionName();
        boolean autoCommit = target.getAutoCommit();
        String what = command + " on another connection, ";
        if (!watch.isOwner()) {
            what += "by the thread " + Thread.currentThread().getName();
        } else if (transaction != null && !transaction.contains("@")) { // the handler's is named by its batch ID
            what += "in " + transaction;
        } else {
            what += "by the handler's thread";
        }
        // The commit of a thread that is only presumed to be the handler's could not be refused later.
        if (autoCommit || command.kind == Command.Kind.OTHER || !watch.isCertain()) {
            watch.observer.escaping(what);
        } else if (pending == null) {
            pending = what;
            pendingFor = watch;
        }
    }

    private final class WatchedStatement implements InvocationHandler {
        private final Object connection;
        private final Statement statement;
        /** What it was prepared with, or else its batch. */
        private final List<Command> held;

        private final boolean prepared;

        WatchedStatement(Object connection, Statement statement, List<Command> commands) {
            this.connection = connection;
            this.statement = statement;
            held = new ArrayList<>(commands);
            prepared = !commands.isEmpty();
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
            String name = method.getName();
            if (name.equals("getConnection")) {
                return connection;
            }
            if (name.startsWith("execute") && REPORTED.get() == null) {
                return execute(proxy, method, args);
            }
            if (name.equals("addBatch")) {
                held.addAll(parse(args));
                if (own != null) { // a batch may be sent when the code that meant it for elsewhere has returned
                    own.check(true);
                }
            } else if (name.equals("clearBatch") && !prepared) {
                held.clear();
            }
            return call(proxy, statement, method, args);
        }

        private Object execute(Object proxy, Method method, Object[] args) throws Throwable {
            Runnable ended = sending(args == null ? new ArrayList<>(held) : parse(args));
            REPORTED.set(true);
            try {
                return call(proxy, statement, method, args);
            } catch (SQLException e) {
                if (own != null && Failure.isReadOnly(e)) {
                    own.readOnly = e;
                }
                throw e;
            } finally {
                REPORTED.remove();
                ended.run();
                if (args == null && !prepared) {
                    held.clear();
                }
            }
        }
    }
}

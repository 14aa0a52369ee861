package io.github.nacron.internal.watch;

import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.work.Crew;
import io.github.nacron.internal.work.Failure;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.interceptor.TransactionAttribute;

/** The watch over one transaction of a handler or a step, and over what its crew does on other connections meanwhile. */
public final class Watch {
    private static final ThreadLocal<Watch> OWNED = new ThreadLocal<>();

    /** Each method is called on the thread that is about to send the statement, and may refuse it. */
    public interface Observer {
        void inside(Command command) throws SQLException;

        /** Returns what to call when the statement has ended. */
        Runnable outside(Connection connection, List<Command> commands);

        /** A write is about to take effect whatever becomes of the transaction. */
        void escaping(String what) throws SQLException;
    }

    public final Source source;
    /** The thread whose transaction it is. */
    public final Thread owner = Thread.currentThread();

    private final int isolation;
    private final Set<String> repeatable;
    private final Crew crew = Crew.current();
    /** Null for a broadcast, which has no promise to keep. */
    volatile Observer observer;

    /** The first write on each other connection that the owner has taken, until that is committed or given up. */
    final Map<Object, Command> uncommitted = new ConcurrentHashMap<>();

    private volatile Failure refusal;
    volatile Throwable readOnly;

    // Only the owner uses these.
    /** The connections that the owner takes now are the transaction's. */
    boolean beginning = true;

    long statements;

    private boolean completed;

    Watch(Source source, int isolation, Set<String> repeatable) {
        this.source = source;
        this.isolation = isolation;
        this.repeatable = repeatable;
        OWNED.set(this);
        if (crew != null) {
            crew.shared = this;
        }
    }

    /** The watch over the current thread's own transaction, or null. */
    public static Watch owned() {
        return OWNED.get();
    }

    /** The watch that the current thread's work on other connections counts for, or null. */
    static Watch current() {
        Watch watch = owned();
        Crew crew = Crew.current();
        if (watch == null && crew != null) {
            watch = (Watch) crew.shared;
        }
        return watch == null || watch.observer == null || (watch.isOwner() && watch.completed) ? null : watch;
    }

    /**
     * Tells the watch, if the connection has one, of a statement that is about to be sent past it to the driver. Returns
     * what to call when the statement has ended.
     */
    public static Runnable announce(Connection connection, String sql) throws SQLException {
        return WatchedConnection.announce(connection, sql);
    }

    /**
     * Has the work done when the connection is asked to commit, which it does not if that throws. It reports false, and
     * does nothing, for a connection that has no watch.
     */
    public static boolean beforeCommit(Connection connection, Runnable work) {
        return WatchedConnection.beforeCommit(connection, work);
    }

    public boolean isOwner() {
        return Thread.currentThread() == owner;
    }

    /** Reports whether the current thread surely works for the handler. No other's statement may be refused. */
    public boolean isCertain() {
        return isOwner() || Crew.isCertain();
    }

    /** Reports whether a query in the transaction may fix what its later ones see. */
    public boolean mayKeepSnapshot() {
        return isolation != Isolation.READ_COMMITTED.value();
    }

    public void observe(Observer by) {
        observer = by;
    }

    /** What the owner writes from now on, as in a listener after a rollback, is meant to be outside the transaction. */
    public void completed() {
        completed = true;
    }

    /** After a step the crew is free again. After a handler's own transaction, what it left at work is still watched. */
    void end(boolean step) {
        OWNED.remove();
        if (step && crew != null) {
            crew.shared = null;
        }
    }

    /** Why the transaction must not commit, whether or not the handler has caught that. Null if it may. */
    public Failure refusal() {
        return refusal;
    }

    /** The error by which the server has refused one of the transaction's writes as read-only, or null. */
    public Throwable readOnly() {
        return readOnly;
    }

    /** Refuses a use of the transaction by code that means to be somewhere else. */
    void check(boolean writes) {
        if (!isOwner()) {
            return;
        }
        String wrong = source.whyNot(writes);
        if (wrong == null) {
            wrong = Joined.whyNot(isolation);
        }
        if (wrong != null) {
            throw refuse(wrong);
        }
    }

    /**
     * Throws if the transaction must not commit. MyBatis commits each statement by itself only while the thread has no
     * transaction, so on a second pool without autocommit its writes would be dropped.
     */
    public void checkEnd() {
        uncommitted.values().stream()
                .findFirst()
                .ifPresent(
                        write -> refuse(
                                write
                                        + " went to another connection that is not in autocommit, and nothing has committed it. Put that work in a @Transactional method for its own transaction manager"));
        if (refusal != null) {
            throw refusal;
        }
    }

    private Failure refuse(String why) {
        Failure f = new Failure(Reason.ERROR, why, new IllegalStateException("it was refused here"));
        refusal = refusal == null ? f : refusal;
        return f;
    }

    /** Reports whether the handler allows that this write outlives a failure. A gap in generated IDs harms nobody. */
    public boolean mayRepeat(Command write) {
        if (write.writesOnly(repeatable)) {
            return true;
        }
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (frame.getClassName().startsWith("org.hibernate.id.enhanced.")
                    || frame.getClassName().startsWith("org.springframework.jdbc.support.incrementer.")) {
                return true;
            }
        }
        return false;
    }

    /** Spring ignores the isolation level of a method that joins a transaction, and tells only its subclasses of it. */
    private abstract static class Joined extends TransactionAspectSupport {
        static String whyNot(int level) {
            TransactionInfo info = currentTransactionInfo();
            TransactionAttribute asked = info == null ? null : info.getTransactionAttribute();
            for (Isolation stricter : Isolation.values()) {
                if (asked != null
                        && level > 0
                        && stricter.value() > level
                        && stricter.value() == asked.getIsolationLevel()) {
                    return info.getJoinpointIdentification() + " asks for the isolation level " + stricter
                            + ", and has joined the handler's transaction, whose level is lower. Set isolation = Isolation."
                            + stricter + " in @NacronTask";
                }
            }
            return null;
        }
    }
}

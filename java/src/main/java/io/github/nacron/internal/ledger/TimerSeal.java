package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.TimerRow;
import io.github.nacron.internal.work.Failure;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.springframework.transaction.IllegalTransactionStateException;

/** The timers that one transaction fires, and the next ones that its handler sets for the same keys. */
final class TimerSeal {
    /** A handler's thread is new for each call, so nothing has to clear this. */
    private static final ThreadLocal<TimerSeal> CURRENT = new ThreadLocal<>();

    private static final int RECORD_HAS_CHANGED = 1020;

    private final List<Attempt> group;
    private final String taskId;
    private final Set<String> keys = new HashSet<>(), staged = ConcurrentHashMap.newKeySet();
    private Session session;

    TimerSeal(List<Attempt> group) {
        this.group = group;
        taskId = group.get(0).trigger.taskId;
        group.forEach(a -> keys.add(a.trigger.caller));
    }

    /** Called on the handler's thread, once its transaction has begun. */
    void enter(Session own) {
        session = own;
        CURRENT.set(this);
    }

    /** Returns the seal of the current thread's transaction, if that is firing this very timer. Otherwise null. */
    static TimerSeal firing(Session s, String taskId, String key) {
        TimerSeal seal = CURRENT.get();
        if (seal == null || seal.session.db != s.db || !seal.taskId.equals(taskId) || !seal.keys.contains(key)) {
            return null;
        }
        if (seal.session.raw != s.raw) {
            throw new IllegalTransactionStateException(
                    "this handler is firing that timer, so a change in another transaction would undo its own work each time: have the code join the handler's transaction");
        }
        return seal;
    }

    /** They are in an environment that no executor can have. */
    private TimerRows staging(Session s) {
        return new TimerRows(s, group.get(0).row.key.part, taskId);
    }

    /**
     * Returns where the key's next timer is to be kept until the seal. Locking the key's own row now, and not last, could
     * make a caller a deadlock's victim. It is a row and no variable so that a savepoint of the handler's can undo it.
     */
    TimerRows stage(String key) {
        staged.add(key);
        return staging(session);
    }

    /** Removes those of the keys' next timers that are still there, and returns them. */
    List<TimerRow> unstage(Collection<String> some) throws SQLException {
        List<TimerRow> rows = staging(session).read(some);
        staging(session).delete(rows.stream().map(t -> t.key).collect(Collectors.toList()));
        return rows;
    }

    /**
     * Deletes the timers' rows and inserts the outcomes, or throws if any was moved, cancelled or locked. It never waits for one: a caller that has
     * the row may be waiting for one that the handler has written, and the server would end that deadlock at either's cost.
     */
    void write(Session s, List<Sql> outcomes) throws SQLException {
        CURRENT.remove();
        if (s.db.dialect == Dialect.POSTGRES) { // a deferred check would wait at the COMMIT, with the rows locked
            s.send("SET CONSTRAINTS ALL IMMEDIATE");
        }
        List<TimerRow> next = unstage(staged);
        TimerRows rows = new TimerRows(s, taskId);
        Attempt first = group.get(0);
        if (s.db.dialect != Dialect.MYSQL
                || group.size() > 1
                || !locking(() -> rows.concludeIfHeld(first.trigger.caller, first.row.key, outcomes.get(0)))) {
            for (TimerRow t : hold(rows)) {
                if (t.withoutTx) { // an earlier attempt had another handler
                    rows.retire(t.run);
                }
            }
            s.insert(Table.BATCH.insert(), outcomes);
        }

        rows.delete(keys);
        for (TimerRow t : next) {
            rows.set(t.key, t.part, t.at, t.due, t.params, t.trace);
        }
    }

    /** Under a stricter isolation level, a row that a caller has changed gives an error. */
    private static <T> T locking(Writer.Try<T> statement) throws SQLException {
        try {
            return statement.run();
        } catch (SQLException e) {
            if ("40001".equals(e.getSQLState()) || e.getErrorCode() == RECORD_HAS_CHANGED) {
                throw missed();
            }
            throw e;
        }
    }

    private List<TimerRow> hold(TimerRows rows) throws SQLException {
        List<TimerRow> locked = locking(() -> rows.lock(keys));
        Set<Key> held = locked.stream()
                .filter(t -> t.state.equals(Timers.RUNNING) && t.part.equals(t.run.part))
                .map(t -> t.run)
                .collect(Collectors.toSet());
        List<Attempt> missing =
                group.stream().filter(a -> !held.contains(a.row.key)).collect(Collectors.toList());
        if (!missing.isEmpty()) {
            missing.forEach(a -> a.excluded = missed());
            throw missed();
        }
        return locked;
    }

    /** It spends no retry. It has a cause, since an interruption with none is taken for a want of connections. */
    private static Failure missed() {
        String why = "the timer was moved or cancelled, or a transaction that changes it is still open";
        return new Failure(Reason.INTERRUPTED, why, new Failure(Reason.INTERRUPTED, why));
    }

    /** For a transaction that may be partly committed. A pruner deletes what stays all the same. */
    void clearStaged(Writer writer) {
        if (!staged.isEmpty()) {
            Failure.in(() -> writer.call(s -> Failure.in(() -> staging(s).delete(staged)) == null));
        }
    }
}

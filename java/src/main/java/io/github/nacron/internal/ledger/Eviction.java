package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Ends the connection of an attempt that must not go on. That only frees its row locks: it is the outcome's unique key
 * that keeps a run from committing twice, so a refusal is no error.
 */
final class Eviction {
    private static final Logger LOG = LoggerFactory.getLogger(Eviction.class);

    private Eviction() {}

    /** The named lock that an attempt's connection holds. Go executors derive the same name. */
    static String lockName(AttemptRow a) {
        return lockName(a.executor, a.batchId, a.number);
    }

    static String lockName(String executor, String batchId, int attempt) {
        return "nacron:" + Text.hex(Text.sha256(executor + " " + batchId + " " + attempt), 24);
    }

    static boolean isHeld(Session s, String lock) throws SQLException {
        return s.one(Dialect.onPrimary(new Sql(s.db.dialect.held(lock))), Row::flag);
    }

    private static void kill(Session s, String lock) {
        try {
            s.send(s.db.dialect.kill(lock));
        } catch (SQLException e) {
            if (s.db.dialect.isNotOwner(e)) {
                LOG.warn(
                        "Cannot end another executor's connection, so its locks stay; give all executors one database account: {}",
                        e.getMessage());
            }
        }
    }

    /** On PostgreSQL a refusal would spoil the writer's transaction. */
    static void killInTransaction(Session s, String lock) throws SQLException {
        s.send("SAVEPOINT eviction");
        kill(s, lock);
        s.send("ROLLBACK TO SAVEPOINT eviction");
    }

    /**
     * Ends one of this process's own connections, and waits until the server has done with it. Closing the socket is
     * not enough: the server goes on with the statement, and a COMMIT may still be on its way.
     */
    static void evict(Writer writer, String lock) {
        for (int poll = 1; poll <= 250; poll++) {
            Boolean held = writer.insist(() -> writer.call(s -> {
                kill(s, lock);
                try {
                    return isHeld(s, lock);
                } catch (SQLException unknown) {
                    s.send("SELECT 1"); // only a database that is away is waited for without end
                    return true;
                }
            }));
            if (held == null || !held) {
                return;
            }
            Threads.pause(Math.min(poll, 20));
        }
    }
}

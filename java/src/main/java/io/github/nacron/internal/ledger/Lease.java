package io.github.nacron.internal.ledger;

import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This process's row in nacron_executor, and the attempts that rest on it. */
final class Lease {
    private static final Logger LOG = LoggerFactory.getLogger(Lease.class);
    /** With a dispatcher's next look, this keeps a takeover within 15 s. */
    private static final long LENGTH_MS = 8000;

    static final long RENEW_MS = LENGTH_MS / 4;

    /** A younger attempt is not looked up: most are over in a moment, and the rest are seen to at the next renewal. */
    private static final long FRESH_MS = 500;

    /** New at each start, so that a restarted process does not inherit its predecessor's attempts. */
    final String id = Ledger.randomId();

    final String instance;
    final Set<Attempt> attempts = ConcurrentHashMap.newKeySet();

    private Long renewed;
    private long graceUntil = Threads.millis();

    Lease(String instance) {
        this.instance = instance;
    }

    boolean due() {
        return renewed == null || Threads.millis() - renewed >= RENEW_MS;
    }

    void renew(Session s) throws SQLException {
        s.insert(
                Table.EXECUTOR.upsert(s.db.dialect),
                new Sql("(?, ?, ?, " + s.db.dialect.now + " + ?)", s.db.env, id, instance, LENGTH_MS));
        // What kept this executor from renewing may have kept the others too: give them time to catch up.
        long now = Threads.millis();
        if (renewed != null && now - renewed > LENGTH_MS / 2) {
            s.db.grace = now - renewed;
            graceUntil = now + LENGTH_MS / 4;
        } else if (now > graceUntil) {
            s.db.grace = 0;
        }
        renewed = now;
        Loader loader = new Loader(s);
        attempts.stream()
                .filter(a -> now - a.madeAt >= FRESH_MS)
                .forEach(a -> loader.want(a.trigger.taskId, Collections.singletonList(a.row.key.range())));
        loader.loadAttempts(" AND failure <> ''");
        loader.tasks.values().forEach(rec -> oust(rec.attempts));
    }

    /** Stops the handlers here whose attempts have been cancelled or taken over. */
    void oust(List<AttemptRow> ended) {
        for (AttemptRow row : ended) {
            for (Attempt a : attempts) {
                if (a.row.batchId.equals(row.batchId) && a.row.number == row.number) {
                    a.excluded = Failure.ousted();
                    a.stop(a.excluded);
                }
            }
        }
    }

    /** Whatever this process could not close is then taken over at once. */
    void giveUp(Database db) {
        try {
            db.use(
                    1000,
                    s -> s.update(
                            new Sql("DELETE FROM nacron_executor WHERE env = ? AND executor_id = ?", db.env, id)));
        } catch (SQLException e) {
            LOG.warn("Could not give up the lease; it will run out: {}", e.getMessage());
        }
    }
}

package io.github.nacron.internal.ledger;

import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.IntSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * How many database connections the executor may use. The pool and the server are the application's, so it takes only
 * a share of the one, and of what the other has left. docs/reference/capacity.md has the rules, and Go's package budget
 * has the same ones.
 */
public final class Budget {
    private static final Logger LOG = LoggerFactory.getLogger(Budget.class);
    private static final int DEFAULT_HANDLERS = 32;
    /** The smallest default of the common pools. */
    private static final int ASSUMED_POOL = 8;
    /**
     * After a refusal no handler starts. Each measurement then lets that many more run, and for that many measurements
     * the server's share binds an explicit setting too.
     */
    private static final int REGAIN_STEP = 4, WARY_FOR = 30;
    /** It is divisible by each width that a lane can have. */
    private static final int LANE_UNITS = 12;

    private static final long MEASURE_EVERY_MS = 2000, MEASURE_MS = 5000;
    private static final List<Integer> MYSQL_REFUSALS = Arrays.asList(1040, 1203, 1226);

    /** What can be told of the application's pool. */
    public interface Pool {
        int UNKNOWN = 0, UNLIMITED = Integer.MAX_VALUE;

        int size();

        /** The open connections that nobody is using, or 0 if it does not say. */
        int idle();

        /** Has the pool replace all its connections, and reports whether it has a way to. */
        default boolean evict() {
            return false;
        }
    }

    /**
     * A kind of work that needs a connection beside those of the handlers. Each has a queue of its own, so that a slow
     * page of the console holds no run up.
     */
    public enum Lane {
        /** The reads that runs wait for. */
        SCHEDULING,
        /** History, notes, checks, pruning, and the logs of handlers that are at work. */
        CHORES
    }

    private final Database db;
    private final Semaphore[] lanes = {new Semaphore(LANE_UNITS, true), new Semaphore(LANE_UNITS, true)};
    private final CompletableFuture<Void> stopping = new CompletableFuture<>();

    /** The user's setting, or 0. */
    volatile int explicit;

    // The rest is guarded by this.
    private int poolSize = Pool.UNKNOWN;
    /** How many handlers the last measurement allows, and how many measurements there were since the last refusal. */
    private int serverShare = Integer.MAX_VALUE, calm = WARY_FOR;

    Budget(Database db) {
        this.db = db;
    }

    /** Has the ledger's budget measured now, and from now on. {@code running} counts the handlers at work. */
    public static Budget watch(Ledger ledger, Pool pool, int explicit, IntSupplier running) {
        Budget budget = ledger.db.budget;
        ledger.db.failover.pool = pool;
        budget.explicit = explicit;
        Runnable measure = () -> {
            Failure f = Failure.in(() -> budget.measure(pool, ledger.lease.id, running));
            if (f != null) {
                LOG.debug("Could not ask the database server how many connections it has left: {}", f.getMessage());
            }
        };
        measure.run();
        ledger.db.threads.start("budget", () -> {
            while (!Threads.await(budget.stopping, MEASURE_EVERY_MS)) {
                measure.run();
            }
        });
        return budget;
    }

    public void stop() {
        stopping.complete(null);
    }

    /** How many handlers may run now. It is 0 only just after a refusal. */
    public synchronized int handlers() {
        int n = Math.min(most(), Math.max(1, serverShare));
        return calm < WARY_FOR ? Math.min(n, calm * REGAIN_STEP) : explicit > 0 ? most() : n;
    }

    /** How many could if the server had room. That too is 0 only just after a refusal. */
    public synchronized int most() {
        int n = explicit > 0 ? explicit : Math.min(DEFAULT_HANDLERS, assumedSize() / 2);
        if (poolSize != Pool.UNKNOWN) {
            n = Math.min(n, poolSize - Ledger.RESERVED_CONNECTIONS);
        }
        return calm == 0 ? 0 : Math.max(1, n);
    }

    private synchronized int assumedSize() {
        return poolSize == Pool.UNKNOWN ? ASSUMED_POOL : poolSize;
    }

    /** Waits for a turn in the lane, and returns what ends it. Whoever has one enters no lane meanwhile. */
    public Runnable enter(Lane lane, long millis) throws SQLTimeoutException {
        // A lane has a connection for every 8 handlers, from 1 to 4, as far as that leaves each handler its own.
        int handlers = handlers();
        int width = Math.max(1, Math.min(Math.min(4, handlers / 8), (assumedSize() - handlers - 1) / lanes.length));
        int units = LANE_UNITS / width;
        Semaphore turns = lanes[lane.ordinal()];
        try {
            if (turns.tryAcquire(units, millis, TimeUnit.MILLISECONDS)) {
                return () -> turns.release(units);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        throw new SQLTimeoutException("the ledger's other reads kept its connections busy for " + millis + " ms");
    }

    /** Without a connection to ask on, nothing is regained. */
    private void measure(Pool pool, String executorId, IntSupplier running) throws SQLException {
        try {
            if (resize(pool.size())) {
                measured(db.use(Lane.SCHEDULING, MEASURE_MS, s -> shareOfServer(s, pool, executorId, running)));
            }
        } catch (SQLException e) {
            if (isRefusal(e)) {
                backOff(Failure.describe(e));
            }
            throw e;
        }
    }

    /** Takes the pool's present size, and reports whether what the server has left matters. */
    synchronized boolean resize(int size) {
        poolSize = size;
        return explicit == 0 || calm < WARY_FOR;
    }

    synchronized void measured(Integer share) {
        calm = Math.min(calm + 1, WARY_FOR);
        serverShare = share == null ? serverShare : share;
    }

    /** Null if the server does not say, as a proxy may not. Then only refusals tell. */
    private static Integer shareOfServer(Session s, Pool pool, String executorId, IntSupplier running) {
        try {
            return share(Headroom.free(s), Headroom.peers(s, executorId), pool.idle(), running.getAsInt());
        } catch (SQLException e) {
            LOG.debug("Could not read how many connections the database server has left: {}", e.getMessage());
            return null;
        }
    }

    /** Executors that all start their handlers in one instant still take less than half of what was left. */
    static int share(int free, int peers, int idle, int running) {
        int open = idle + running + 1; // with the one that asks; the application is not using them
        return Math.max((Math.max(0, free) + open) / (2 * (peers + 1) + 1), open / 2);
    }

    /** Reports whether the server has refused a connection for lack of room. */
    private static boolean isRefusal(Throwable error) {
        return Failure.causes(error).stream()
                .filter(SQLException.class::isInstance)
                .map(SQLException.class::cast)
                .anyMatch(e -> MYSQL_REFUSALS.contains(e.getErrorCode()) || "53300".equals(e.getSQLState()));
    }

    /** The same for a handler's connection. Most pools hide a refusal and go on trying, so a vain wait counts too. */
    public static boolean gotNoConnection(Throwable error) {
        return isRefusal(error) || Failure.causes(error).stream().anyMatch(Database.NotLent.class::isInstance);
    }

    /** No handler starts until the next measurement, and after it their number grows back. */
    public synchronized void backOff(String why) {
        if (calm == WARY_FOR) {
            LOG.warn("The database has no connection to spare, so fewer handlers run until it has: {}", why);
        }
        calm = 0;
    }
}

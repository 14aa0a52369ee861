package io.github.nacron.internal.executor;

import io.github.nacron.internal.ledger.TimerClaims;
import io.github.nacron.internal.ledger.TimerHeads;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.TaskEntry;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Looks for the tasks whose timers are due, and has them take turns at the slots. */
final class TimerPoller {
    private static final Logger LOG = LoggerFactory.getLogger(TimerPoller.class);

    /** Between looks: while timers come thick and fast, while any wait, and while the ledger has none. */
    private static final long FAST_MS = 25, USUAL_MS = 200, IDLE_MS = 1000;

    /** A look that waits for a timer's instant comes no sooner, or timers a millisecond apart would each get one. */
    private static final long SHORTEST_MS = 10;

    /** For how long it looks fast after a timer has fired here, and after one was set here that is soon due. */
    static final long AFTER_FIRING_MS = 250, AFTER_SETTING_MS = 1000;

    /** For how long after any was set here it keeps the usual pace, since that transaction may be slow to commit. */
    private static final long EXPECT_MS = 30_000;

    /** Each turn that waits for a slot takes a place among the requests that do. */
    private static final int MAX_TURNS = 8;

    private static final int MAX_SERVICES = 64;

    private final TimerClaims claims;
    private final Map<String, Handler> handlers;
    private final Capacity capacity;
    private final Runner runner;
    private final Threads threads;
    private final Semaphore alarm = new Semaphore(0);
    private final Set<String> learnt = ConcurrentHashMap.newKeySet();
    private volatile long hurriedUntil = Threads.millis(), expectingUntil = Threads.millis();
    private Map<String, String> tags;
    private List<String> services;
    private boolean learning;

    // These are guarded by this. The task whose turn is longest ago comes first.
    private final Map<String, TimerLane> lanes = new LinkedHashMap<>();
    private int turns;

    TimerPoller(TimerClaims claims, Map<String, Handler> handlers, Capacity capacity, Runner runner, Threads threads) {
        this.claims = claims;
        this.handlers = handlers;
        this.capacity = capacity;
        this.runner = runner;
        this.threads = threads;
    }

    /** One that {@code learns} also fires the timers of the services that dispatchers reach it as. */
    void start(Map<String, String> ownTags, List<String> ownServices, boolean learns) {
        learning = learns;
        tags = ownTags;
        services = ownServices;
        capacity.draining.thenRun(alarm::release);
        threads.start("timers", this::run);
        threads.start("sweeper", new TimerSweeper(claims, capacity.draining, () -> hurry(2 * FAST_MS)));
    }

    /** Follows a sync, which may have named this executor's service, or changed a task whose timers wait. */
    void synced(Sync sync) {
        boolean news = !sync.service.isEmpty()
                && Text.bytes(sync.service) <= 255
                && learnt.size() < MAX_SERVICES
                && learnt.add(TaskEntry.serviceOf(sync.service));
        for (Sync.Entry task : sync.tasks) {
            news |= task.report != null && claims.heads.forget(task.taskId);
        }
        if (news) {
            alarm.release();
        }
    }

    /** A transaction here has set a timer for that instant, or with 0 for now, and has yet to commit. */
    void expect(long at) {
        expectingUntil = Threads.millis() + EXPECT_MS;
        if (at < System.currentTimeMillis() + IDLE_MS) {
            hurry(AFTER_SETTING_MS);
        }
    }

    /** An operator has changed timers, which may have left rows to be settled. */
    void changed() {
        claims.oweSweep();
        alarm.release();
    }

    void hurry(long millis) {
        long now = Threads.millis();
        boolean asleep = now > hurriedUntil;
        hurriedUntil = Math.max(hurriedUntil, now + millis);
        if (asleep) {
            alarm.release();
        }
    }

    private void run() {
        try {
            while (!capacity.draining.isDone()) {
                long pause = IDLE_MS;
                try {
                    pause = look();
                } catch (SQLException e) { // the writer tells of a database that is away
                    LOG.debug("Could not look for timers", e);
                } catch (RuntimeException | VirtualMachineError e) {
                    LOG.warn("Could not look for timers", e);
                }
                alarm.tryAcquire(pause, TimeUnit.MILLISECONDS);
                alarm.drainPermits();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Returns how long to wait before the next look. */
    private long look() throws SQLException {
        Map<TimerHeads.Head, TimerHeads.First> heads = claims.heads.read(this::isOurs);
        long now = Threads.millis();
        long pause = now < hurriedUntil ? FAST_MS : claims.heads.any() || now < expectingUntil ? USUAL_MS : IDLE_MS;
        synchronized (this) {
            lanes.values().removeIf(TimerLane::isIdle);
            lanes.values().forEach(TimerLane::nudge);
            for (Map.Entry<TimerHeads.Head, TimerHeads.First> next : heads.entrySet()) {
                TimerHeads.Head head = next.getKey();
                if (next.getValue().inMs > 0) {
                    pause = Math.min(pause, Math.max(next.getValue().inMs, SHORTEST_MS));
                } else {
                    lanes.computeIfAbsent(head.taskId, id -> new TimerLane(this, claims, capacity, runner, threads))
                            .due(head, handlers.get(head.entry.method), next.getValue().due);
                }
            }
            deal();
        }
        return pause;
    }

    private boolean isOurs(TaskEntry entry) {
        return !entry.held
                && (services.contains(entry.service) || (learning && learnt.contains(entry.service)))
                && handlers.containsKey(entry.method)
                && tags.entrySet().containsAll(entry.tags.entrySet());
    }

    /** Starts the turns that there is room for. */
    synchronized void deal() {
        for (Map.Entry<String, TimerLane> next : new ArrayList<>(lanes.entrySet())) {
            TimerLane lane = next.getValue();
            if (turns < MAX_TURNS && !capacity.draining.isDone() && lane.beginTurn()) {
                turns++;
                lanes.put(next.getKey(), lanes.remove(next.getKey()));
                if (Failure.in(() -> threads.run(() -> turn(lane))) != null) {
                    turns--;
                    lane.endTurn();
                }
            }
        }
    }

    private void turn(TimerLane lane) {
        try {
            lane.turn();
        } finally {
            synchronized (this) {
                turns--;
                lane.endTurn();
                deal();
            }
        }
    }

    /** Once the executor drains, ends the attempts that still wait for a slot. Others can then make the next at once. */
    CompletableFuture<Void> giveBack() {
        List<TimerLane> all;
        synchronized (this) {
            all = new ArrayList<>(lanes.values());
        }
        return CompletableFuture.runAsync(() -> all.forEach(TimerLane::giveBack), threads::run);
    }
}

package io.github.nacron.internal.executor;

import io.github.nacron.internal.executor.Paces.Pace;
import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * Decides what may start: how much at once, how much of it for one task, how much that is not known to be short, and
 * nothing once a shutdown has begun. docs/reference/capacity.md has the rules, and Go's capacity.go has the same ones.
 */
final class Capacity {
    /** How long a request waits for a slot. */
    static final long PATIENCE_MS = 500;
    /** Each request that waits holds one of the web server's threads, so only this many short ones do, and others. */
    private static final int MAX_WAITING = 32;

    /** Bounds the runs that are claimed while they wait. */
    private static final int AHEAD_PER_SLOT = 3;

    final CompletableFuture<Void> draining = new CompletableFuture<>();

    /** The number of slots, which changes with the server's room, and the most that it can be. */
    private final IntSupplier limit, most;

    private final AtomicInteger running;
    /** Counts each task's runs that are under way, with a slot or not, and its abandoned handlers. */
    private final Map<String, Integer> perTask = new HashMap<>();

    private final List<Slot> taken = new ArrayList<>(), waiting = new ArrayList<>();
    private final Paces paces = new Paces();
    private final Set<Consumer<Failure>> stoppable = new HashSet<>();
    private final CompletableFuture<Void> drained = new CompletableFuture<>();
    /** The task that has asked last, and when one last asked after another. */
    private String lastComer = "";

    private long sharedAt;
    /** A moving average of how long a short run keeps its slot. */
    private double turnoverMs;

    private int underWay;
    private boolean interrupted;

    /** The room for one attempt. It is free again when the attempt has ended and its handler has returned. */
    final class Slot {
        final CompletableFuture<Void> freed = new CompletableFuture<>();
        /** A run that could have had it was turned away after its attempt had ended. */
        volatile boolean missed;

        private final Trigger trigger;
        private final CompletableFuture<Void> granted = new CompletableFuture<>();
        private final Pace pace;
        private long since;
        private boolean ended;

        private Slot(Trigger trigger) {
            this.trigger = trigger;
            pace = paces.of(trigger);
        }

        private boolean isLong() {
            return pace == Pace.LONG || Threads.millis() - since > Paces.SHORT_MS;
        }

        private boolean isUnproven() {
            return pace == Pace.UNKNOWN || isLong();
        }

        /** Is called once the attempt has ended, with its failure or null. */
        void end(CompletableFuture<?> returned, Failure f) {
            synchronized (Capacity.this) {
                ended = true;
                perTask.merge(share(trigger), 1, Integer::sum);
            }
            returned.whenComplete((value, error) -> {
                synchronized (Capacity.this) {
                    long took = Threads.millis() - since;
                    // Neither a quick failure nor a wait for a connection shows how long the work takes.
                    if (f == null || (took > Paces.SHORT_MS && !f.reason.equals(Reason.INTERRUPTED))) {
                        paces.record(trigger, took);
                        turnoverMs += took > Paces.SHORT_MS ? 0 : (took - turnoverMs) / 16;
                    }
                    uncount(share(trigger));
                    free();
                }
                freed.complete(null);
            });
        }

        /** Frees a slot in which no handler ran, or its place in the line. After {@link #end} it does nothing. */
        void release() {
            synchronized (Capacity.this) {
                if (ended) {
                    return;
                }
                ended = true;
                waiting.remove(this);
                free();
            }
            freed.complete(null);
        }

        private void free() {
            taken.remove(this);
            grant();
        }
    }

    Capacity(IntSupplier limit, IntSupplier most, Activity activity) {
        this.limit = limit;
        this.most = most;
        running = activity.running;
        activity.capacity = limit;
    }

    /** Counts a run as under way until {@link #leave}. Returns the answer that keeps it out, or null. */
    synchronized Answer enter(String taskId, boolean mayExceed) {
        if (draining.isDone()) {
            return Answer.busy(Reason.DRAINING);
        }
        if (!taskId.equals(lastComer)) {
            lastComer = taskId;
            sharedAt = Threads.millis();
        }
        if (!mayExceed && perTask.getOrDefault(taskId, 0) >= Math.max(2, limit.getAsInt() / 2)) {
            miss(slot -> share(slot.trigger).equals(taskId));
            return Answer.busy(Reason.FULL);
        }
        perTask.merge(taskId, 1, Integer::sum);
        underWay++;
        return null;
    }

    /** What a run counts under. A task's timers have a share of their own, so that they never keep its schedule out. */
    static String share(Trigger t) {
        return t.timer() ? t.taskId + Kind.TIMER.prefix : t.taskId;
    }

    /**
     * Does the same for timers. Short ones may exceed their share while no other task has asked for a second. They
     * never take the last few slots: if their handlers all began to hang, other runs would find none.
     */
    synchronized boolean enterTimers(Trigger t) {
        String share = share(t);
        int size = limit.getAsInt();
        boolean lone = share.equals(lastComer)
                && Threads.millis() - sharedAt > Paces.SHORT_MS
                && perTask.size() == 1
                && paces.of(t) == Pace.SHORT
                && count(taken, Slot::isLong) == 0
                && taken.size() < size - reserve(size);
        return enter(share, lone) == null;
    }

    synchronized void leave(String taskId) {
        uncount(taskId);
        if (--underWay == 0 && draining.isDone()) {
            drained.complete(null);
        }
    }

    private void uncount(String taskId) {
        perTask.compute(taskId, (id, count) -> count == 1 ? null : count - 1);
    }

    /**
     * Returns a slot, or null if there was none within that time. It does not wait behind long work: that would hold
     * one of a dispatcher's places for triggers, which a short task may need.
     */
    Slot take(Trigger t, long patienceMs) {
        return await(join(t), patienceMs);
    }

    /** Returns a slot that may not be granted yet. It keeps its place in the line until it is awaited or released. */
    synchronized Slot join(Trigger t) {
        Slot slot = new Slot(t);
        waiting.add(slot);
        grant();
        return slot;
    }

    /**
     * Reports whether the slot is waiting, and likely to be granted within the patience. Only a task that is short, or new
     * with a handler that has been, can expect that, and only from slots that are changing hands.
     */
    synchronized boolean isSoon(Slot slot) {
        Pace pace = slot.pace == Pace.UNKNOWN ? paces.ofMethod(slot.trigger) : slot.pace;
        if (slot.granted.isDone() || pace != Pace.SHORT) {
            return false;
        }
        int brisk = count(taken, s -> s.pace != Pace.LONG && Threads.millis() - s.since < PATIENCE_MS);
        return waiting.size() <= Math.min(MAX_WAITING, AHEAD_PER_SLOT * brisk)
                && waiting.size() * turnoverMs <= brisk * PATIENCE_MS;
    }

    /** Waits for the slot of a run that is claimed already, and so is kept from other executors meanwhile. */
    boolean awaitAhead(Slot slot) {
        long deadline = Threads.millis() + Paces.SHORT_MS;
        while (!slot.granted.isDone() && !draining.isDone() && Threads.millis() < deadline) {
            Threads.await(slot.granted, PATIENCE_MS / 10); // a future that depended on draining would stay for ever
        }
        return await(slot, 0) != null;
    }

    /** How many slots there are now. */
    int size() {
        return limit.getAsInt();
    }

    /** The second half of {@link #take}. */
    Slot await(Slot slot, long patienceMs) {
        boolean waits;
        synchronized (this) {
            waits = !slot.granted.isDone() && isWorthWaiting(slot);
        }
        Threads.await(slot.granted, waits ? patienceMs : 0);
        synchronized (this) {
            if (!waiting.remove(slot)) {
                return slot;
            }
            miss(any -> true);
            return null;
        }
    }

    /** Notes which abandoned handlers stand in the way of a run that is turned away. */
    private void miss(Predicate<Slot> inTheWay) {
        taken.stream().filter(slot -> slot.ended).filter(inTheWay).forEach(slot -> slot.missed = true);
    }

    private boolean isWorthWaiting(Slot slot) {
        int size = limit.getAsInt();
        return count(taken, Slot::isLong) < (slot.pace == Pace.SHORT ? most.getAsInt() : size - kept(slot, size))
                && count(waiting, other -> (other.pace == Pace.SHORT) == (slot.pace == Pace.SHORT)) <= MAX_WAITING;
    }

    /** Gives the free slots to those who may have them, in the order of their coming. */
    private void grant() {
        int size = limit.getAsInt(), unproven = count(taken, Slot::isUnproven);
        for (Iterator<Slot> next = waiting.iterator(); next.hasNext(); ) {
            Slot slot = next.next();
            if (slot.pace == Pace.SHORT
                    ? fitsShort(size, unproven)
                    : taken.size() < size && unproven < size - kept(slot, size)) {
                next.remove();
                slot.since = Threads.millis();
                unproven += slot.pace == Pace.SHORT ? 0 : 1;
                taken.add(slot);
                slot.granted.complete(null);
            }
        }
        running.set(taken.size());
    }

    /**
     * The server's room can shrink below what long work has taken, as when other executors fill up too. Short tasks then
     * still have one slot.
     */
    private boolean fitsShort(int size, int unproven) {
        return taken.size() < Math.min(most.getAsInt(), Math.max(size, unproven + 1));
    }

    /** How many of the slots a run that is not known to be short must leave to those that are. */
    private int kept(Slot slot, int size) {
        Trigger t = slot.trigger;
        if (size < 2) {
            return 0;
        }
        if ((t.overlap.equals(Trigger.SKIP) || t.overlap.equals(Trigger.REPLACE))
                && count(
                                taken,
                                s -> s.trigger.taskId.equals(t.taskId)
                                        && s.trigger.triggerTime < t.triggerTime
                                        && !s.ended)
                        > 0) {
            return 0; // its claim ends either itself or the run before it
        }
        if (slot.pace == Pace.UNKNOWN
                && (paces.ofMethod(t) == Pace.SHORT
                        || count(taken, s -> s.trigger.executorMethod.equals(t.executorMethod)) == 0)) {
            return 1; // a new task gets its chance to show that it is short, unless its like are at work and have not
        }
        return reserve(size);
    }

    private static int reserve(int size) {
        return Math.max(1, Math.min(4, size / 4));
    }

    private static int count(List<Slot> slots, Predicate<Slot> test) {
        return (int) slots.stream().filter(test).count();
    }

    /** Reports whether long work keeps the task from a slot that it could have, if only something were known of it. */
    synchronized boolean isStranger(Trigger t) {
        return !paces.knows(t.taskId)
                && count(taken, Slot::isLong) > 0
                && fitsShort(limit.getAsInt(), count(taken, Slot::isUnproven));
    }

    synchronized void introduce(String taskId, List<Long> runs) {
        paces.introduce(taskId, runs);
    }

    /** Does the work, and calls {@code stop} if a shutdown runs out of patience meanwhile. */
    <T> T stoppably(Consumer<Failure> stop, Supplier<T> work) {
        synchronized (this) {
            if (interrupted) {
                stop.accept(Failure.shutdown());
            }
            stoppable.add(stop);
        }
        try {
            return work.get();
        } finally {
            synchronized (this) {
                stoppable.remove(stop);
            }
        }
    }

    /** Lets nothing more in, and reports whether all has ended within that time. */
    boolean drain(long millis) {
        synchronized (this) {
            draining.complete(null);
            if (underWay == 0) {
                drained.complete(null);
            }
        }
        return Threads.await(drained, millis);
    }

    synchronized void interrupt() {
        interrupted = true;
        stoppable.forEach(stop -> stop.accept(Failure.shutdown()));
    }
}

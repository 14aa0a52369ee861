package io.github.nacron.internal.executor;

import io.github.nacron.internal.ledger.Attempt;
import io.github.nacron.internal.ledger.TimerClaims;
import io.github.nacron.internal.ledger.TimerHeads;
import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.rules.ClaimTimers;
import io.github.nacron.internal.rules.TimerPlace;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One task's timers in this process: claims them, and calls their handler. */
final class TimerLane {
    private static final Logger LOG = LoggerFactory.getLogger(TimerLane.class);

    /** Bounds the rows of one claim, and so how long the writer is taken up with it. */
    private static final int MAX_CLAIMED = 1000;

    /**
     * A claim costs much the same for one timer as for hundreds. So a short task claims as many calls as the slots get
     * through in that long, up to that many.
     */
    private static final int AHEAD_MS = 200, MAX_AHEAD = 256;

    /** How long a call that is claimed may wait for a slot. */
    private static final long READY_MS = 2000;

    private final TimerPoller poller;
    private final TimerClaims claims;
    private final Capacity capacity;
    private final Runner runner;
    private final Threads threads;

    // The rest is guarded by this.
    /** Calls that are claimed and wait for a slot. Nothing more is claimed until they have had theirs. */
    private final Deque<Call> ready = new ArrayDeque<>();

    private TimerHeads.Head head;
    private Handler handler;

    /** Where the next claim begins, or null if no timer is known to be due. */
    private TimerPlace from;

    /** Something has happened that makes a turn worth taking; and one is under way. */
    private boolean nudged, inTurn;

    /** A moving average of the calls that have succeeded, or 0 while there is none to go by. */
    private long tookNanos;

    /** Timers that join no group are coming due, so a claim for whole groups would be for more than can start. */
    private boolean singly;

    private int calls;

    /** How many calls the next claim is for. It follows the backlog, so that a lone timer keeps no other task waiting. */
    private int appetite = 1;

    private static final class Call {
        final List<ClaimTimers.Started> members;
        final Handler handler;
        final long since = Threads.millis();

        Call(List<ClaimTimers.Started> members, Handler handler) {
            this.members = members;
            this.handler = handler;
        }
    }

    TimerLane(TimerPoller poller, TimerClaims claims, Capacity capacity, Runner runner, Threads threads) {
        this.poller = poller;
        this.claims = claims;
        this.capacity = capacity;
        this.runner = runner;
        this.threads = threads;
    }

    synchronized void due(TimerHeads.Head latest, Handler itsHandler, long since) {
        tookNanos = latest == head ? tookNanos : 0;
        head = latest;
        handler = itsHandler;
        lookFrom(new TimerPlace(since, ""));
        nudged = true;
    }

    /**
     * A timer behind a backlog's cursor, such as one that a caller had locked, brings the next claim back to it. Among
     * those of one instant it waits for the backlog's end, or each look would send the claims over the fired ones again.
     */
    private synchronized void lookFrom(TimerPlace place) {
        from = from == null || place.due < from.due || (place.due == from.due && !place.key.isEmpty()) ? place : from;
    }

    synchronized void nudge() {
        nudged = true;
    }

    synchronized boolean isIdle() {
        return from == null && !inTurn && calls == 0 && ready.isEmpty();
    }

    synchronized boolean beginTurn() {
        if (inTurn || !nudged || (from == null && ready.isEmpty())) {
            return false;
        }
        nudged = false;
        inTurn = true;
        return true;
    }

    synchronized void endTurn() {
        inTurn = false;
    }

    void turn() {
        giveBackOverdue();
        TimerHeads.Head of;
        Handler by;
        int queued, wanted;
        synchronized (this) {
            of = head;
            by = handler;
            queued = ready.size();
            wanted = queued > 0 ? queued : appetite;
        }
        Trigger sample = of.entry.trigger(new BatchId(of.taskId, 1, "", 0, false), "", null);
        Deque<Capacity.Slot> slots = new ArrayDeque<>();
        try {
            takeSlots(sample, wanted, slots);
            if (slots.isEmpty()) {
                return;
            }
            if (queued == 0) {
                claim(of, by, slots.size());
            }
            for (Call call; !slots.isEmpty() && (call = next()) != null; ) {
                start(call, slots.remove(), sample);
            }
            nudge();
        } catch (SQLException e) { // the next look finds them due again
            LOG.debug("Could not claim the timers of {}", of.taskId, e);
        } finally {
            slots.forEach(slot -> free(slot, sample));
        }
    }

    /** For the first it waits in line, as a request does. */
    private void takeSlots(Trigger sample, int wanted, Deque<Capacity.Slot> slots) {
        while (slots.size() < wanted && capacity.enterTimers(sample)) {
            Capacity.Slot slot = capacity.take(sample, slots.isEmpty() ? Capacity.PATIENCE_MS : 0);
            if (slot == null) {
                capacity.leave(Capacity.share(sample));
                return;
            }
            slots.add(slot);
        }
    }

    private void free(Capacity.Slot slot, Trigger sample) {
        slot.release();
        capacity.leave(Capacity.share(sample));
    }

    private void claim(TimerHeads.Head of, Handler by, int slots) throws SQLException {
        int size, wanted;
        TimerPlace begin;
        int all = capacity.size();
        synchronized (this) {
            if (from == null) {
                return;
            }
            size = by.takesGroups && by.transactional && !singly ? of.entry.groupSize : 1;
            // A handler without a transaction counts as started from its claim on, and a limit has few places.
            long ahead = by.transactional && of.entry.limit == null && !singly && tookNanos > 0
                    ? all * TimeUnit.MILLISECONDS.toNanos(AHEAD_MS) / tookNanos
                    : 0;
            wanted = ahead > all ? (int) Math.max(slots, Math.min(Math.min(appetite, MAX_AHEAD), ahead)) : slots;
            begin = from;
            from = null;
        }
        int rows = Math.min(wanted, MAX_CLAIMED / size) * size;
        if (of.entry.limit != null) { // enough to fill its places, and to keep the next turns
            rows = Math.min(rows, 2 * of.entry.limit.size);
        }
        ClaimTimers claim = claims.claim(of, !by.transactional, slots, begin, rows);
        List<Call> made = new ArrayList<>();
        List<ClaimTimers.Started> group = null;
        for (ClaimTimers.Started timer : claim.started) {
            if (timer.alone) { // one that follows a loss must not wait, or it would be blamed for another's
                made.add(timer.afterLoss ? 0 : made.size(), new Call(Collections.singletonList(timer), by));
                continue;
            }
            if (group == null || group.size() == size) {
                group = new ArrayList<>();
                made.add(new Call(group, by));
            }
            group.add(timer);
        }
        boolean full = !made.isEmpty() && (claim.deferred || claim.next != null);
        synchronized (this) {
            if (full) {
                lookFrom(claim.deferred ? begin : claim.next);
            }
            singly = claim.started.stream().anyMatch(timer -> timer.alone);
            appetite = full ? 2 * wanted : Math.max(1, made.size());
        }
        queue(made);
    }

    private void queue(List<Call> made) {
        synchronized (this) {
            ready.addAll(made);
        }
        if (capacity.draining.isDone()) {
            giveBack();
        }
    }

    private synchronized Call next() {
        calls += ready.isEmpty() ? 0 : 1;
        return ready.poll();
    }

    void giveBack() {
        claims.forgo(takeWaiting(0), Failure.shutdown());
    }

    /**
     * While an attempt waits here, no other executor can make it, and no move or pause takes effect. Handlers that hang may
     * keep the slots for ever. This reason spends no retry and has each timer come back alone, so no split is made afresh.
     */
    private void giveBackOverdue() {
        claims.forgo(takeWaiting(READY_MS), new Failure(Reason.SUPERSEDED, "it has waited too long for a slot"));
    }

    private synchronized List<ClaimTimers.Started> takeWaiting(long millis) {
        List<ClaimTimers.Started> all = new ArrayList<>();
        ready.removeIf(call -> Threads.millis() - call.since >= millis && all.addAll(call.members));
        singly |= !all.isEmpty();
        tookNanos = all.isEmpty() ? tookNanos : 0;
        return all;
    }

    private void start(Call call, Capacity.Slot slot, Trigger sample) {
        poller.hurry(TimerPoller.AFTER_FIRING_MS);
        Runnable end = () -> {
            free(slot, sample);
            synchronized (this) {
                calls--;
                nudged = true;
                if (head.entry.limit != null) { // its places are free, and the next timers need not wait for a look
                    lookFrom(new TimerPlace(call.members.get(0).due, ""));
                }
            }
        };
        Failure unstarted = Failure.in(() -> threads.run(() -> {
            try {
                again(call, claims.call(call.members, group -> perform(slot, group, call.handler)));
            } finally {
                end.run();
                poller.deal();
            }
        }));
        if (unstarted != null) {
            claims.forgo(call.members, unstarted.as(Reason.INTERRUPTED, "the executor could not start a thread"));
            end.run();
        }
    }

    private void perform(Capacity.Slot slot, List<Attempt> group, Handler by) {
        long began = System.nanoTime();
        runner.runIn(slot, group, by);
        long took = System.nanoTime() - began;
        if (group.get(0).failureOfCall() == null) {
            synchronized (this) {
                tookNanos = tookNanos == 0 ? took : tookNanos + (took - tookNanos) / 8;
            }
        }
    }

    /** If a member has dropped out, that explains the failure. Otherwise halving finds the timer that fails. */
    private void again(Call failed, List<ClaimTimers.Started> left) {
        int half = left.size() == failed.members.size() ? left.size() / 2 : 0;
        queue(Stream.of(left.subList(0, half), left.subList(half, left.size()))
                .filter(members -> !members.isEmpty())
                .map(members -> new Call(members, failed.handler))
                .collect(Collectors.toList()));
    }
}

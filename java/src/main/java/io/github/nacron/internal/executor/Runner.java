package io.github.nacron.internal.executor;

import io.github.nacron.internal.history.HistoryReader;
import io.github.nacron.internal.ledger.Attempt;
import io.github.nacron.internal.ledger.Budget;
import io.github.nacron.internal.ledger.Ledger;
import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.HistoryAnswer;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Position;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;

/** This process's one claim or attempt for each run, which does not depend on the request that asked for it. */
final class Runner {
    /** How long a request waits for its attempt before it is answered "running". */
    private static final long HOLD_MS = 10_000;
    /** For so short a time, waiting for a slot or for an instant costs less than being sent again. */
    static final long BRIEF_MS = 1000;
    /** How many of a task's runs are read from the ledger, to tell whether it is short. */
    private static final int RECALLED_RUNS = 5;

    private final Ledger ledger;
    private final Budget budget;
    private final Threads threads;
    private final Capacity capacity;
    private final Attempts attempts;
    private final Map<String, Execution> executions = new HashMap<>();

    private static final class Execution {
        final CompletableFuture<Answer> answer = new CompletableFuture<>();
        /**
         * A caller was told "running" after being held, and has yet to come back. If it ends just then it is
         * kept a moment, since only its own answer says what the attempt did.
         */
        boolean awaited;
    }

    Runner(Ledger ledger, Budget budget, Threads threads, Capacity capacity, Attempts attempts) {
        this.ledger = ledger;
        this.budget = budget;
        this.threads = threads;
        this.capacity = capacity;
        this.attempts = attempts;
    }

    Answer trigger(Trigger t, Handler handler) {
        String key = BatchId.of(t.taskId, t.triggerTime, t.id().part) + " " + t.shardIndex;
        Execution execution;
        synchronized (this) {
            execution = executions.get(key);
            if (execution != null && execution.answer.isDone()) {
                executions.remove(key);
                execution = t.wait ? execution : null;
            }
            if (execution == null) {
                Answer refused = capacity.enter(t.taskId, false);
                if (refused != null) {
                    return refused;
                }
                execution = start(key, t, handler);
            } else if (t.wait) {
                execution.awaited = false;
            } else {
                return Answer.running(0);
            }
        }
        Threads.await(execution.answer, HOLD_MS);
        synchronized (this) {
            if (!execution.answer.isDone()) {
                execution.awaited = true;
                return new Answer(Answer.RUNNING);
            }
        }
        try {
            return execution.answer.join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof Refusal ? (Refusal) e.getCause() : e;
        }
    }

    private Execution start(String key, Trigger t, Handler handler) {
        Execution execution = new Execution();
        executions.put(key, execution);
        Consumer<Runnable> finish = settle -> {
            synchronized (this) {
                capacity.leave(t.taskId);
                settle.run();
                if (execution.awaited) {
                    threads.after(BRIEF_MS, () -> forget(key, execution));
                } else {
                    forget(key, execution);
                }
            }
        };
        Failure unstarted = Failure.in(() -> threads.run(() -> {
            try {
                Answer answer = claimAndRun(t, handler);
                finish.accept(() -> execution.answer.complete(answer));
            } catch (RuntimeException | Error e) {
                finish.accept(() -> execution.answer.completeExceptionally(e));
            }
        }));
        if (unstarted != null) {
            finish.accept(() -> execution.answer.complete(Answer.busy(Reason.FULL)));
        }
        return execution;
    }

    private synchronized void forget(String key, Execution execution) {
        executions.remove(key, execution);
    }

    private Answer claimAndRun(Trigger t, Handler handler) {
        long received = Threads.millis();
        Capacity.Slot slot = capacity.join(t);
        try {
            Answer answer = handler.transactional && t.limit == null && capacity.isSoon(slot)
                    ? claimAhead(t, handler, slot, received)
                    : null;
            if (answer != null) {
                return answer;
            }
            Capacity.Slot granted = awaitSlot(t, slot);
            if (granted == null) {
                return Answer.busy(Reason.FULL);
            }
            slot = granted;
            Function<Attempt, Answer> perform = attempt -> perform(attempt, handler, granted, received);
            answer = ledger.claim(t, !handler.transactional, false, perform);
            if (!answer.reason.equals(Reason.EARLY) || answer.retryAfterMs > BRIEF_MS) {
                return answer;
            }
            Threads.pause(answer.retryAfterMs);
            return ledger.claim(t, !handler.transactional, false, perform);
        } catch (SQLException e) {
            Answer answer = Answer.busy(Reason.DATABASE);
            answer.error = e.getMessage();
            return answer;
        } finally {
            slot.release();
        }
    }

    /**
     * A claim costs the database much the same for one run as for a hundred. If each waited for its slot, a claim could
     * carry no more runs than had just ended. So a run that is about to get a slot is claimed while it waits.
     *
     * <p>Only a handler with a transaction is: one without counts as started from its claim on, and might start after a
     * cancel. And only a first attempt is, so that the claims which are given back, or lost with this process, never add up
     * to a retry. Under a limit, it would keep a place from a run that has a slot. It returns null for a run that must have its slot first.
     */
    private Answer claimAhead(Trigger t, Handler handler, Capacity.Slot slot, long received) throws SQLException {
        AtomicBoolean claimed = new AtomicBoolean();
        Answer answer = ledger.claim(t, false, true, attempt -> {
            claimed.set(true);
            if (capacity.awaitAhead(slot)) {
                return perform(attempt, handler, slot, received);
            }
            boolean draining = capacity.draining.isDone();
            Answer declined = attempt.decline(
                    draining
                            ? Failure.shutdown()
                            : new Failure(Reason.INTERRUPTED, "it was claimed ahead of a slot, and none came free"));
            return declined.status.equals(Answer.FAILURE) && declined.outcome.isEmpty()
                    ? Answer.busy(draining ? Reason.DRAINING : Reason.FULL) // this sends it to another instance
                    : declined;
        });
        return claimed.get() || !(answer.reason.equals(Reason.FULL) || answer.reason.equals(Reason.EARLY))
                ? answer
                : null;
    }

    private Answer perform(Attempt attempt, Handler handler, Capacity.Slot slot, long received) {
        long waited = Threads.millis() - received;
        runIn(slot, Collections.singletonList(attempt), handler);
        Answer answer = attempt.answer();
        Position position = attempt.trigger.position;
        if (position != null && position.reached != 0) { // a dispatcher has reached the moment at which it sends
            answer.startedAt = position.reached + waited;
        }
        return answer;
    }

    /** Calls the handler for one attempt or a group, and frees the slot once that has returned. */
    void runIn(Capacity.Slot slot, List<Attempt> group, Handler handler) {
        Attempt first = group.get(0);
        try {
            capacity.stoppably(first::stop, () -> {
                attempts.make(group, handler);
                return null;
            });
        } finally {
            backOffIfStarved(first.failureOfCall());
            slot.end(first.returned(), first.failureOfCall());
        }
        if (handler.transactional && first.failureOfCall() != null) {
            first.watchAbandoned(() -> slot.missed);
        }
    }

    /** Short of a shutdown, an interruption that has no cause is a wait for a connection that ran out of time. */
    private void backOffIfStarved(Failure f) {
        if (f != null
                && f.reason.equals(Reason.INTERRUPTED)
                && !capacity.draining.isDone()
                && (f.getCause() == null || Budget.gotNoConnection(f))) {
            budget.backOff(f.getMessage());
        }
    }

    /**
     * Null if there is no room. Before it turns away a task that this process has not run, as after a restart, it asks
     * the ledger whether that has been short.
     */
    private Capacity.Slot awaitSlot(Trigger t, Capacity.Slot joined) {
        Capacity.Slot slot = capacity.await(joined, Capacity.PATIENCE_MS);
        if (slot != null || !capacity.isStranger(t)) {
            return slot;
        }
        try {
            capacity.introduce(t.taskId, recall(t.taskId));
        } catch (SQLException e) {
            return null; // it is asked again when the run is sent again
        }
        return capacity.take(t, 0);
    }

    /** How long the task's last runs took, oldest first. */
    private List<Long> recall(String taskId) throws SQLException {
        History query = new History();
        query.recent = new History.RecentQuery();
        query.recent.taskIds = Collections.singletonList(taskId);
        query.recent.count = RECALLED_RUNS;
        HistoryAnswer past = HistoryReader.read(ledger.history(Capacity.PATIENCE_MS), query);
        List<Long> runs = new ArrayList<>();
        for (HistoryAnswer.RunSummary run : past.recent.getOrDefault(taskId, Collections.emptyList())) {
            long took = run.finishedAt - run.startedAt;
            if (run.startedAt != 0 && (run.outcome.equals(Outcome.SUCCEEDED) || took > Paces.SHORT_MS)) {
                runs.add(0, took);
            }
        }
        return runs;
    }
}

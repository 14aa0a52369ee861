package io.github.nacron.internal.executor;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.nacron.internal.ledger.Budget;
import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.SyncAnswer;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Supervisor;
import io.github.nacron.internal.work.Threads;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.transaction.support.TransactionTemplate;

/** Runs this instance's copies of broadcast tasks, retries included. It touches no ledger. */
final class Broadcasts {
    private static final Logger LOG = LoggerFactory.getLogger(Broadcasts.class);
    private static final int MAX_MARKS = 10_000, MAX_SHOWN = 200;
    /** So many copies that were each replaced by the next count as a failure, since none did its work. */
    private static final int REPLACED_IN_A_ROW = 3;

    private final Budget budget;
    private final Threads threads;
    private final Capacity capacity;
    private final ObjectMapper json;
    private final Activity activity;
    private final Map<String, Mark> marks = new HashMap<>();
    private final long began = System.currentTimeMillis();
    /** The highest instant of the marks that were dropped. */
    private long forgotten;

    /** All that an instance knows of a task. */
    private static final class Mark {
        /** The highest instant that was started or skipped here. */
        long taken;

        final List<Copy> copies = new ArrayList<>();
        /** The latest copy that failed, or null. It is replaced and never changed, since an answer may hold it. */
        SyncAnswer.ShownMark failed;
        /** How many of the last copies were replaced. */
        int replaced;

        /** Records how a copy has gone. No ledger does, so the info route tells of it. */
        void ended(Trigger t, Failure f) {
            replaced = f != null && f.reason.equals(Reason.REPLACED) ? replaced + 1 : 0;
            if ((f == null && failed == null) || (replaced > 0 && replaced < REPLACED_IN_A_ROW)) {
                return;
            }
            SyncAnswer.ShownMark next = new SyncAnswer.ShownMark();
            next.over = f == null;
            next.count = (failed == null ? 0 : failed.count) + (next.over ? 0 : 1);
            next.at = next.over ? failed.at : System.currentTimeMillis();
            next.batchId = next.over ? failed.batchId : t.batchId;
            next.error = next.over ? failed.error : Text.abridge(f.getMessage(), 512);
            failed = next;
        }
    }

    Broadcasts(Budget budget, Threads threads, Capacity capacity, ObjectMapper json, Activity activity) {
        this.budget = budget;
        this.threads = threads;
        this.capacity = capacity;
        this.json = json;
        this.activity = activity;
    }

    /** Starts the copy unless it has had its turn, and does not wait for it. */
    synchronized Answer trigger(Trigger t, Handler handler) {
        Mark known = marks.get(t.taskId);
        long ahead = t.triggerTime - System.currentTimeMillis();
        if (t.triggerTime < began) {
            return skipped(Reason.STARTING);
        }
        if (known != null && t.triggerTime <= known.taken) {
            return new Answer(Answer.DUPLICATED);
        }
        if (known == null && t.triggerTime <= forgotten) {
            return skipped(Reason.MISFIRE);
        }
        if (ahead > Runner.BRIEF_MS) {
            return Answer.busy(Reason.EARLY, ahead);
        }
        if (known == null && marks.size() >= MAX_MARKS && !forgetOne()) {
            return Answer.busy(Reason.FULL);
        }
        Mark mark = known == null ? new Mark() : known;
        List<Copy> replaced = new ArrayList<>(t.overlap.equals(Trigger.ALLOW) ? Collections.emptyList() : mark.copies);
        if (!replaced.isEmpty() && t.overlap.equals(Trigger.QUEUE)) {
            return Answer.busy(Reason.QUEUED);
        }
        if (!replaced.isEmpty() && t.overlap.equals(Trigger.SKIP)) {
            mark.taken = t.triggerTime;
            return skipped(Reason.OVERLAP);
        }
        Answer refused = capacity.enter(t.taskId, !replaced.isEmpty());
        if (refused != null) {
            return refused;
        }
        Capacity.Slot first = replaced.isEmpty() ? capacity.take(t, 0) : null;
        if (replaced.isEmpty() && first == null) {
            capacity.leave(t.taskId);
            return Answer.busy(Reason.FULL);
        }
        mark.taken = t.triggerTime;
        marks.put(t.taskId, mark);
        start(new Copy(t, handler), mark, first, replaced);
        return new Answer(Answer.RUNNING);
    }

    private void start(Copy copy, Mark mark, Capacity.Slot first, List<Copy> replaced) {
        mark.copies.add(copy);
        replaced.forEach(
                old -> old.stopped.complete(new Failure(Reason.REPLACED, "a later broadcast has replaced this one")));
        threads.run(() -> {
            try {
                Failure f = capacity.stoppably(copy.stopped::complete, () -> {
                    // Whatever replaces this copy waits for those too.
                    replaced.forEach(old ->
                            CompletableFuture.anyOf(old.done, copy.stopped).join());
                    return copy.run(first);
                });
                synchronized (this) {
                    if (!capacity.draining.isDone()) {
                        mark.ended(copy.trigger, f);
                    }
                }
                if (f != null && !f.reason.equals(Reason.REPLACED)) {
                    LOG.error(
                            "The broadcast {} failed on this instance: {}",
                            copy.trigger.batchId,
                            f.getMessage(),
                            f.getCause());
                }
            } finally {
                capacity.leave(copy.trigger.taskId); // a shutdown does not wait for an abandoned handler
                copy.holding.thenRun(() -> {
                    synchronized (this) {
                        mark.copies.remove(copy);
                    }
                    copy.done.complete(null);
                });
            }
        });
    }

    /** First those that still fail, and then the latest. */
    synchronized List<SyncAnswer.TaskMarks> marked() {
        List<SyncAnswer.TaskMarks> marked = new ArrayList<>();
        marks.forEach((taskId, mark) -> {
            if (mark.failed != null) {
                SyncAnswer.TaskMarks t = new SyncAnswer.TaskMarks();
                t.taskId = taskId;
                t.failed = mark.failed;
                marked.add(t);
            }
        });
        marked.sort(
                Comparator.comparing((SyncAnswer.TaskMarks t) -> t.failed.over).thenComparingLong(t -> -t.failed.at));
        return marked.subList(0, Math.min(marked.size(), MAX_SHOWN));
    }

    /** Drops the idle mark with the oldest instant, if there is one. */
    private boolean forgetOne() {
        Optional<Map.Entry<String, Mark>> oldest = marks.entrySet().stream()
                .filter(e -> e.getValue().copies.isEmpty())
                .min(Comparator.comparingLong(e -> e.getValue().taken));
        oldest.ifPresent(e -> forgotten = Math.max(forgotten, marks.remove(e.getKey()).taken));
        return oldest.isPresent();
    }

    private static Answer skipped(String reason) {
        Answer answer = new Answer(Answer.SKIPPED);
        answer.outcome = Outcome.SKIPPED;
        answer.reason = reason;
        return answer;
    }

    /** This instance's run of one instant, from its first attempt to its last. */
    private final class Copy {
        final Trigger trigger;
        final Handler handler;
        final CompletableFuture<Failure> stopped = new CompletableFuture<>();
        final CompletableFuture<Void> done = new CompletableFuture<>();
        /** A handler with no transaction cannot be rolled back, so it holds its task until it has returned. */
        CompletableFuture<Void> holding = CompletableFuture.completedFuture(null);
        /** Whether the last attempt got as far as the handler. */
        volatile boolean called;

        Copy(Trigger trigger, Handler handler) {
            this.trigger = trigger;
            this.handler = handler;
        }

        /** It holds no slot between attempts, and makes no further one once a shutdown has begun. */
        Failure run(Capacity.Slot first) {
            int n = 1;
            for (Capacity.Slot slot = first; ; slot = null) {
                if (slot == null && (slot = awaitSlot()) == null) {
                    return stopped.join();
                }
                Failure f = attempt(n, slot);
                if (f != null && !called && Budget.gotNoConnection(f)) {
                    budget.backOff(f.getMessage());
                    continue; // that spends no retry
                }
                if (f == null || n > trigger.retryCount || !awaitRetry(n++)) {
                    return f;
                }
            }
        }

        /** Null once it is stopped. */
        private Capacity.Slot awaitSlot() {
            while (!stopped.isDone()) {
                Capacity.Slot slot = capacity.take(trigger, Capacity.PATIENCE_MS);
                if (slot != null) {
                    return slot;
                }
                Threads.await(stopped, Capacity.PATIENCE_MS / 5);
            }
            return null;
        }

        private boolean awaitRetry(int failures) {
            CompletableFuture<?> ends = CompletableFuture.anyOf(stopped, capacity.draining);
            Threads.await(ends, trigger.backoffMs(failures));
            CompletableFuture.anyOf(ends, holding).join();
            return !ends.isDone();
        }

        private Failure attempt(int number, Capacity.Slot slot) {
            called = !handler.transactional;
            long start = Threads.millis();
            Supervisor supervisor = new Supervisor(threads);
            CurrentRun run = new CurrentRun(trigger, handler, json, number, null, null);
            try {
                stopped.thenAccept(supervisor::stop);
                supervisor.timeOutAfter(trigger.timeoutMs);
                Failure f = supervisor.run(
                        trigger.batchId,
                        handler.transactional ? () -> transact(run, supervisor) : run::call,
                        cause -> {});
                slot.end(supervisor.returned(), f);
                holding = handler.transactional ? holding : slot.freed;
                activity.attempted(handler, f == null ? Answer.SUCCESS : f.reason, Threads.millis() - start);
                return f;
            } finally {
                slot.release();
            }
        }

        private void transact(CurrentRun run, Supervisor supervisor) {
            new TransactionTemplate(handler.manager).executeWithoutResult(status -> {
                called = true;
                Failure own = Failure.in(run::call);
                Failure f = own == null ? supervisor.cause() : own;
                if (f != null) {
                    throw f;
                }
            });
        }
    }
}

package io.github.nacron.internal.executor;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.nacron.internal.ledger.Attempt;
import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import io.github.nacron.internal.work.Traces;
import io.github.nacron.internal.work.Work;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the handler of a claim that was won. */
final class Attempts {
    private static final Logger LOG = LoggerFactory.getLogger(Attempts.class);

    private final Threads threads;
    private final ObjectMapper json;
    private final Activity activity;
    private final Traces traces;

    Attempts(Threads threads, ObjectMapper json, Activity activity, Traces traces) {
        this.traces = traces;
        this.threads = threads;
        this.json = json;
        this.activity = activity;
    }

    /** Calls the handler once for the whole group. Each member that has ended has its answer afterwards. */
    void make(List<Attempt> group, Handler handler) {
        long began = Threads.millis();
        Attempt first = group.get(0);
        List<CurrentRun> runs = new ArrayList<>();
        for (Attempt a : group) {
            runs.add(new CurrentRun(a.trigger, handler, json, a.number(), a, new KeptLog(threads, a::saveLog)));
        }
        Runnable endWatch = watchPace(first, first.trigger);
        Traces.Span span = first.trigger.timer()
                ? traces.begin(
                        first.trigger,
                        first.number(),
                        group.stream().map(a -> a.trace).collect(Collectors.toList()))
                : Traces.Span.NONE;
        Work work = () -> span.around(() -> CurrentRun.call(runs));
        if (handler.transactional) {
            first.transact(handler.manager, work);
        } else {
            first.perform(work);
        }
        span.end(first.failureOfCall());
        long took = Threads.millis() - began;
        for (int i = 0; i < group.size(); i++) {
            if (group.get(i).answer() != null) {
                report(group.get(i), runs.get(i), handler, took);
            }
        }
        endWatch.run();
        for (CurrentRun run : runs) {
            try {
                run.closeLog();
            } catch (SQLException e) {
                LOG.warn("Could not keep the log of {} in the ledger: {}", run, e.getMessage());
            }
        }
    }

    private void report(Attempt attempt, CurrentRun run, Handler handler, long took) {
        attempt.answer().durationMs = took;
        boolean succeeded = attempt.answer().status.equals(Answer.SUCCESS);
        Failure f = attempt.failure() == null ? Failure.ousted() : attempt.failure();
        if (succeeded) {
            LOG.debug("{} succeeded in {} ms", run, took);
        } else {
            LOG.warn("{} did not succeed ({}): {}", run, f.reason, f.getMessage(), f.getCause());
            if (f.getCause() != null) {
                run.keep("the attempt failed", f.getCause());
            }
        }
        activity.attempted(handler, succeeded ? Answer.SUCCESS : f.reason, took);
    }

    /** Has the attempt marked as slow once it outlasts warnAfter. What it returns waits a little for a mark that is due. */
    private Runnable watchPace(Attempt attempt, Trigger t) {
        if (t.warnAfterMs == 0) {
            return () -> {};
        }
        AtomicBoolean decided = new AtomicBoolean();
        CompletableFuture<Void> over = new CompletableFuture<>();
        Future<?> timer = threads.after(t.warnAfterMs, () -> {
            if (!decided.compareAndSet(false, true)) {
                return;
            }
            LOG.warn("{} is taking longer than its warnAfter of {} ms", t.batchId, t.warnAfterMs);
            boolean again = true;
            while (again) {
                again = Failure.in(attempt::markSlow) != null && !Threads.await(over, 1000);
            }
            over.complete(null);
        });
        return () -> {
            timer.cancel(false);
            if (!decided.compareAndSet(false, true) && !Threads.await(over, Executor.SETTLE_MS)) {
                LOG.warn("Could not mark {} as slow in the ledger in time", t.batchId);
            }
            over.complete(null);
        };
    }
}

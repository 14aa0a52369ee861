package io.github.nacron.internal.executor;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.nacron.internal.ledger.Attempt;
import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the handler of a claim that was won. */
final class Attempts {
    private static final Logger LOG = LoggerFactory.getLogger(Attempts.class);

    private final Threads threads;
    private final ObjectMapper json;
    private final Activity activity;

    Attempts(Threads threads, ObjectMapper json, Activity activity) {
        this.threads = threads;
        this.json = json;
        this.activity = activity;
    }

    Answer make(Attempt attempt, Trigger t, Handler handler) {
        long began = Threads.millis();
        KeptLog kept = new KeptLog(threads, attempt::saveLog);
        CurrentRun run = new CurrentRun(t, handler, json, attempt.number(), attempt, kept);
        Runnable endWatch = watchPace(attempt, t);
        Answer answer =
                handler.transactional ? attempt.transact(handler.manager, run::call) : attempt.perform(run::call);
        answer.durationMs = Threads.millis() - began;
        boolean succeeded = answer.status.equals(Answer.SUCCESS);
        Failure f = attempt.failure() == null ? Failure.ousted() : attempt.failure();
        if (succeeded) {
            LOG.debug("{} succeeded in {} ms", run, answer.durationMs);
        } else {
            LOG.warn("{} did not succeed ({}): {}", run, f.reason, f.getMessage(), f.getCause());
            if (f.getCause() != null) {
                run.keep("the attempt failed", f.getCause());
            }
        }
        activity.attempted(handler, succeeded ? Answer.SUCCESS : f.reason, answer.durationMs);
        endWatch.run();
        run.endCapture();
        try {
            kept.close();
        } catch (SQLException e) {
            LOG.warn("Could not keep the log of {} in the ledger: {}", run, e.getMessage());
        }
        return answer;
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

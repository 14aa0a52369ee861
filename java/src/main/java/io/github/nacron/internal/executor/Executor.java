package io.github.nacron.internal.executor;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.nacron.internal.history.HistoryReader;
import io.github.nacron.internal.history.Source;
import io.github.nacron.internal.ledger.Budget;
import io.github.nacron.internal.ledger.Ledger;
import io.github.nacron.internal.ledger.TimerRoute;
import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Check;
import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.HistoryAnswer;
import io.github.nacron.internal.protocol.Notes;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.SyncAnswer;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.protocol.TimersAnswer;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import io.github.nacron.internal.work.Traces;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Does what the routes are asked, from when its ledger is open until it has drained. */
public final class Executor {
    private static final Logger LOG = LoggerFactory.getLogger(Executor.class);
    /** How long the records of an attempt that has ended are waited for. */
    static final long SETTLE_MS = 5000;

    private static final long READ_MS = 10_000;

    final Ledger ledger;
    final Map<String, Handler> handlers = new TreeMap<>();

    private final Threads threads;
    private final ObjectMapper json;
    private final Activity activity;
    private final Budget budget;
    private final Capacity capacity;
    private final Runner runner;
    private final TimerPoller poller;
    private final Semaphore readers = new Semaphore(2, true);
    /** Null until the application is ready. */
    private volatile Broadcasts broadcasts;

    public Executor(
            Ledger ledger,
            List<Handler> handlers,
            Budget budget,
            ObjectMapper json,
            Threads threads,
            Activity activity,
            Traces traces) {
        this.ledger = ledger;
        this.budget = budget;
        this.threads = threads;
        this.json = json;
        this.activity = activity;
        handlers.forEach(h -> this.handlers.put(h.name, h));
        capacity = new Capacity(budget::handlers, budget::most, activity);
        runner = new Runner(ledger, budget, threads, capacity, new Attempts(threads, json, activity, traces));
        poller = new TimerPoller(ledger.timers, this.handlers, capacity, runner, threads);
    }

    /** The services are those that it registers as. One that does not register itself {@code learns} others from dispatchers. */
    public void takeRuns(Map<String, String> tags, List<String> services, boolean learns) {
        broadcasts = new Broadcasts(budget, threads, capacity, json, activity);
        poller.start(tags, services, learns);
    }

    /** Hears that a transaction in this process has set a timer for that instant, or with 0 for now. */
    public void timerSet(long at) {
        poller.expect(at);
    }

    SyncAnswer sync(Sync sync) throws SQLException {
        SyncAnswer answer = ledger.sync(sync);
        poller.synced(sync);
        return answer;
    }

    boolean ready() {
        return broadcasts != null && !capacity.draining.isDone();
    }

    List<SyncAnswer.TaskMarks> broadcastMarks() {
        return broadcasts == null ? Collections.emptyList() : broadcasts.marked();
    }

    Answer trigger(Trigger t) {
        BatchId.refuseTimer(t.id().part);
        Handler handler = handlers.get(t.executorMethod);
        if (handler == null) {
            throw new Refusal(
                    Refusal.Code.UNKNOWN_HANDLER,
                    "this executor has no handler " + Text.quote(t.executorMethod) + "; it has "
                            + Text.clip(handlers.keySet().toString(), 2000));
        }
        Answer answer = broadcasts == null
                ? Answer.busy(Reason.STARTING)
                : t.broadcast ? broadcasts.trigger(t, handler) : runner.trigger(t, handler);
        if (answer.status.equals(Answer.BUSY)) {
            activity.listeners.forEach(l -> l.declined(answer.reason));
        }
        return answer;
    }

    HistoryAnswer history(History query) throws SQLException {
        Source source = ledger.history(READ_MS);
        return inTurn(() -> HistoryReader.read(source, query));
    }

    TimersAnswer timers(Timers request) throws SQLException {
        TimerRoute route = new TimerRoute(ledger, READ_MS);
        TimersAnswer answer = inTurn(() -> route.serve(request));
        if (answer.changed > 0) {
            poller.changed();
        }
        return answer;
    }

    private interface Read<T> {
        T make() throws SQLException;
    }

    private <T> T inTurn(Read<T> read) throws SQLException {
        if (!awaitTurn(READ_MS)) {
            throw new SQLTimeoutException("other reads of the history kept it busy");
        }
        try {
            return read.make();
        } finally {
            readers.release();
        }
    }

    void note(List<Notes.Note> notes) throws SQLException {
        Runnable leave = budget.enter(Budget.Lane.CHORES, READ_MS);
        try {
            ledger.note(notes);
        } finally {
            leave.run();
        }
    }

    Check.Result check(Check check) {
        Check.Result result = new Check.Result();
        result.receivedAt = System.currentTimeMillis();
        long patience = check.timeoutMs == 0 ? READ_MS : Math.min(check.timeoutMs, READ_MS);
        long deadline = Threads.millis() + patience;
        Failure unread = new Failure(Reason.ERROR, "reads of the history kept the ledger busy");
        if (awaitTurn(patience)) {
            try {
                // If the read hangs, the proof has time left to tell a ledger that is busy from one that is away.
                unread = Failure.in(() -> {
                    HistoryAnswer read = HistoryReader.read(ledger.history(patience / 2), new History());
                    result.ledger = read.ledger;
                    result.now = read.now;
                    result.readAt = System.currentTimeMillis();
                });
                Runnable leave = budget.enter(Budget.Lane.CHORES, Math.max(1, deadline - Threads.millis()));
                try {
                    ledger.check(Math.max(1, deadline - Threads.millis()), result);
                } finally {
                    leave.run();
                }
            } catch (SQLTimeoutException e) {
                unread = Failure.of(e);
            } finally {
                readers.release();
            }
        }
        if (unread != null && result.state.equals(Check.SOUND)) {
            result.state = Check.UNPROVEN;
            result.error = unread.getMessage();
        }
        result.answeredAt = System.currentTimeMillis();
        return result;
    }

    private boolean awaitTurn(long millis) {
        try {
            return readers.tryAcquire(millis, TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    /** From now on it answers "busy". */
    public void refuseRuns() {
        capacity.drain(0);
    }

    /** Waits for the handlers and rolls the rest back, which spends no retry. */
    public void close(Duration patience) {
        refuseRuns();
        CompletableFuture<Void> givenBack = poller.giveBack();
        if (!capacity.drain(patience.toMillis())) {
            LOG.warn("Rolling back the handlers that are still running after {} ms", patience.toMillis());
            capacity.interrupt();
            capacity.drain(SETTLE_MS);
        }
        Threads.await(givenBack, SETTLE_MS);
        budget.stop();
        ledger.close();
    }
}

package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.rules.Abandoned;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.OutcomeRow;
import io.github.nacron.internal.rules.Slow;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Supervisor;
import io.github.nacron.internal.work.Threads;
import io.github.nacron.internal.work.Work;
import java.sql.SQLException;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.springframework.transaction.PlatformTransactionManager;

/** A claim that this process has won. Its owner calls {@link #transact} or {@link #perform}, once. */
public final class Attempt {
    private static final long BEGIN_MS = 10_000;

    final Ledger ledger;
    final Trigger trigger;
    final AttemptRow row;
    final Supervisor supervisor;
    final Steps steps = new Steps(this);
    private volatile String result = "";
    private volatile Failure failure;

    Attempt(Ledger ledger, Trigger trigger, AttemptRow row) {
        this.ledger = ledger;
        this.trigger = trigger;
        this.row = row;
        supervisor = new Supervisor(ledger.db.threads);
    }

    /** Counts a run's attempts from 1. */
    public int number() {
        return row.number;
    }

    /** Sets the JSON that is stored with the run's outcome, if this attempt succeeds. */
    public void setResult(String json) {
        result = json;
    }

    public void stop(Failure cause) {
        supervisor.stop(cause);
    }

    /** Once the attempt has ended, this completes when its handler has returned. */
    public CompletableFuture<?> returned() {
        return supervisor.returned();
    }

    /** Why it did not succeed, once it has ended. */
    public Failure failure() {
        return failure;
    }

    /** Runs the work in a transaction whose last statement inserts the run's outcome. */
    public Answer transact(PlatformTransactionManager manager, Work work) {
        failure = Witnesses.ofEarlierAttempts(this);
        if (failure != null) {
            return ledger.finish(trigger, row, "", failure);
        }
        Transaction transaction = new Transaction(this, manager, (t, s) -> {
            s.insert(
                    Table.BATCH.insert(),
                    values(row.shardTotal, row.batchId, row.key.time, Outcome.SUCCEEDED, "", "", result, row.number)
                            .andNow(s.db.dialect));
            return t.witness();
        });
        supervisor.limit(
                BEGIN_MS, new Failure(Reason.INTERRUPTED, "could not begin a transaction within " + BEGIN_MS + " ms"));
        supervisor.run(
                row.batchId,
                () -> transaction.run(() -> {
                    supervisor.timeOutAfter(trigger.timeoutMs);
                    work.run();
                }),
                transaction::abandon);
        failure = transaction.verdict();
        return failure == null
                ? OutcomeRow.of(row, Outcome.SUCCEEDED).answer(Answer.SUCCESS)
                : ledger.finish(trigger, row, "", failure);
    }

    /** Runs the work with no transaction, and records the outcome afterwards. The work may call {@link #step}. */
    public Answer perform(Work work) {
        failure = Witnesses.ofEarlierAttempts(this);
        if (failure != null) {
            return ledger.finish(trigger, row, "", failure);
        }
        supervisor.timeOutAfter(trigger.timeoutMs);
        Failure own = supervisor.run(row.batchId, work, steps::abandon);
        Failure partial = steps.close();
        failure = partial == null ? ledger.db.failover.spareRetry(own, ledger) : partial;
        failure = failure == null ? steps.checkKept() : failure;
        return new Lingering(this, result).record();
    }

    /** Returns null once the step has taken effect, now or earlier. */
    public Failure step(PlatformTransactionManager manager, String key, Work work) {
        return steps.run(manager, key, work);
    }

    /** Records that the attempt has outlasted its task's warnAfter. */
    public void markSlow() throws SQLException {
        ledger.writer.write(new Slow(trigger.id()));
    }

    /**
     * Follows an attempt whose transaction has failed, in the background, until its handler has returned or the ledger is
     * closed. The run is stuck from when {@code hinders} reports that the handler's slot has been missed.
     */
    public void watchAbandoned(BooleanSupplier hinders) {
        if (returned().isDone()) {
            return;
        }
        ledger.db.threads.run(() -> {
            for (boolean told = false, over = false; !over && !ledger.closed; ) {
                over = Threads.await(returned(), Lingering.REMIND_MS);
                told |= !over && hinders.getAsBoolean();
                if (told) { // a write that fails is made up for by the next, or by the mark's own end
                    Abandoned word = new Abandoned(trigger.taskId, row, over);
                    Failure.in(() -> ledger.writer.write(word));
                }
            }
        });
    }

    /** Keeps the handler's log, in place of what was saved before. It takes no lock that a frozen executor could keep. */
    public void saveLog(String text) throws SQLException {
        boolean live = supervisor.cause() == null;
        if (live && !ledger.liveLog.tryAcquire()) {
            throw new SQLException("another attempt's log is being saved");
        }
        Runnable leave = () -> {};
        try {
            leave = live ? ledger.db.budget.enter(Budget.Lane.CHORES, 5000) : leave;
            ledger.db.use(5000, s -> {
                s.insert(Table.LOG.upsert(s.db.dialect), values(row.number, text));
                return null;
            });
        } finally {
            leave.run();
            if (live) {
                ledger.liveLog.release();
            }
        }
    }

    /** A row of a table that is keyed by run. */
    Sql values(Object... more) {
        return Table.runRow(ledger.db.env, trigger.taskId, row.key, more);
    }
}

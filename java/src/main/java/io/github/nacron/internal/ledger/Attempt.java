package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.rules.Abandoned;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Finish;
import io.github.nacron.internal.rules.OutcomeRow;
import io.github.nacron.internal.rules.Slow;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Supervisor;
import io.github.nacron.internal.work.Threads;
import io.github.nacron.internal.work.Work;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.springframework.transaction.PlatformTransactionManager;

/**
 * A claim that this process has won. Its owner calls {@link #transact} or {@link #perform}, once. Timers that are called
 * together are a group, and the first of them is called for all.
 */
public final class Attempt {
    private static final long BEGIN_MS = 10_000;

    /** The failures of a group that one of its members may have caused, and that have left nothing behind. */
    private static final List<String> SPLITTING =
            Arrays.asList(Reason.ERROR, Reason.PANIC, Reason.TIMEOUT, Reason.SUPERSEDED);

    public final Trigger trigger;
    final Ledger ledger;
    final AttemptRow row;
    final Supervisor supervisor;
    final Steps steps = new Steps(this);

    /** Those that share its transaction, itself included. */
    List<Attempt> group = Collections.singletonList(this);

    /** Names the span in which its timer was set, or is empty. */
    public String trace = "";

    /** Why this one cannot commit, whatever the others in its group do. */
    volatile Failure excluded;

    volatile Answer answer;
    private volatile String result = "";
    private volatile Failure failure, groupFailure;

    /** See {@link Finish#unbegun}. */
    boolean unbegun;

    /** Its claim is what has set its timer's withoutTx. */
    boolean firstWithoutTx;

    final long madeAt = Threads.millis();

    Attempt(Ledger ledger, Trigger trigger, AttemptRow row, Supervisor supervisor) {
        this.ledger = ledger;
        this.trigger = trigger;
        this.row = row;
        this.supervisor = supervisor;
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

    /** Why the call has failed, if it has. That need not end this attempt, when it was made in a group. */
    public Failure failureOfCall() {
        return groupFailure == null ? failure : groupFailure;
    }

    /** How it has ended. Null for one that is to be called again, because its group has failed. */
    public Answer answer() {
        return answer;
    }

    /** Runs the work in a transaction whose last statement inserts the outcome of each run in the group. */
    public void transact(PlatformTransactionManager manager, Work work) {
        for (Attempt a : group) {
            a.failure = Witnesses.ofEarlierAttempts(a);
            groupFailure = groupFailure == null ? a.failure : groupFailure;
        }
        if (groupFailure == null) {
            groupFailure = commit(manager, work);
            if (groupFailure == null) {
                group.forEach(
                        a -> a.answer = OutcomeRow.of(a.row, Outcome.SUCCEEDED).answer(Answer.SUCCESS));
                return;
            }
            blame(groupFailure);
            if (trigger.limit != null && !Threads.await(returned(), Lingering.GRACE_MS)) {
                linger();
                return;
            }
        }
        ledger.finish(group.stream().filter(a -> a.failure != null).collect(Collectors.toList()));
    }

    /**
     * Only a timer that is alone is charged with what its handler did. Work that may be partly committed ends them all,
     * since a second call would repeat it. That includes a COMMIT whose reply was lost, whose outcomes are then found.
     */
    private void blame(Failure f) {
        boolean whole = group.size() == 1
                || f.reason.equals(Reason.PARTIAL)
                || (!SPLITTING.contains(f.reason) && group.stream().allMatch(a -> a.excluded == null));
        group.forEach(a -> a.failure = whole ? f : a.excluded);
    }

    /**
     * Ending a transaction does not end its handler's call to the bank, so the attempts keep their places under the limit
     * until it has returned. They all end, since halves of the group would be called beside it, and those without a failure
     * of their own spend no retry.
     */
    private void linger() {
        Failure interrupted = new Failure(Reason.INTERRUPTED, groupFailure.getMessage());
        group.forEach(a -> a.failure = a.failure == null ? interrupted : a.failure);
        new Lingering(this).record();
    }

    private Failure commit(PlatformTransactionManager manager, Work work) {
        TimerSeal timers = trigger.timer() ? new TimerSeal(group) : null;
        Transaction transaction = new Transaction(this, manager, (t, s) -> {
            List<Sql> outcomes = group.stream().map(Attempt::success).collect(Collectors.toList());
            if (timers == null) {
                s.insert(Table.BATCH.insert(), outcomes);
            } else {
                timers.write(s, outcomes);
            }
        });
        supervisor.limit(
                BEGIN_MS, new Failure(Reason.INTERRUPTED, "could not begin a transaction within " + BEGIN_MS + " ms"));
        supervisor.run(
                row.batchId,
                () -> transaction.run(() -> {
                    if (timers != null) {
                        timers.enter(transaction.session());
                    }
                    supervisor.timeOutAfter(trigger.timeoutMs);
                    work.run();
                }),
                transaction::abandon);
        Failure f = transaction.verdict();
        if (timers != null && f != null && f.reason.equals(Reason.PARTIAL)) {
            timers.clearStaged(ledger.writer);
        }
        return f;
    }

    private Sql success() {
        return values(row.shardTotal, row.batchId, row.key.time, Outcome.SUCCEEDED, "", "", result, row.number)
                .andNow(ledger.db.dialect);
    }

    /** Gives the claim back, in place of a call of the handler. */
    public Answer decline(Failure cause) {
        ledger.forgo(group, cause);
        return answer;
    }

    /** Ends it without calling its handler. */
    void forgo(Failure cause) {
        failure = cause;
    }

    /** The record of its end. */
    Finish finish(long lingeredMs) {
        Finish finish = failure == null
                ? new Finish(trigger, row, "", "", result, lingeredMs)
                : new Finish(trigger, row, failure.reason, failure.getMessage(), "", lingeredMs);
        finish.unbegun = unbegun;
        return finish;
    }

    /** Runs the work with no transaction, and records the outcome afterwards. The work may call {@link #step}. */
    public void perform(Work work) {
        failure = Witnesses.ofEarlierAttempts(this);
        if (failure != null) {
            unbegun = firstWithoutTx;
            ledger.finish(group);
            return;
        }
        supervisor.timeOutAfter(trigger.timeoutMs);
        Failure own = supervisor.run(row.batchId, work, steps::abandon);
        Failure partial = steps.close();
        failure = partial == null ? ledger.db.failover.spareRetry(own, ledger) : partial;
        failure = failure == null ? steps.checkKept() : failure;
        new Lingering(this).record();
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

    /** The rows of nacron_step by which a witness speaks for the whole group. */
    List<Sql> witnesses(String key) {
        return group.stream()
                .map(a -> a.values(key, a.row.number).andNow(ledger.db.dialect))
                .collect(Collectors.toList());
    }

    /** A row of a table that is keyed by run. */
    Sql values(Object... more) {
        return Table.runRow(ledger.db.env, trigger.taskId, row.key, more);
    }
}

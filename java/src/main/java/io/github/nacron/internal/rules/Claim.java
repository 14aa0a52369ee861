package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Limit;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.PendingKey;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.protocol.Trigger;
import java.util.Collections;
import java.util.List;

/** Asks to start the next attempt at a run. */
public final class Claim extends Op {
    /** How long a run that no dispatcher follows may keep its task from others without working. */
    static final long ABANDONED_AFTER_MS = 60_000;

    private final Trigger trigger;
    private final Key key;
    private final boolean withoutTx;
    private final String executor, instance;

    /** The executor has no slot for it yet, and so wants only a first attempt. */
    public boolean ahead;

    // The result is one of these three.
    public AttemptRow attempt;
    public Refusal refusal;
    public Answer answer;

    /** These would free places under its limit. If it has got none, the executor applies them and asks again. */
    public List<Expire> expired;

    /** For a handler without a transaction, the executor owes a {@link Finish} once it has returned. */
    public Claim(Trigger trigger, boolean withoutTx, String executor, String instance) {
        this(trigger, Key.of(trigger.id()), withoutTx, executor, instance);
    }

    /** The key of a timer's records does not follow from its batch ID. */
    Claim(Trigger trigger, Key key, boolean withoutTx, String executor, String instance) {
        super(trigger.taskId);
        this.withoutTx = withoutTx;
        this.trigger = trigger;
        this.executor = executor;
        this.instance = instance;
        this.key = key;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        List<Range> ranges = Review.trials(task);
        ranges.add(key.range());
        if (!trigger.overlap.equals(Trigger.ALLOW)) {
            ranges.add(task.holder.range());
        }
        for (Key run : task.vouched(trigger.position)) {
            if (trigger.overlap.equals(Trigger.ALLOW) || !run.equals(task.holder)) {
                ranges.add(run.range());
            }
        }
        return ranges;
    }

    @Override
    public List<String> parts() {
        return Retries.parts(key.part);
    }

    @Override
    public String limitRow() {
        return Limit.rowOf(trigger.limit);
    }

    @Override
    public void apply(Records rec, Moment m) {
        attempt = null;
        refusal = null;
        answer = null;
        expired = Collections.emptyList();
        if (trigger.limit != null) {
            rec.count.forget(taskId, waiter -> waiter.key().equals(key), m);
        }
        boolean current = trigger.position == null || rec.task.advance(trigger.position, rec, m);
        Shards run = rec.run(key);
        // This comes before the outcome, or a caller that counts fewer shards would take the run for finished.
        if (run.skipped == null && run.total != 0 && run.total != trigger.shardTotal) {
            refusal = new Refusal(Refusal.Code.SHARD_TOTAL, "this run has " + run.total + " shards");
        } else if (run.outcome(key.shard) != null) {
            answer = run.outcome(key.shard).answer(Answer.DUPLICATED);
            answer.repeated = answer.status.equals(Answer.SKIPPED);
        } else if (key.time < m.prunedBefore) {
            refusal = new Refusal(
                    Refusal.Code.TOO_OLD,
                    "the ledger has pruned the runs before " + m.prunedBefore
                            + ", so it cannot tell whether this one ran");
        } else if (!current) {
            refusal = new Refusal(Refusal.Code.STALE_LIST, "the ledger has another revision of this task; sync first");
        } else if (Retries.stray(rec, key)) {
            refusal = Retries.unrequested();
        } else {
            answer = obstacle(rec, m, run);
            if (answer == null) {
                start(rec, m, run);
            }
        }
    }

    /** A calendar may shift a run to before or after its instant, which stays its key. Only dispatchers know the calendar. */
    private long dueAt() {
        return trigger.dueAt == 0 ? key.time : trigger.dueAt;
    }

    /** Returns the answer that keeps the attempt from starting, if there is one. So do retry and overlap. */
    private Answer obstacle(Records rec, Moment m, Shards run) {
        if (dueAt() > m.now) {
            return Answer.busy(Reason.EARLY, dueAt() - m.now);
        }
        Answer obstacle = null;
        if (run.last(key.shard) != null) {
            obstacle = ahead ? Answer.busy(Reason.FULL) : retry(rec, m, run);
        } else if (!run.started() && !trigger.overlap.equals(Trigger.ALLOW)) {
            obstacle = overlap(rec, m);
        }
        if (obstacle == null && trigger.maxParallel > 0 && run.working(m) + run.lingering(m) >= trigger.maxParallel) {
            return Answer.busy(Reason.QUEUED);
        }
        return obstacle != null || hasPlace(rec, m) ? obstacle : Answer.busy(Reason.LIMIT);
    }

    /** It is asked last of all, so that only a run which could start at once keeps a place from the younger ones. */
    private boolean hasPlace(Records rec, Moment m) {
        if (trigger.limit == null) {
            return true;
        }
        expired = rec.count.release(m);
        return rec.count.admits(taskId, key, dueAt(), trigger.limit.size, m);
    }

    private Answer retry(Records rec, Moment m, Shards run) {
        AttemptRow last = run.last(key.shard);
        if (last.live(m)) {
            return Answer.running(last.number);
        }
        if (last.failure.isEmpty()) {
            rec.lose(last, m);
        }
        rec.setReturned(last, !last.lingers(m), m); // an executor that has lost its lease will not say so
        int spent = AttemptRow.spent(run.attempts(key.shard));
        if (spent > trigger.retryCount) {
            return rec.conclude(last, Outcome.FAILED, last.failure, m).answer(Answer.FAILURE);
        }
        if (last.retryAt > m.now) {
            Answer backoff = Answer.busy(Reason.BACKOFF, last.retryAt - m.now);
            backoff.failures = spent;
            return backoff;
        }
        if (run.attempts(key.shard).stream().anyMatch(a -> a.lingers(m))) {
            return Answer.busy(Reason.QUEUED);
        }
        return trigger.elsewhere && last.executor.equals(executor) ? Answer.busy(Reason.ELSEWHERE, 0) : null;
    }

    /** The ledger only keeps runs apart; it is the dispatchers that present them in order. */
    private Answer overlap(Records rec, Moment m) {
        Shards holder = rec.run(rec.task.holder);
        List<Integer> held = holder.unfinished();
        String reason = Reason.ABANDONED;
        if ((!held.isEmpty() && wanted(holder, m)) || holder.lingering(m) > 0) {
            // Such a holder is no earlier turn of the schedule, which is what skip and replace are about.
            if (Kind.of(holder.key.part).makesUp()) {
                return Answer.busy(Reason.QUEUED);
            }
            // A request for a past instant would otherwise never get its turn.
            boolean later = key.time >= holder.key.time || !key.scheduled();
            if (later && trigger.overlap.equals(Trigger.SKIP)) {
                reach(rec);
                // The holder may have committed since it was read. A skip dated after that would show a run dropped
                // while its task was free.
                Moment read = new Moment(Math.max(dueAt(), m.now - m.lag), m.prunedBefore, m.grace);
                return Retries.passOver(rec, rec.run(key), Reason.OVERLAP, read).answer(Answer.SKIPPED);
            }
            if (!later || !trigger.overlap.equals(Trigger.REPLACE)) {
                return Answer.busy(Reason.QUEUED);
            }
            reason = Reason.REPLACED;
        }
        for (int shard : held) {
            rec.cancel(holder, shard, reason, m);
        }
        return holder.lingering(m) > 0 ? Answer.busy(Reason.QUEUED) : null;
    }

    /** Reports whether anyone still sees to a run that has no outcome. */
    private static boolean wanted(Shards run, Moment m) {
        for (int shard : run.attempted()) {
            AttemptRow a = run.last(shard);
            long active = run.outcome(shard) == null ? Math.max(a.startedAt, a.retryAt) : run.outcome(shard).finishedAt;
            if (a.followed || m.now - active < ABANDONED_AFTER_MS) {
                return true;
            }
        }
        return run.working(m) > 0;
    }

    private void start(Records rec, Moment m, Shards run) {
        AttemptRow previous = run.last(key.shard);
        AttemptRow a = new AttemptRow();
        a.key = key;
        a.number = run.attempts(key.shard).size() + 1;
        a.shardTotal = trigger.shardTotal;
        a.batchId = trigger.batchId;
        a.executor = executor;
        a.instance = instance;
        a.caller = trigger.caller;
        a.startedAt = m.now;
        a.failedAt = withoutTx || trigger.limit != null ? AttemptRow.WITHOUT_TX : 0;
        a.leaseUntil = m.now;
        a.followed = trigger.timer() || trigger.position != null || (previous != null && previous.followed);
        rec.attempts.add(a);
        rec.started.add(a);
        if (trigger.limit != null) {
            rec.count.take(rec, a);
        }
        if (!run.started()) {
            Review.beginTrial(rec, run.key, trigger, m);
            rec.task.holder = run.key;
            if (a.followed) { // so a run has the children that its task had when it started
                trigger.children.forEach(child -> rec.queued.add(PendingKey.of(key.time, key.part, child)));
            }
        }
        if (key.scheduled()) {
            rec.task.latest = Math.max(rec.task.latest, key.time);
        }
        reach(rec);
        attempt = a;
    }

    /** Keeps a later report from moving a schedule's end to before a run that the schedule has fired. */
    private void reach(Records rec) {
        if (trigger.position != null && key.scheduled()) {
            rec.task.reached = Math.max(rec.task.reached, key.time);
        }
    }
}

package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Trigger;
import java.util.Collections;
import java.util.List;

/**
 * Records the end of an attempt that did not commit an outcome itself, or may not have. Applying it again
 * gives the same answer.
 */
public final class Finish extends Op {
    /**
     * Starts the error of an attempt that is {@link #unbegun}. It is in the record because the timer's row may be locked
     * just then, and be settled later by another executor.
     */
    static final String UNBEGUN = "the handler was not called: ";

    private final Trigger trigger;
    private final AttemptRow attempt;
    private final String failure, error, result;
    private final long lingeredMs;

    /** The handler was never called, in an attempt whose claim is what has set its timer's withoutTx. */
    public boolean unbegun;

    public Answer answer;

    /**
     * The failure is empty when a handler without a transaction has succeeded. While such a handler outlasts its attempt,
     * {@code lingeredMs} says by how long: the executor applies this again every few seconds, and with 0 once it has returned.
     */
    public Finish(Trigger trigger, AttemptRow attempt, String failure, String error, String result, long lingeredMs) {
        super(trigger.taskId);
        this.lingeredMs = lingeredMs;
        this.trigger = trigger;
        this.attempt = attempt;
        this.failure = failure;
        this.error = error;
        this.result = result;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return Collections.singletonList(attempt.key.range());
    }

    @Override
    public void apply(Records rec, Moment m) {
        Shards run = rec.run(attempt.key);
        List<AttemptRow> attempts = run.attempts(attempt.key.shard);
        AttemptRow a = attempts.stream()
                .filter(row -> row.number == attempt.number && row.executor.equals(attempt.executor))
                .findAny()
                .orElse(null);
        OutcomeRow o = run.outcome(attempt.key.shard);
        if (a != null && a.failure.isEmpty()) {
            if (o == null) {
                o = end(rec, m, a, attempts);
            } else if (o.attempt != a.number) {
                rec.fail(a, Reason.SUPERSEDED, "", m);
            }
        }
        if (a != null && !a.failure.isEmpty()) {
            rec.setReturned(a, lingeredMs == 0, m);
            if ((lingeredMs >= Stuck.AFTER_MS && a.lingers(m))
                    || (o == null && a.number == attempts.size() && Stuck.stalls(attempts, m))) {
                Stuck.mark(rec, a, Stuck.why(a, trigger.limit != null, m), m);
            }
        }
        if (o != null) {
            boolean mine = a != null && o.attempt == a.number;
            answer = o.answer(!mine ? Answer.DUPLICATED : o.is(Outcome.SUCCEEDED) ? Answer.SUCCESS : Answer.FAILURE);
        } else if (a == null) { // the claim was in doubt, and had not committed
            answer = Answer.busy(Reason.DATABASE, 0);
        } else if (a.number != attempts.size()) {
            answer = Answer.running(attempts.size());
        } else {
            answer = new Answer(Answer.FAILURE);
            answer.reason = a.failure;
            answer.error = a.error;
            answer.attempt = a.number;
            answer.retryAfterMs = Math.max(0, a.retryAt - m.now);
            answer.failures = AttemptRow.spent(attempts);
        }
    }

    /** Closes a live attempt, and returns the run's outcome if that gives it one. */
    private OutcomeRow end(Records rec, Moment m, AttemptRow a, List<AttemptRow> attempts) {
        if (failure.isEmpty()) {
            OutcomeRow o = rec.conclude(a, Outcome.SUCCEEDED, "", m);
            o.result = result;
            return o;
        }
        int before = AttemptRow.spent(attempts);
        rec.fail(a, failure, unbegun && failure.equals(Reason.INTERRUPTED) ? UNBEGUN + error : error, m);
        int after = AttemptRow.spent(attempts);
        if (failure.equals(Reason.PARTIAL) || after > trigger.retryCount) {
            return rec.conclude(a, Outcome.FAILED, failure, m);
        }
        if (after > before) {
            a.retryAt += trigger.backoffMs(after);
        } else if (failure.equals(Reason.INTERRUPTED)) {
            // These are not counted, so only a pause keeps a sick executor from filling the ledger with them.
            a.retryAt += Math.min((a.number - 1) * Answer.ASK_AGAIN_MS, Claim.ABANDONED_AFTER_MS);
        }
        return null;
    }
}

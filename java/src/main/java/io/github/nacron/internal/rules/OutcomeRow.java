package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Outcome;

/** A row of nacron_batch. */
public final class OutcomeRow {
    public final Key key;
    public final int shardTotal;
    public final String batchId;
    public String outcome;
    public String reason = "", error = "", result = "";
    public int attempt;
    public long through, finishedAt;

    public OutcomeRow(Key key, int shardTotal, String batchId) {
        this.key = key;
        this.shardTotal = shardTotal;
        this.batchId = batchId;
        through = key.time;
    }

    /** The outcome that an attempt gives its run. */
    public static OutcomeRow of(AttemptRow a, String outcome) {
        OutcomeRow o = new OutcomeRow(a.key, a.shardTotal, a.batchId);
        o.outcome = outcome;
        o.attempt = a.number;
        return o;
    }

    boolean is(String state) {
        return outcome.equals(state);
    }

    public Answer answer(String status) {
        Answer answer = new Answer(is(Outcome.SKIPPED) ? Answer.SKIPPED : status);
        answer.outcome = outcome;
        answer.reason = reason;
        answer.error = error;
        answer.attempt = attempt;
        return answer;
    }
}

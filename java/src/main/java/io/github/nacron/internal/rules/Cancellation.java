package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Refusal;
import java.util.Collections;
import java.util.List;

/** Ends a run as cancelled, unless it has an outcome: one shard if the ID names one, or else all that are left. */
public final class Cancellation extends Op {
    private final BatchId id;

    // The result is one of these two.
    public Refusal refusal;
    public Answer answer;

    public Cancellation(BatchId id) {
        super(id.taskId);
        this.id = id;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return Collections.singletonList(Key.of(id).range());
    }

    @Override
    public List<String> parts() {
        return Retries.parts(id.part);
    }

    @Override
    public void apply(Records rec, Moment m) {
        refusal = null;
        answer = null;
        Shards run = rec.run(Key.of(id));
        OutcomeRow o = id.sharded ? run.outcome(id.shard) : run.overall();
        if (o != null) {
            answer = o.answer(Answer.DUPLICATED);
        } else if (!run.started()
                && Kind.of(id.part) == Kind.TIMER) { // it has no key yet for an outcome to stop it under
            refusal = new Refusal(Refusal.Code.UNKNOWN_RUN, "this timer has not started; cancel it by its key");
        } else if (!run.started() && id.time < m.prunedBefore) {
            refusal = new Refusal(Refusal.Code.TOO_OLD, "the ledger has pruned this run");
        } else if (Retries.stray(rec, run.key)) {
            refusal = Retries.unrequested();
        } else if (id.sharded && id.shard >= run.total) {
            refusal = new Refusal(Refusal.Code.UNKNOWN_RUN, "this run has not started, or has no such shard");
        } else if (run.total == 0 && (id.time > m.now || rec.task.revision == 0)) {
            refusal =
                    new Refusal(Refusal.Code.UNKNOWN_RUN, "this run is not due yet, or its task is not in this ledger");
        } else {
            for (int shard : id.sharded || run.total == 0 ? Collections.singletonList(id.shard) : run.unfinished()) {
                answer = rec.cancel(run, shard, Reason.REQUESTED, m).answer(Answer.SUCCESS);
            }
        }
    }
}

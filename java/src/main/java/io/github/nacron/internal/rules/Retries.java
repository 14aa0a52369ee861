package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.protocol.Request;
import java.util.Collections;
import java.util.List;

/**
 * The rules for running again what did not succeed. A run has at most one retry, because the retry's part follows from
 * its batch ID. So a run and its retries are a chain, of which only the last can be at work or succeed.
 */
final class Retries {
    private Retries() {}

    /** The run that a request retries, or {@link Key#NONE}. */
    static Key original(Request r) {
        return r.retries.isEmpty() ? Key.NONE : Key.of(BatchId.parse(r.retries));
    }

    /** The part if it is a retry's, whose stored request has the run's shard total. */
    static List<String> parts(String part) {
        return Kind.of(part) == Kind.RETRY ? Collections.singletonList(part) : Collections.emptyList();
    }

    /** What keeps a request for a retry from being stored, or null. */
    static String whyNot(Records rec, Request r) {
        if (r.retries.isEmpty()) {
            return null;
        }
        Shards old = rec.run(original(r));
        OutcomeRow o = old.overall();
        if (!rec.batchId(old.key).equals(r.retries)) {
            return "it is a run of another task";
        }
        if (old.total == 0) {
            return "it has not started, or the ledger has no record of it";
        }
        if (o == null) {
            return "it has no outcome yet";
        }
        return o.is(Outcome.FAILED) || o.is(Outcome.CANCELLED)
                ? null
                : "its outcome is " + o.outcome + ", and not failed or cancelled";
    }

    /**
     * Gives a retry the outcomes of the shards that have succeeded, and returns its shard total. That is 0 if no run of
     * the chain has started, since none has divided the work.
     */
    static int carry(Records rec, Request r, Moment m) {
        Shards old = rec.run(original(r));
        Request earlier = rec.stored(old.key.part);
        int total = old.started() ? old.total : earlier == null ? 0 : earlier.shardTotal;
        for (int shard = 0; shard < total; shard++) {
            if (old.outcome(shard).is(Outcome.SUCCEEDED)) {
                BatchId id = new BatchId(rec.taskId, r.triggerTime, r.part, shard, true);
                rec.decide(new OutcomeRow(Key.of(id), total, id.toString()), Outcome.SUCCEEDED, Reason.CARRIED, m)
                                .result =
                        old.outcome(shard).result;
            }
        }
        return total;
    }

    /** A record under the part of a retry that is not stored would repeat shards, and stand in the way of the real one. */
    static boolean stray(Records rec, Key key) {
        return Kind.of(key.part) == Kind.RETRY && rec.requestFor(key) == null;
    }

    static Refusal unrequested() {
        return new Refusal(Refusal.Code.UNKNOWN_RUN, "nobody has requested this retry");
    }

    /**
     * Gives up a run that has not started and has no outcome. A retry is cancelled where another run would be skipped,
     * so that it keeps the shards which it has carried and can be retried in its turn.
     */
    static OutcomeRow passOver(Records rec, Shards run, String reason, Moment m) {
        if (Kind.of(run.key.part) != Kind.RETRY) {
            return rec.skip(run.key, run.key.time, reason, m);
        }
        run.total = Math.max(run.total, 1);
        OutcomeRow o = null;
        for (int shard : run.unfinished()) {
            o = rec.cancel(run, shard, reason, m);
        }
        return o;
    }
}

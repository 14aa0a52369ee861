package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

/** A run outside the schedule: a child's, or one that somebody asked for. */
public final class Request {
    public String part = "", retries = "";
    public long triggerTime, since;
    public Raw params;
    public Parent parent;
    /** Set by the ledger, for a retry of a run that had started. */
    public int shardTotal;

    void check() {
        BatchId.checkPart(part, Math.max(triggerTime, 1));
        if (params != null) {
            Limits.within("the bytes of params", Text.bytes(params.text), 0, Limits.PARAMS_BYTES);
        }
        if (parent != null) {
            parent.check();
        }
        if (!retries.isEmpty() || Kind.of(part) == Kind.RETRY) {
            BatchId id = BatchId.parse(retries);
            BatchId.refuseTimer(id.part);
            require(!id.sharded, "a retry is of a whole run, and retries names a shard");
            require(
                    part.equals(BatchId.retryPart(retries)) && triggerTime == id.time,
                    "a retry of " + retries + " has the part " + BatchId.retryPart(retries) + " and the trigger time "
                            + id.time);
        }
    }
}

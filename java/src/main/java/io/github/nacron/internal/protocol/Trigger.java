package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Asks for the next attempt at a run. */
public final class Trigger extends Message {
    public static final String QUEUE = "queue", SKIP = "skip", REPLACE = "replace", ALLOW = "allow";
    /** A task's 100, and the attempt that one in sharding mode gets after them. */
    private static final int MAX_RETRIES = 101;

    /** The child by which a ledger remembers that a run has downstream steps. It comes on top of a task's own. */
    private static final String AFTER_CHILD = "nacron:after";

    public String batchId = "", taskId = "", executorMethod = "", caller = "";
    public long triggerTime, warnAfterMs;
    public long timeoutMs = 30_000, retryDelayMs = 1000, retryMaxDelayMs = 300_000;
    public int retryCount, shardIndex, maxParallel;
    public int shardTotal = 1;
    public String overlap = QUEUE;
    public Raw params = Raw.EMPTY_OBJECT;
    public Parent parent;
    public List<UpstreamRun> upstream = Collections.emptyList();
    public Limit limit;

    /** If it is not 0, the run may start then in place of its trigger time, because a calendar has shifted it. */
    public long dueAt;

    public List<String> children = Collections.emptyList();
    public boolean broadcast, elsewhere, wait;
    public Position position;

    private BatchId id;
    private boolean timer;

    /** Its params are a timer's own, which code has written, and not a task list's. */
    boolean ownParams;

    static Trigger ofTimer(BatchId id) {
        Trigger t = new Trigger();
        t.id = id;
        t.timer = true;
        t.batchId = id.toString();
        t.taskId = id.taskId;
        t.triggerTime = id.time;
        t.overlap = ALLOW;
        return t;
    }

    public boolean hasOwnParams() {
        return ownParams;
    }

    /** Reports whether the executor has made it from a timer's row. Its caller is then the timer's key. */
    public boolean timer() {
        return timer;
    }

    /** Set by {@link #check}. */
    public BatchId id() {
        return id;
    }

    @Override
    public void check() {
        require(
                !batchId.isEmpty() && !taskId.isEmpty() && !executorMethod.isEmpty() && triggerTime != 0,
                "batchId, taskId, executorMethod and triggerTime are all required");
        id = BatchId.parse(batchId);
        require(
                id.taskId.equals(taskId) && id.time == triggerTime,
                "batchId must start with this request's <taskId>@<triggerTime>");
        Limits.within("shardTotal", shardTotal, 1, Limits.SHARDS);
        Limits.within("shardIndex", shardIndex, 0, shardTotal - 1);
        require(id.shard == shardIndex && (shardTotal == 1 || id.sharded), "batchId must end in #shard-<shardIndex>");
        require(!broadcast || (id.part.isEmpty() && !id.sharded), "a broadcast has no parts or shards");
        require(
                Arrays.asList(QUEUE, SKIP, REPLACE, ALLOW).contains(overlap),
                "overlap must be queue, skip, replace or allow");
        Limits.within("retryCount", retryCount, 0, MAX_RETRIES);
        Limits.within("maxParallel", maxParallel, 0, Integer.MAX_VALUE);
        Limits.within("timeoutMs", timeoutMs, 0, Limits.MILLIS);
        Limits.within("warnAfterMs", warnAfterMs, 0, Limits.MILLIS);
        Limits.within("retryDelayMs", retryDelayMs, 0, Limits.MILLIS);
        Limits.within("retryMaxDelayMs", retryMaxDelayMs, 0, Limits.MILLIS);
        Limits.within("the bytes of params", Text.bytes(params.text), 0, Limits.PARAMS_BYTES);
        Limits.within("the bytes of caller", Text.bytes(caller), 0, 255);
        Limits.within("the number of children", children.size() - (children.contains(AFTER_CHILD) ? 1 : 0), 0, 100);
        children.forEach(BatchId::checkTask);
        require(dueAt >= 0, "dueAt must not be negative");
        UpstreamRun.check(upstream);
        if (limit != null) {
            require(!broadcast, "a broadcast has no ledger, and so no limit");
            limit.check();
        }
        if (parent != null) {
            parent.check();
        }
    }

    /** The wait after a run's nth failure. */
    public long backoffMs(int failures) {
        long longest = Math.max(retryDelayMs, retryMaxDelayMs);
        long delay = retryDelayMs;
        for (int n = failures; n > 1 && delay < longest; n--) {
            delay *= 2;
        }
        return Math.min(delay, longest);
    }
}

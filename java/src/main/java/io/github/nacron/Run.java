package io.github.nacron;

import java.time.Instant;
import java.util.List;
import java.util.Map;

/** Tells a handler which run it is making an attempt at. Later releases may add methods: mock it, do not implement it. */
public interface Run {
    /** The same in every attempt: the idempotency key for effects outside the transaction. */
    String getBatchId();

    String getTaskId();

    /** In a timer's run, the key that it was set with. Otherwise null. */
    String getKey();

    /** The scheduled instant, or a timer's. Compute from it, not from the clock, so that a late run does the same work. */
    Instant getTriggerTime();

    /** Counts from 1. */
    int getAttempt();

    /** Counts from 0. A run that is not sharded is shard 0 of 1. */
    int getShardIndex();

    int getShardTotal();

    /** In a child's run, the batch ID of its parent. Otherwise null. */
    String getParentBatchId();

    /** In a child's run, the result of each of its parent's shards, which is null for one that left none. Otherwise empty. */
    <T> List<T> getParentResults(Class<T> type);

    /**
     * The run of each task in this one's {@code after}, by task ID. It is empty for a run that has waited for none, such as a
     * timer's or one that was requested for this task itself.
     */
    Map<String, Upstream> getUpstream();

    /**
     * Leaves a value, as JSON, for the task's children and downstream steps. It is stored with the outcome if this attempt succeeds.
     *
     * @throws IllegalArgumentException if it is over 4 KiB, or an equal share of 64 KiB for a run of more than 16 shards
     */
    void setResult(Object result);

    /**
     * Writes a line to the application's log, at INFO, and to the ledger, where the console shows it. As in SLF4J, each
     * {@code {}} stands for an argument, and a last argument that is an exception adds its stack trace. Lines that the
     * handler's own thread logs through SLF4J reach the ledger too; this works from any thread.
     */
    void log(String format, Object... arguments);

    /**
     * Runs the work in a transaction of its own, and takes effect once for each key of a run: on a later attempt, or in
     * a retry of the run, it returns without calling the work. It is for handlers that are not transactional, which
     * call it from one thread at a time. A key is up to 200 bytes.
     *
     * <p>If the step does not commit, it throws what the work threw, or else an unchecked exception that says why, such
     * as that the attempt has ended. Let it pass.
     */
    <E extends Exception> void step(String key, Step<E> work) throws E;

    /** A run that this one has waited for. */
    interface Upstream {
        /** Null if its task has had no instant yet, which counts as skipped. */
        String getBatchId();

        /** {@code succeeded}, {@code failed}, {@code cancelled} or {@code skipped}. */
        String getOutcome();

        /** If it has succeeded, the result of each of its shards, which is null for one that left none. Otherwise empty. */
        <T> List<T> getResults(Class<T> type);
    }

    /** The work of one step. */
    @FunctionalInterface
    interface Step<E extends Exception> {
        void run() throws E;
    }
}

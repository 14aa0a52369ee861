package io.github.nacron.internal.protocol;

/** The reasons that this release gives. They are no enum, because a later release may store others in the same ledger. */
public final class Reason {
    /** Why an executor is busy. */
    public static final String STARTING = "starting",
            DRAINING = "draining",
            FULL = "full",
            DATABASE = "database",
            QUEUED = "queued",
            BACKOFF = "backoff",
            EARLY = "early",
            ELSEWHERE = "elsewhere",
            LIMIT = "limit";
    /** Why an attempt failed. */
    public static final String ERROR = "error",
            PANIC = "panic",
            TIMEOUT = "timeout",
            PARTIAL = "partial",
            LOST = "lost",
            INTERRUPTED = "interrupted",
            SUPERSEDED = "superseded";
    /** Why a run was skipped or cancelled. */
    public static final String OVERLAP = "overlap",
            MISFIRE = "misfire",
            CATCH_UP = "catch_up",
            DISABLED = "disabled",
            RESCHEDULED = "rescheduled",
            REPLACED = "replaced",
            REQUESTED = "requested",
            ABANDONED = "abandoned",
            UPSTREAM = "upstream";
    /** A shard that succeeded in the run which this one retries. */
    public static final String CARRIED = "carried";

    private Reason() {}
}

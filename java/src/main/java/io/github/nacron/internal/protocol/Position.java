package io.github.nacron.internal.protocol;

/** How far a dispatcher has come with a task. */
public final class Position {
    public long revision, confirmedAt, settled, reached, seen, ended, next, latest;

    /**
     * For a schedule that a calendar shifts: the instants up to the first are due, and the run at the instant after that
     * waits until the second, if that is set.
     */
    public long dueThrough, deferredTo;
}

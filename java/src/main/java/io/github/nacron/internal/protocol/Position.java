package io.github.nacron.internal.protocol;

/** How far a dispatcher has come with a task. */
public final class Position {
    public long revision, confirmedAt, settled, reached, seen, ended, next, latest;
}

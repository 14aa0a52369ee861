package io.github.nacron.internal.rules;

/** Asks for the records of the runs with a part at some instants, and for a skipped stretch that covers the first. */
public final class Range {
    public final long from, through;
    public final String part;
    /** Only the earliest attempt and the earliest outcome are needed. */
    public final boolean first;

    Range(long from, long through, String part, boolean first) {
        this.from = from;
        this.through = through;
        this.part = part;
        this.first = first;
    }
}

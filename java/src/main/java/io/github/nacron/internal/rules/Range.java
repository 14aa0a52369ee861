package io.github.nacron.internal.rules;

/** Asks for the records of the runs with a part at some instants, and for a skipped stretch that covers the first. */
public final class Range {
    public final long from, through;
    public final String part;
    /** Only the earliest attempt and the earliest outcome are needed. */
    public final boolean first;

    /** It asks, at one instant, for the records and the requests of every run but a timer's. Only a view does. */
    public final boolean anyPart;

    Range(long from, long through, String part, boolean first) {
        this(from, through, part, first, false);
    }

    static Range anyPart(long instant) {
        return new Range(instant, instant, "", false, true);
    }

    private Range(long from, long through, String part, boolean first, boolean anyPart) {
        this.anyPart = anyPart;
        this.from = from;
        this.through = through;
        this.part = part;
        this.first = first;
    }
}

package io.github.nacron.internal.protocol;

import java.util.stream.Stream;

/** Says why a run exists. Its prefix begins the part of the run's batch ID, and so is stored data. */
public enum Kind {
    SCHEDULED(""),
    /** Somebody asked for it. Any part of no other kind counts as this. */
    MANUAL("#manual"),
    CHILD("#child-"),
    RETRY("#retry-"),
    RERUN("#rerun-"),
    TIMER("#timer-");

    private static final String ONLY = "#only";

    public final String prefix;

    Kind(String prefix) {
        this.prefix = prefix;
    }

    public static Kind of(String part) {
        return part.isEmpty()
                ? SCHEDULED
                : Stream.of(CHILD, RETRY, RERUN, TIMER)
                        .filter(kind -> part.startsWith(kind.prefix))
                        .findAny()
                        .orElse(MANUAL);
    }

    /**
     * The part that a manual request has with the other choice of only, or null for any other request. A ledger stores
     * just the first of the two, since one key is one run.
     */
    public static String twin(String part) {
        if (!part.startsWith(MANUAL.prefix)) {
            return null;
        }
        return part.endsWith(ONLY) ? part.substring(0, part.length() - ONLY.length()) : part + ONLY;
    }

    /** Reports whether such a run does the work of a past run. */
    public boolean makesUp() {
        return this == RETRY || this == RERUN;
    }
}

package io.github.nacron.internal.protocol;

import java.security.SecureRandom;

/**
 * A timer's part is {@code #timer-<digest of its key>-<16 random hexadecimal digits>}. When an operator gives a timer
 * that has started a new run, ".2", ".3" and so on follow.
 */
public final class TimerParts {
    private static final SecureRandom RANDOM = new SecureRandom();

    private TimerParts() {}

    /** What the part of every run of a key's timers begins with. */
    public static String of(String key) {
        return Kind.TIMER.prefix + Text.hex(Text.sha256(key), 8) + "-";
    }

    /** The part of a timer that is being set. */
    public static String fresh(String key) {
        byte[] random = new byte[8];
        RANDOM.nextBytes(random);
        return of(key) + Text.hex(random, random.length);
    }

    /** The part that a timer was set with. All its runs keep their steps under that. */
    public static String origin(String part) {
        int dot = part.indexOf('.');
        return dot < 0 ? part : part.substring(0, dot);
    }

    /** The part of the run that follows this one of the same timer. */
    public static String next(String part) {
        String origin = origin(part);
        return origin + "." + (origin.equals(part) ? 2 : Integer.parseInt(part.substring(origin.length() + 1)) + 1);
    }
}

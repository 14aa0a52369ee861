package io.github.nacron.internal.protocol;

import java.util.List;

/** The limits that more than one message has. */
public final class Limits {
    public static final int REQUEST_BYTES = 4 << 20;
    public static final int PARAMS_BYTES = 64 << 10;
    /** For one shard's result, and for those of all a run's shards. */
    public static final int RESULT_BYTES = 4 << 10, RESULTS_BYTES = 64 << 10;

    public static final int SHARDS = 1000;
    /** The longest length of time: 366 days. */
    static final long MILLIS = 366L * 24 * 3_600_000;
    /** The latest instant that a batch ID can name. */
    public static final long INSTANT = 999_999_999_999_999L;

    /** The end of the year 9999. */
    public static final long TIMER_AT = 253_402_300_799_999L;

    static final int TIMER_KEY_BYTES = 200, GROUP_SIZE = 1000;

    private Limits() {}

    static void within(String field, long value, long least, long most) {
        if (value < least || value > most) {
            throw new Refusal(Refusal.Code.MALFORMED, field + " must be " + least + " to " + most);
        }
    }

    /** Checks the results of one run's shards, and returns their bytes. */
    static int results(String whose, List<Raw> results) {
        int bytes = results.stream().mapToInt(r -> Text.bytes(r.text)).sum();
        within("the number of the results of " + whose, results.size(), 0, SHARDS);
        within("the bytes of the results of " + whose, bytes, 0, RESULTS_BYTES);
        return bytes;
    }
}

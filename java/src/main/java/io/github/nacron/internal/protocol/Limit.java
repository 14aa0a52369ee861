package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

/** Lets at most {@code size} attempts be at work at once, among all those in a ledger whose triggers have its key. */
public final class Limit {
    private static final int MAX_KEY_BYTES = 64, MAX_PLACES = 1000;

    private static final String ROW = "nacron:limit:";

    public String key = "";
    public int size;

    /** The name under which the ledger keeps its count, as if it were a task. Null for no limit. */
    public static String rowOf(Limit limit) {
        return limit == null ? null : ROW + limit.key;
    }

    public static boolean isRow(String taskId) {
        return taskId.startsWith(ROW);
    }

    void check() {
        require(Text.bytes(key) <= MAX_KEY_BYTES, "a limit's key has at most " + MAX_KEY_BYTES + " bytes");
        BatchId.checkTask(key);
        Limits.within("a limit's size", size, 1, MAX_PLACES);
    }
}

package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

import java.util.Arrays;

/** Reads and changes a ledger's timers. Each part is optional, and the changes are made first. */
public final class Timers extends Message {
    public static final String WAITING = "waiting", RUNNING = "running", FAILED = "failed", CHANGED = "changed";
    public static final String FIRE = "fire", MOVE = "move", CANCEL = "cancel";

    /** How many tasks are counted, how many runs of a key are read, and how many timers one retry takes. */
    public static final int MAX_TASKS = 1000, MAX_RUNS = 20, MAX_RETRIED = 1000;

    public Change change;
    public Retry retry;
    public CountsQuery counts;
    public ListQuery list;
    public Name find;

    @Override
    public void check() {
        require(change == null || retry == null, "a request has a change or a retry, and not both");
        if (change != null) {
            change.check();
        }
        if (retry != null) {
            require(retry.to != 0, "retry.to is required");
            BatchId.checkTask(retry.taskId);
            checkBounds(retry.from, retry.to);
        }
        if (counts != null) {
            Limits.within("counts.upTo", counts.upTo, 1, 1_000_000);
            if (!counts.taskId.isEmpty()) {
                BatchId.checkTask(counts.taskId);
            }
            checkBounds(counts.from, counts.to);
        }
        if (list != null) {
            list.check();
        }
        if (find != null) {
            checkName(find.taskId, find.key);
        }
    }

    /** Half a surrogate pair would be stored as a question mark, and so name another timer. */
    public static void checkName(String taskId, String key) {
        BatchId.checkTask(taskId);
        require(
                !key.isEmpty()
                        && Text.bytes(key) <= Limits.TIMER_KEY_BYTES
                        && Text.replaceHalves(key, half -> "").equals(key),
                "a timer's key must be 1 to " + Limits.TIMER_KEY_BYTES + " bytes of UTF-8");
    }

    private static void checkBounds(long from, long to) {
        Limits.within("to", to, 0, Limits.INSTANT);
        Limits.within("from", from, 0, to == 0 ? Limits.INSTANT : to);
    }

    public static class Name {
        public String taskId = "", key = "";
    }

    public static final class Change extends Name {
        public String batchId = "", action = "";
        public long at;

        /** The failure, partial or unknown, that the operator has confirmed. */
        public String risk = "";

        void check() {
            checkName(taskId, key);
            BatchId id = BatchId.parse(batchId);
            require(
                    id.taskId.equals(taskId) && Kind.of(id.part) == Kind.TIMER && !id.sharded,
                    "change.batchId is not that of a timer of this task");
            require(Arrays.asList(FIRE, MOVE, CANCEL).contains(action), "change.action must be fire, move or cancel");
            if (action.equals(MOVE)) {
                Limits.within("change.at", at, 1, Limits.TIMER_AT);
            }
        }
    }

    public static final class Retry {
        public String taskId = "";
        public long from, to;
    }

    public static final class CountsQuery {
        public String taskId = "";
        public int upTo;
        public long from, to;
    }

    public static final class ListQuery {
        public String taskId = "", state = "", after = "";
        public long from, to;
        public int limit;

        void check() {
            BatchId.checkTask(taskId);
            Limits.within("list.limit", limit, 1, 200);
            require(
                    Arrays.asList(WAITING, RUNNING, FAILED).contains(state),
                    "list.state must be waiting, running or failed");
            checkBounds(from, to);
            if (!after.isEmpty()) {
                require(after.matches("(?s)[0-9]{1,18}:.+"), "list.after must be the next of an earlier page");
                checkName(taskId, afterKey());
            }
        }

        public long afterDue() {
            return Long.parseLong(after.substring(0, after.indexOf(':')));
        }

        public String afterKey() {
            return after.substring(after.indexOf(':') + 1);
        }
    }
}

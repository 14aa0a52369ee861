package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Names a run: {@code <taskId>@<scheduled time>}, then any {@code #<part>}, then {@code #shard-<index>}. */
public final class BatchId {
    private static final int MAX_BYTES = 400, MAX_PART_BYTES = 200, MAX_TASK_BYTES = 128;
    // Numbers have one spelling each: two texts for one run would defeat an idempotency key.
    private static final Pattern FORM =
            Pattern.compile("([^@]+)@([1-9][0-9]{0,14})((?:#[A-Za-z0-9_.:-]+)*?)(?:#shard-(0|[1-9][0-9]{0,3}))?");
    // Scripts such as Thai write their vowels as marks. An unassigned character may be a letter that is newer than this
    // JVM.
    private static final Pattern TASK =
            Pattern.compile("(?![\\p{Mn}\\p{Mc}])[\\p{L}\\p{Nd}\\p{Mn}\\p{Mc}\\p{Cn}_.:-]+");

    public final String taskId;
    public final long time;
    /** Empty, or starts with "#". */
    public final String part;
    /** 0 for a run that is not sharded, so that it and the first shard cannot both commit. */
    public final int shard;

    public final boolean sharded;

    public BatchId(String taskId, long time, String part, int shard, boolean sharded) {
        this.taskId = taskId;
        this.time = time;
        this.part = part;
        this.shard = shard;
        this.sharded = sharded;
    }

    public static BatchId parse(String text) {
        Matcher m = FORM.matcher(text);
        if (text.length() > MAX_BYTES || !m.matches() || m.group(3).length() > MAX_PART_BYTES) {
            throw new Refusal(
                    Refusal.Code.MALFORMED,
                    "batch ID " + Text.quote(text)
                            + " is not <taskId>@<scheduled time in epoch ms>[#<part>], with at most " + MAX_PART_BYTES
                            + " bytes of parts");
        }
        checkTask(m.group(1));
        boolean sharded = m.group(4) != null;
        return new BatchId(
                m.group(1),
                Long.parseLong(m.group(2)),
                m.group(3),
                sharded ? Integer.parseInt(m.group(4)) : 0,
                sharded);
    }

    static void checkTask(String id) {
        if (Text.bytes(id) > MAX_TASK_BYTES || !TASK.matcher(id).matches()) {
            throw new Refusal(
                    Refusal.Code.MALFORMED,
                    "task ID " + Text.quote(id) + " is not 1 to " + MAX_TASK_BYTES
                            + " bytes of letters, digits and \"_-.:\"");
        }
    }

    static void checkPart(String part, long time) {
        require(
                !part.isEmpty() && parse(of("t", time, part)).part.equals(part),
                "a part starts with \"#\", and names no shard");
        refuseTimer(part);
    }

    /** Such a run would not look at the timer's row, and so could commit the work of one that has been cancelled. */
    public static void refuseTimer(String part) {
        require(
                Kind.of(part) != Kind.TIMER,
                "a part that begins with \"#timer-\" is a timer's, which only its own executors run; fire or retry the timer itself");
    }

    /** Names a run without its shard. */
    public static String of(String taskId, long time, String part) {
        return taskId + "@" + time + part;
    }

    /** The part of the one run that may retry the run with this ID. */
    public static String retryPart(String batchId) {
        return Kind.RETRY.prefix + Text.hex(Text.sha256(batchId), 8);
    }

    @Override
    public String toString() {
        return of(taskId, time, part) + (sharded ? "#shard-" + shard : "");
    }
}

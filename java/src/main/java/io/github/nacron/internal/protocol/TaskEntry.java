package io.github.nacron.internal.protocol;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.ALWAYS;
import static io.github.nacron.internal.protocol.Refusal.require;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** What executors need of a task to fire its timers while no dispatcher is there. */
public final class TaskEntry {
    private static final String DEFAULT_GROUP = "DEFAULT_GROUP@@";

    @JsonInclude(ALWAYS)
    public String service = "", method = "";

    public Map<String, String> tags = new TreeMap<>();

    /** For a timer that has none of its own. */
    public Raw params;

    public long timeoutMs, warnAfterMs;
    public int retryCount;
    public long retryDelayMs, retryMaxDelayMs;
    public List<String> children = Collections.emptyList();

    public Limit limit;

    @JsonInclude(ALWAYS)
    public int groupSize;

    /** Its timers wait, because the task is paused, sharded or a broadcast. */
    public boolean held;

    /** Holds it to the limits of a task list, and no tighter: one refused entry would stop a whole sync. */
    public TaskEntry checked() {
        require(
                !service.isEmpty()
                        && !method.isEmpty()
                        && tags.size() <= 32
                        && Stream.of(Arrays.asList(service, method), tags.keySet(), tags.values())
                                .flatMap(Collection::stream)
                                .allMatch(name -> Text.bytes(name) <= 255),
                "an entry has a service, a method and up to 32 tags, each of at most 255 bytes");
        Limits.within("an entry's groupSize", groupSize, 1, Limits.GROUP_SIZE);
        trigger(new BatchId("t", 1, "", 0, false), "", null).check();
        if (limit != null) {
            limit.check();
        }
        return this;
    }

    /** What a dispatcher would have sent for a timer. Its own params may be null. */
    public Trigger trigger(BatchId id, String key, Raw own) {
        Trigger t = Trigger.ofTimer(id);
        t.executorMethod = method;
        t.caller = key;
        t.params = own != null ? own : params != null ? params : Raw.EMPTY_OBJECT;
        t.ownParams = own != null;
        t.timeoutMs = timeoutMs;
        t.warnAfterMs = warnAfterMs;
        t.retryCount = retryCount;
        t.retryDelayMs = retryDelayMs;
        t.retryMaxDelayMs = retryMaxDelayMs;
        t.children = children;

        return t;
    }

    /** A service's name in Nacos, as an entry has it. */
    public static String serviceOf(String name) {
        return name.startsWith(DEFAULT_GROUP) ? name.substring(DEFAULT_GROUP.length()) : name;
    }
}

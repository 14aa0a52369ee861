package io.github.nacron.internal.rules;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.github.nacron.internal.protocol.BatchId;
import java.util.Objects;

/** Names a run within its task. Its JSON is part of the column nacron_task.marks. */
public final class Key implements Comparable<Key> {
    public static final Key NONE = at(0);

    @JsonProperty("Time")
    public final long time;

    @JsonProperty("Part")
    public final String part;

    @JsonProperty("Shard")
    public final int shard;

    public Key(long time, String part, int shard) {
        this.time = time;
        this.part = part;
        this.shard = shard;
    }

    @JsonCreator
    public static Key of(
            @JsonProperty("Time") long time, @JsonProperty("Part") @JsonSetter(nulls = Nulls.AS_EMPTY) String part) {
        return new Key(time, part == null ? "" : part, 0);
    }

    public static Key of(BatchId id) {
        return new Key(id.time, id.part, id.shard);
    }

    /** The scheduled run at an instant. */
    public static Key at(long time) {
        return new Key(time, "", 0);
    }

    /** Drops the shard: the shards of a run count as one for overlap. */
    public Key whole() {
        return shard == 0 ? this : new Key(time, part, 0);
    }

    public Key shard(int index) {
        return new Key(time, part, index);
    }

    public boolean scheduled() {
        return part.isEmpty();
    }

    /** What holds the records of all the run's shards. */
    public Range range() {
        return new Range(time, time, part, false);
    }

    /** Orders by instant and part alone. */
    @Override
    public int compareTo(Key other) {
        return time != other.time ? Long.compare(time, other.time) : part.compareTo(other.part);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Key && compareTo((Key) other) == 0 && shard == ((Key) other).shard;
    }

    @Override
    public int hashCode() {
        return Objects.hash(time, part, shard);
    }
}

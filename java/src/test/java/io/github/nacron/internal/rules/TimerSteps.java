package io.github.nacron.internal.rules;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.TaskEntry;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.protocol.Trigger;
import java.io.IOException;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The steps of the vectors that are about the timers of the task t. Go's are in vectors_timers_test.go. */
final class TimerSteps {
    private final World world;
    private final Map<String, TimerRow> rows = new TreeMap<>(Text::compare);
    private final Set<String> locked = new HashSet<>();

    TimerSteps(World world) {
        this.world = world;
    }

    boolean step(String verb, JsonNode arg) throws IOException {
        switch (verb) {
            case "timer":
                given(arg);
                return true;
            case "locked":
                locked.clear();
                arg.forEach(key -> locked.add(key.asText()));
                return true;
            case "claimTimers":
                claim(arg);
                return true;
            case "settle":
                settle(arg);
                return true;
            default:
                return false;
        }
    }

    private void given(JsonNode arg) throws IOException {
        TimerRow row = rows.computeIfAbsent(arg.path("key").asText("k"), key -> {
            TimerRow made = new TimerRow();
            made.key = key;
            made.part = Kind.TIMER.prefix + key;
            made.at = 9000;
            made.due = arg.path("at").asLong(9000);
            made.state = Timers.WAITING;
            return made;
        });
        World.ROWS.readerForUpdating(row).readValue(arg);
    }

    private List<TimerRow> free() {
        return rows.values().stream().filter(t -> !locked.contains(t.key)).collect(Collectors.toList());
    }

    private void apply(Op op) {
        Records rec = world.open("t");
        rec.timers.clear();
        free().forEach(t -> rec.timers.put(t.key, t));
        world.apply(op);
        for (TimerRow t : rec.timers.values()) {
            boolean changed = t.changed;
            t.changed = false;
            if (t.deleted) {
                world.said.say("deleted", rows.remove(t.key).key);
            } else if (changed) {
                world.said.say("timer", t);
            }
        }
        world.said.say("retired", rec.retired);
    }

    private void claim(JsonNode arg) {
        TaskEntry entry = Json.read(arg.has("entry") ? arg.get("entry").toString() : "{}", TaskEntry.class);
        String executor = arg.path("executor").asText("a");
        ClaimTimers claim = new ClaimTimers(
                "t",
                entry,
                arg.path("definition").asText("d"),
                arg.path("withoutTx").asBoolean(),
                executor,
                "host-" + executor,
                arg.path("retentionMs").asLong(240_000));
        claim.slots = arg.path("slots").asInt(1);
        claim.due = free();
        claim.due.removeIf(t -> !t.is(Timers.WAITING));
        claim.due.sort(Comparator.comparingLong(t -> t.due));
        apply(claim);
        claim.started.forEach(s -> world.said.say(
                "firing",
                Said.object()
                        .put("key", s.trigger.caller)
                        .put("params", s.trigger.params.text)
                        .put("triggerTime", s.trigger.triggerTime)
                        .put("alone", s.alone)
                        .put("firstWithoutTx", s.firstWithoutTx)
                        .put("takesOver", s.afterLoss)));
        world.said.say("stale", claim.stale);
        world.said.say("deferred", claim.deferred);
        world.said.say("atLimit", claim.atLimit);
        world.sayExpired(claim.expired);
        world.said.say("ended", claim.ended);
    }

    private void settle(JsonNode arg) {
        Settle settle =
                new Settle("t", a -> a.executor.equals(arg.path("forgotten").asText()));
        JsonNode end = arg.path("finish");
        for (JsonNode key : arg.has("keys") ? arg.get("keys") : Said.parse("[\"k\"]")) {
            AttemptRow a = new AttemptRow();
            a.key = rows.containsKey(key.asText()) ? rows.get(key.asText()).run : Key.NONE;
            a.number = end.path("attempt").asInt(1);
            a.executor = end.path("executor").asText("a");
            settle.timers.put(key.asText(), a.key);
            if (!end.isMissingNode()) {
                Trigger trigger =
                        Json.read(end.toString(), TaskEntry.class).trigger(new BatchId("t", 1, "", 0, false), "", null);
                Finish finish = new Finish(
                        trigger,
                        a,
                        end.path("failure").asText(),
                        end.path("error").asText(),
                        "",
                        end.path("lingeredMs").asLong());
                finish.unbegun = end.path("unbegun").asBoolean();
                settle.finishes.add(finish);
            }
        }
        apply(settle);
        settle.finishes.forEach(f -> world.said.say("answer", f.answer));
        world.said.say("left", settle.left);
        world.said.say("ended", settle.ended);
    }
}

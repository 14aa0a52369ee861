package io.github.nacron.internal.rules;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.nacron.internal.executor.LogSteps;
import io.github.nacron.internal.history.HistoryReader;
import io.github.nacron.internal.history.Source;
import io.github.nacron.internal.ledger.BudgetSteps;
import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Message;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.PendingKey;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Trigger;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The state of one case of the vectors, and its steps. Go's are in vectors_steps_test.go. */
final class World {
    static final ObjectMapper ROWS = JsonMapper.builder()
            .enable(MapperFeature.ACCEPT_CASE_INSENSITIVE_PROPERTIES)
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .build();

    final Set<Class<?>> applied = new HashSet<>();
    Said said;

    private final Map<String, Records> tasks = new TreeMap<>(Text::compare);
    /** An executor that is not here keeps its lease for ever. */
    private final Map<String, Long> leases = new HashMap<>();

    private final Past past = new Past(this);
    private long now = 10_000, prunedBefore, grace, lag;
    /** This step shares the last one's transaction, and so its list of writes. */
    private boolean together;

    private List<Disown> forgotten;
    private BudgetSteps budget;
    private final TimerSteps timers = new TimerSteps(this);

    Said step(String verb, String argument, boolean together) throws Exception {
        this.together = together;
        said = new Said();
        JsonNode arg = Said.parse(argument);
        try {
            if (!given(verb, arg) && !rule(verb, arg) && !other(verb, arg) && !timers.step(verb, arg)) {
                throw new AssertionError("the starter has no step " + verb);
            }
        } catch (Refusal e) { // each language has its own words for why
            said.say("malformed", e.code == Refusal.Code.MALFORMED);
        }
        return said;
    }

    private boolean given(String verb, JsonNode arg) throws IOException {
        switch (verb) {
            case "at":
                now = arg.asLong();
                return true;
            case "pruned":
                prunedBefore = arg.asLong();
                return true;
            case "lag":
                lag = arg.asLong();
                return true;
            case "grace":
                grace = arg.asLong();
                return true;
            case "lease":
                arg.fields()
                        .forEachRemaining(
                                e -> leases.put(e.getKey(), e.getValue().asLong()));
                return true;
            case "task":
                givenTask((ObjectNode) arg);
                return true;
            case "attempt":
                givenAttempt(arg);
                return true;
            case "outcome":
                givenOutcome(arg);
                return true;
            case "sample":
                past.samples.add(ROWS.treeToValue(arg, Source.Sample.class));
                return true;
            default:
                return false;
        }
    }

    private boolean rule(String verb, JsonNode arg) {
        switch (verb) {
            case "claim":
                claim(arg);
                return true;
            case "finish":
                Finish finish = new Finish(
                        trigger(arg),
                        attempt(arg),
                        arg.path("failure").asText(),
                        arg.path("error").asText(),
                        arg.path("result").asText(),
                        arg.path("lingeredMs").asLong());
                said.say("answer", apply(finish).answer);
                return true;
            case "cancel":
                Cancellation cancel = apply(new Cancellation(BatchId.parse(arg.asText())));
                said.say("refusal", cancel.refusal == null ? null : cancel.refusal.body());
                said.say("answer", cancel.answer);
                return true;
            case "slow":
                apply(new Slow(BatchId.parse(arg.asText())));
                return true;
            case "abandoned":
                apply(new Abandoned(
                        id(arg).taskId, attempt(arg), arg.path("returned").asBoolean()));
                return true;
            case "forgotten":
                Set<Key> atWork = new HashSet<>();
                arg.path("atWork").forEach(id -> atWork.add(Key.of(BatchId.parse(id.asText()))));
                forgotten = Disown.forgotten(open("t"), arg.path("executor").asText(), atWork::contains, moment());
                said.say("found", forgotten.size());
                return true;
            case "disown":
                forgotten.forEach(this::apply);
                return true;
            case "held": // what the pruner's query makes of the row
                TaskRow task = open("t").task;
                said.say("held", task.ended > task.next && task.ended >= arg.asLong() ? task.next : 0);
                return true;
            case "expire":
                BatchId lost = BatchId.parse(arg.asText());
                apply(new Expire(lost.taskId, Key.of(lost)));
                return true;
            case "review":
                apply(new Review(arg.asText()));
                return true;
            case "sync":
                SyncWrite write = new SyncWrite(sync(arg));
                said.say("readOnly", !write.writes());
                said.say("decisions", write.writes() ? apply(write).decided : null);
                return true;
            case "view":
                view(sync(arg));
                return true;
            case "due":
                said.say(
                        "due",
                        Review.due(all(), moment()).stream()
                                .map(rec -> rec.taskId)
                                .toArray());
                return true;
            case "marks":
                said.say("marks", Marks.show(all(), arg.path("since").asLong(), moment()));
                return true;
            default:
                return false;
        }
    }

    private boolean other(String verb, JsonNode arg) throws Exception {
        switch (verb) {
            case "history":
                said.say("answer", HistoryReader.read(past, message(arg, History.class)));
                return true;
            case "batchId":
                BatchId id = BatchId.parse(arg.asText());
                said.say(
                        "id",
                        Said.object()
                                .put("taskId", id.taskId)
                                .put("triggerTime", id.time)
                                .put("part", id.part)
                                .put("shard", id.shard)
                                .put("sharded", id.sharded));
                said.say("text", id.toString());
                said.say("kind", Kind.of(id.part).prefix);
                said.say("retry", BatchId.retryPart(id.toString()));
                return true;
            case "backoff":
                List<Long> delays = new ArrayList<>();
                arg.path("failures").forEach(n -> delays.add(trigger(arg).backoffMs(n.asInt())));
                said.say("delays", delays);
                return true;
            case "log":
                said.say("kept", LogSteps.kept(arg));
                return true;
            case "budget":
                budget = new BudgetSteps(arg);
                said.say("allows", budget.allows());
                return true;
            case "measure":
                said.say("allows", budget.measure(arg).allows());
                return true;
            case "refuse":
                said.say("allows", budget.refuse().allows());
                return true;
            default:
                return false;
        }
    }

    Moment moment() {
        return new Moment(now, prunedBefore, grace, lag);
    }

    /** A task's records as a store would have just read them. */
    Records open(String taskId) {
        Records rec = tasks.computeIfAbsent(taskId, Records::new);
        if (!together) {
            Stream.of(
                            rec.started,
                            rec.failed,
                            rec.evicted,
                            rec.decided,
                            rec.requested,
                            rec.queued,
                            rec.dequeued,
                            rec.retired)
                    .forEach(List::clear);
            rec.reported = null;
            rec.paced = false;
            rec.attempts.forEach(a -> a.leaseUntil = leases.getOrDefault(a.executor, now));
        }
        return rec;
    }

    List<Records> all() {
        return tasks.keySet().stream().map(this::open).collect(Collectors.toList());
    }

    private static BatchId id(JsonNode arg) {
        return BatchId.parse(arg.path("batchId").asText());
    }

    /** The marks go through the column's own reader. */
    private void givenTask(ObjectNode arg) throws IOException {
        ObjectNode row = ROWS.<ObjectNode>valueToTree(new TaskRow()).setAll(arg);
        TaskRow task = ROWS.readerForUpdating(open(arg.path("taskId").asText("t")).task)
                .readValue(row.without("marks").toString());
        task.marks = Json.read(arg.has("trouble") ? arg.get("trouble").toString() : "{}", Marks.class);
    }

    /** Names an attempt as its executor does. */
    private static AttemptRow attempt(JsonNode arg) {
        AttemptRow a = new AttemptRow();
        a.key = new Key(arg.path("time").asLong(id(arg).time), id(arg).part, id(arg).shard);
        a.number = arg.path("attempt").asInt(1);
        a.shardTotal = arg.path("shardTotal").asInt(1);
        a.executor = arg.path("executor").asText("a");
        a.instance = "host-" + a.executor;
        a.caller = "";
        a.startedAt = a.key.time;
        return a;
    }

    private void givenAttempt(JsonNode arg) throws IOException {
        AttemptRow a = ROWS.readerForUpdating(attempt(arg)).readValue(arg);
        List<AttemptRow> attempts = open(id(arg).taskId).attempts;
        attempts.removeIf(old -> old.key.equals(a.key) && old.number == a.number);
        attempts.add(a);
    }

    private void givenOutcome(JsonNode arg) throws IOException {
        OutcomeRow o = OutcomeRow.of(attempt(arg), Outcome.SUCCEEDED);
        o.finishedAt = now;
        open(id(arg).taskId).outcomes.add(ROWS.readerForUpdating(o).readValue(arg));
    }

    /** Says what the operation reads and what the store would write. */
    <T extends Op> T apply(T op) {
        applied.add(op.getClass());
        Records rec = open(op.taskId);
        sayReads(op.reads(rec.task), op.parts());
        ObjectNode before = taskRow(rec.task);
        rec.count = count(op, rec);
        op.apply(rec, moment());
        ObjectNode changed = taskRow(rec.task);
        List<String> cleared = new ArrayList<>();
        before.fieldNames().forEachRemaining(column -> {
            if (!changed.has(column)) {
                cleared.add(column);
            } else if (changed.get(column).equals(before.get(column))) {
                changed.remove(column);
            }
        });
        said.say("task", changed);
        said.say("cleared", cleared);
        rec.evicted.forEach(a -> said.say("evicted", row(a, a.key).retain("batchId", "number")));
        rec.failed.forEach(a -> said.say(
                "failed", row(a, a.key).retain("batchId", "number", "failure", "error", "failedAt", "retryAt")));
        rec.decided.forEach(o -> said.say("decided", row(o, o.key)));
        rec.started.forEach(a -> said.say("started", row(a, a.key)));
        if (rec.count != null && rec.count.changed() != null) {
            open(op.limitRow()).places = Json.read(rec.count.changed(), Places.class);
            said.say("places", ((ObjectNode) Said.parse(rec.count.changed())).put("row", op.limitRow()));
        }
        said.say("requested", rec.requested);
        said.say("reported", rec.reported);
        said.say("queued", rec.queued);
        said.say("dequeued", rec.dequeued);
        rec.queued.stream().filter(k -> !has(rec.pending, k)).forEach(rec.pending::add);
        rec.pending.removeIf(k -> has(rec.dequeued, k));
        return op;
    }

    private Count count(Op op, Records rec) {
        if (op.limitRow() == null) {
            return null;
        }
        Places stored = open(op.limitRow()).places;
        Count count = new Count(stored == null ? new Places() : stored);
        count.places.reads().keySet().forEach(id -> count.records.put(id, id.equals(rec.taskId) ? rec : open(id)));
        return count;
    }

    void sayExpired(List<Expire> ops) {
        said.say(
                "expired",
                ops.stream()
                        .map(op -> BatchId.of(op.taskId, op.key.time, op.key.part) + " " + op.key.shard)
                        .toArray());
    }

    private static boolean has(List<PendingKey> keys, PendingKey key) {
        return keys.stream().anyMatch(k -> Json.write(k).equals(Json.write(key)));
    }

    private static ObjectNode taskRow(TaskRow task) {
        ObjectNode row = ((ObjectNode) Said.plain(task)).put("listedUntil", task.marks.listedUntil());
        row.set("trouble", Said.parse(String.valueOf(task.marks.column())));
        return (ObjectNode) Said.plain(row.without("marks"));
    }

    /** Leaves out the key, which the batch ID repeats, and the lease, which is no column. */
    private static ObjectNode row(Object record, Key key) {
        ObjectNode row = (ObjectNode) Said.plain(record);
        Key named = Key.of(id(row));
        if (Kind.of(key.part) == Kind.TIMER && named.time != key.time) {
            row.put("runTime", key.time);
            named = Key.of(key.time, named.part);
        }
        assertThat(key).as("the key of %s", row).isEqualTo(named);
        row.remove("key");
        return row.without("leaseUntil");
    }

    /** Goes by the set, since neither the order nor a repeat changes what a store loads. */
    private void sayReads(List<Range> ranges, List<String> parts) {
        Set<String> reads = new TreeSet<>(parts);
        ranges.forEach(r -> reads.add(r.from
                + r.part
                + (r.through != r.from || r.first ? ".." + r.through : "")
                + (r.first ? " first" : r.anyPart ? " any" : "")));
        said.say("reads", reads);
    }

    private static <T extends Message> T message(JsonNode body, Class<T> type) {
        T message = Json.parse(body.toString().getBytes(UTF_8), type);
        message.check();
        return message;
    }

    /** Fills in what follows from the batch ID. */
    private static Trigger trigger(JsonNode arg) {
        BatchId id = id(arg);
        ObjectNode body = Said.object()
                .put("taskId", id.taskId)
                .put("triggerTime", id.time)
                .put("shardIndex", id.shard)
                .put("executorMethod", "m");
        return message(body.setAll((ObjectNode) arg), Trigger.class);
    }

    private void claim(JsonNode arg) {
        AttemptRow by = attempt(arg);
        Claim claim = apply(new Claim(trigger(arg), arg.path("withoutTx").asBoolean(), by.executor, by.instance));
        said.say("attempt", claim.attempt == null ? 0 : claim.attempt.number);
        sayExpired(claim.expired);
        said.say("refusal", claim.refusal == null ? null : claim.refusal.body());
        said.say("answer", claim.answer);
    }

    /** Takes one task's part of a sync. */
    private static Sync.Entry sync(JsonNode arg) {
        ObjectNode body = Said.object();
        body.putArray("tasks").addObject().put("taskId", "t").setAll((ObjectNode) arg);
        return message(body, Sync.class).tasks.get(0);
    }

    private void view(Sync.Entry sync) {
        Records rec = open(sync.taskId);
        List<PendingKey> unread = new ArrayList<>(rec.pending);
        unread.removeIf(k -> sync.pending);
        rec.pending.removeAll(unread);
        SyncView view = new SyncView(sync, rec);
        List<String> parts = new ArrayList<>(view.shownParts());
        parts.addAll(new SyncWrite(sync).parts());
        sayReads(view.reads(), parts);
        said.say("state", view.view(moment()));
        rec.pending.addAll(unread);
    }
}

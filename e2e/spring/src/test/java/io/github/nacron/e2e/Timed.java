package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.nacron.NacronTimers;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/** A task of its own that has timers, as callers, dispatchers and operators reach it. */
final class Timed {
    final Job job;
    final NacronTimers timers;
    private final ObjectNode entry = Job.JSON.createObjectNode();
    private int reports;

    Timed(App app, String handler, Job.Body body) {
        job = new Job(app, handler, body);
        timers = app.bean(NacronTimers.class);
        entry.put("service", "shop").put("method", handler).put("groupSize", 100);
    }

    Timed with(String field, Object value) {
        entry.putPOJO(field, value);
        return this;
    }

    /** Tells the ledger of its entry, as a dispatcher that has reached the executor as the service "shop". */
    Timed report() {
        ObjectNode sync = Job.JSON.createObjectNode().put("service", "shop");
        ObjectNode report =
                sync.putArray("tasks").addObject().put("taskId", job.task).putObject("report");
        report.put("definition", "d" + ++reports).set("entry", entry);
        report.putArray("periods").addObject().put("schedule", "").put("confirmedAt", reports);
        Job.eventually(() -> job.post("sync", sync.toString())
                .at("/tasks/0/definition")
                .asText()
                .equals("d" + reports));
        return this;
    }

    /** Sets timers for now, in one transaction. */
    Timed set(String... keys) {
        job.app
                .services()
                .joining(() -> Arrays.stream(keys).forEach(key -> timers.schedule(job.task, key, null, null)));
        return this;
    }

    boolean unset(String key) {
        AtomicBoolean found = new AtomicBoolean();
        job.app.services().joining(() -> found.set(timers.unschedule(job.task, key)));
        return found.get();
    }

    /** Asks the route for timers. The part's fields are as in JSON, with apostrophes for quotes. */
    JsonNode ask(String part, String fields) {
        return job.post(
                "timers", ("{'" + part + "': {'taskId': '" + job.task + "', " + fields + "}}").replace('\'', '"'));
    }

    JsonNode find(String key) {
        return ask("find", "'key': '" + key + "'");
    }

    /** The outcomes and reasons of a key's runs, newest first. */
    List<String> outcomes(String key) {
        List<String> outcomes = new ArrayList<>();
        find(key)
                .path("runs")
                .forEach(run -> outcomes.add(
                        (run.path("outcome").asText() + " " + run.path("reason").asText()).trim()));
        return outcomes;
    }

    int count(String table, String condition) {
        return job.app.account.jdbc.queryForObject(
                "SELECT COUNT(*) FROM " + table + " WHERE task_id = ? AND " + condition, Integer.class, job.task);
    }

    /** Waits until it has just that many timers, all of which have failed. */
    void awaitRest(int failed) {
        Job.eventually(() -> count("nacron_timer", "state <> 'failed'") == 0);
        assertThat(count("nacron_timer", "1 = 1")).as("the failed timers").isEqualTo(failed);
    }
}

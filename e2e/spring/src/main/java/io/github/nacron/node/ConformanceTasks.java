package io.github.nacron.node;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.JsonNode;
import io.github.nacron.NacronTask;
import io.github.nacron.Run;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;

/** The test handlers of docs/reference/conformance.md. */
@Component
class ConformanceTasks {
    @JsonIgnoreProperties(ignoreUnknown = true)
    static class Params {
        public boolean commit;
        public long sleepMs, delayMs;
        public int failures, rows;
        public String batchId, failStep;
        public List<String> steps = Collections.emptyList();
        public JsonNode echo;
    }

    private final JdbcTemplate jdbc;

    ConformanceTasks(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @NacronTask("conformanceWrite")
    void write(Run run, Params p) {
        insert(run);
        if (p.commit) {
            jdbc.execute("COMMIT");
        }
        end(run, p);
    }

    @NacronTask("conformanceCount")
    void count(Params p) {
        int rows = jdbc.queryForObject(
                "SELECT COUNT(*) FROM conformance_rows WHERE batch_id = ?", Integer.class, p.batchId);
        if (rows != p.rows) {
            throw new IllegalStateException("there are " + rows + " rows");
        }
    }

    @NacronTask(value = "conformanceSteps", transactional = false)
    void steps(Run run, Params p) {
        Node.sleep(p.delayMs);
        for (String key : p.steps) {
            run.step(key, () -> {
                insert(run);
                if (key.equals(p.failStep)) {
                    throw new IllegalStateException("planned failure of a step");
                }
            });
        }
        end(run, p);
    }

    private void insert(Run run) {
        jdbc.update("INSERT INTO conformance_rows (batch_id) VALUES (?)", run.getBatchId());
    }

    private static void end(Run run, Params p) {
        run.log("conformance attempt {}", run.getAttempt());
        Node.sleep(p.sleepMs);
        if (run.getAttempt() <= p.failures) {
            throw new IllegalStateException("planned failure");
        }
        Map<String, Object> result = new LinkedHashMap<>();
        result.put("batchId", run.getBatchId());
        result.put("taskId", run.getTaskId());
        result.put("triggerTime", run.getTriggerTime().toEpochMilli());
        result.put("attempt", run.getAttempt());
        result.put("shardIndex", run.getShardIndex());
        result.put("shardTotal", run.getShardTotal());
        result.put("echo", p.echo);
        if (run.getParentBatchId() != null) {
            Map<String, Object> parent = new LinkedHashMap<>();
            parent.put("batchId", run.getParentBatchId());
            parent.put("results", run.getParentResults(JsonNode.class));
            result.put("parent", parent);
        }
        Map<String, Object> upstream = new LinkedHashMap<>();
        run.getUpstream().forEach((taskId, waited) -> {
            Map<String, Object> shown = new LinkedHashMap<>();
            shown.put("batchId", waited.getBatchId());
            shown.put("outcome", waited.getOutcome());
            shown.put("results", waited.getResults(JsonNode.class));
            upstream.put(taskId, shown);
        });
        if (!upstream.isEmpty()) {
            result.put("upstream", upstream);
        }
        run.setResult(result);
    }
}

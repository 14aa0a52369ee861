package io.github.nacron.node;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.nacron.NacronTask;
import io.github.nacron.Run;
import java.util.Collections;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.web.client.RestTemplate;

/** The handlers of e2e/console. They ask the test what its Go handlers read from its memory. */
@Component
@Profile("console")
class ConsoleTasks {
    private static final Logger LOG = LoggerFactory.getLogger(ConsoleTasks.class);

    private final JdbcTemplate jdbc;
    private final RestTemplate http = new RestTemplate();
    private final String test;

    ConsoleTasks(JdbcTemplate jdbc, @Value("${console.test}") String test) {
        this.jdbc = jdbc;
        this.test = test;
    }

    private boolean ask(String question) {
        return "true".equals(http.getForObject(test + question, String.class));
    }

    @NacronTask("work")
    void work(Run run, JsonNode params) {
        String memo = params.path("memo").asText();
        LOG.info("working {}", memo);
        if (params.path("fail").asBoolean()) {
            throw new IllegalStateException(memo);
        }
        jdbc.update(
                "INSERT INTO effects (task_id, batch_id, params) VALUES (?, ?, ?)",
                run.getTaskId(),
                run.getBatchId(),
                params.toString());
    }

    @NacronTask("settle")
    void settle(Run run, JsonNode params) {
        if (run.getShardIndex() == 2 && ask("/bank-is-down")) {
            LOG.warn("asking the bank accounts={}", 412);
            throw new IllegalStateException("the bank answered 503 Service Unavailable");
        }
        work(run, params);
        run.setResult(Collections.singletonMap("accounts", 400 + run.getShardIndex()));
    }

    @NacronTask(value = "export", transactional = false)
    void export(Run run) throws InterruptedException {
        for (int page = 1; ; page++) {
            run.log("exported page={}", page);
            Thread.sleep(2L * page);
        }
    }

    @NacronTask("wait")
    void await(Run run, JsonNode params) throws InterruptedException {
        do {
            Thread.sleep(20);
        } while (!ask("/may-proceed"));
        work(run, params);
    }

    @NacronTask("leak")
    void leak(Run run, JsonNode params) throws InterruptedException {
        await(run, params);
        jdbc.execute("COMMIT");
        throw new IllegalStateException("the bank hung up");
    }

    @NacronTask("half")
    void half(Run run, JsonNode params) throws InterruptedException {
        if (run.getShardIndex() == 0) {
            throw new IllegalStateException("the bank hung up");
        }
        await(run, params);
    }

    @NacronTask("wordy")
    void wordy() {
        throw new IllegalStateException(rowsOf(4711) + "the odd one out; " + rowsOf(4712));
    }

    private static String rowsOf(int number) {
        return String.join("", Collections.nCopies(50, "row " + number + " has no account; "));
    }
}

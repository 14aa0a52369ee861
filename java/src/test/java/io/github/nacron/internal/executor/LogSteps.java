package io.github.nacron.internal.executor;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.concurrent.atomic.AtomicReference;

/** The vectors' step for the kept log. */
public final class LogSteps {
    private LogSteps() {}

    /** Returns what the ledger has of these lines once the log is closed. */
    public static String kept(JsonNode lines) throws SQLException {
        AtomicReference<String> kept = new AtomicReference<>();
        try (Threads threads = new Threads(LogSteps.class.getClassLoader())) {
            KeptLog log = new KeptLog(threads, kept::set);
            lines.forEach(line -> log.write(line.asText()));
            log.close();
        }
        return kept.get();
    }
}

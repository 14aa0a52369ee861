package io.github.nacron.internal.ledger;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.StreamUtils;

/**
 * Creates and upgrades the tables. It goes by the tables themselves and not by the version that is recorded, since
 * executors of two versions may have created them together. Any number of processes may be at it, and each may stop
 * anywhere.
 */
final class Migration {
    private static final Logger LOG = LoggerFactory.getLogger(Migration.class);
    /** Ends before the start's own limit, so that the error can say what was waited for. */
    private static final long PATIENCE_MS = 22_000;

    private static final Pattern ADDS_COLUMN = Pattern.compile("ALTER TABLE (\\w+) ADD COLUMN (\\w+)");
    /** Of two CREATE TABLE IF NOT EXISTS at once one fails, so sessions take turns. The number is "nacron" in ASCII. */
    private static final String POSTGRES_TURN =
            "SELECT pg_advisory_xact_lock(x'6e6163726f6e'::bigint); SELECT set_config('lock_timeout', '250ms', true);";

    private final Session s;
    private final long deadline = Threads.millis() + PATIENCE_MS;

    private Migration(Session s) {
        this.s = s;
    }

    static void run(Session s) throws SQLException {
        Migration migration = new Migration(s);
        migration.create();
        migration.upgrade();
    }

    private void create() throws SQLException {
        String file = s.db.dialect.schemaFile;
        try {
            runScript(
                    read(file),
                    () -> has("nacron_schema", "version")
                            && Arrays.stream(Table.values())
                                    .filter(t -> t != Table.TIMER) // a migration adds it
                                    .allMatch(t -> has(t.toString(), "env")));
        } catch (SQLException e) {
            throw new SQLException(
                    "the ledger's tables are missing or out of reach, and creating them failed: have a DBA run sql/"
                            + file + " and grant this account " + Schema.GRANTS + ": " + e.getMessage(),
                    e);
        }
    }

    private void upgrade() throws SQLException {
        String file = s.db.dialect.schemaFile;
        int found = Math.max(1, Schema.version(s, "version"));
        StringBuilder script = new StringBuilder();
        for (int version = 2; version <= Schema.VERSION; version++) {
            script.append(read("migrations/" + version + "/" + file));
        }
        try {
            runScript(script.toString(), () -> Schema.isComplete(s));
        } catch (SQLException e) {
            int from = Math.min(found, Schema.VERSION - 1);
            throw new SQLException(
                    "the ledger has schema version " + from + ", and upgrading it to " + Schema.VERSION
                            + " failed: have a DBA run the output of \"nacron schema " + file.replace(".sql", "")
                            + " --from " + from + "\", under which older executors go on working: " + e.getMessage(),
                    e);
        }
        if (found < Schema.VERSION) {
            LOG.info("Upgraded the ledger's schema from version {} to {}", found, Schema.VERSION);
        }
    }

    private static String read(String file) {
        try (InputStream in = Migration.class.getResourceAsStream("/io/github/nacron/sql/" + file)) {
            return StreamUtils.copyToString(in, UTF_8).replaceAll("--.*", "");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private boolean has(String table, String column) {
        return Failure.in(() -> s.send("SELECT " + column + " FROM " + table + " WHERE 1 = 0")) == null;
    }

    /**
     * A statement that waits for a table holds up all who come after it, so it soon gives up, and is tried again after
     * they have had the table for longer.
     */
    private void runScript(String script, BooleanSupplier done) throws SQLException {
        while (!done.getAsBoolean()) {
            try {
                tryScript(script);
                return;
            } catch (SQLException e) {
                if (!gaveUpWaiting(e)) {
                    throw e;
                }
                if (Threads.millis() > deadline) {
                    throw new SQLException(
                            "a long transaction, such as a backup, is using the ledger's tables: start again when it has ended",
                            e);
                }
                Threads.await(
                        new CompletableFuture<>(), ThreadLocalRandom.current().nextLong(1000, 3000));
            }
        }
    }

    private boolean gaveUpWaiting(SQLException e) {
        return s.db.dialect == Dialect.POSTGRES
                ? "55P03".equals(e.getSQLState()) || "40P01".equals(e.getSQLState())
                : e.getErrorCode() == 1205 || e.getErrorCode() == 1213;
    }

    private void tryScript(String script) throws SQLException {
        if (s.db.dialect == Dialect.POSTGRES) {
            s.send(POSTGRES_TURN + script); // one query, and so one transaction
            return;
        }
        long wait = s.one(new Sql("SELECT @@lock_wait_timeout"), Row::number);
        s.send("SET SESSION lock_wait_timeout = 1");
        try {
            for (String statement : script.split(";")) {
                send(statement.trim());
            }
        } finally {
            s.send("SET SESSION lock_wait_timeout = " + wait);
        }
    }

    private void send(String statement) throws SQLException {
        try {
            if (!isNeedless(statement)) {
                s.send(statement);
            }
        } catch (SQLException e) {
            if (!isNeedless(statement)) {
                throw e;
            }
        }
    }

    private boolean isNeedless(String statement) {
        Matcher added = ADDS_COLUMN.matcher(statement);
        return statement.isEmpty() || (added.lookingAt() && has(added.group(1), added.group(2)));
    }
}

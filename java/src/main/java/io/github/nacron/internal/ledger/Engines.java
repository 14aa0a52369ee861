package io.github.nacron.internal.ledger;

import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Knows which of the tables that handlers write on MySQL cannot roll back, as MyISAM's cannot. */
final class Engines {
    /** What {@link #of} returns in place of an engine that cannot roll back. The catalogue has no temporary table. */
    static final String TRANSACTIONAL = "", UNLISTED = "?";

    private static final String TABLES = " FROM information_schema.tables t"
            + " LEFT JOIN information_schema.engines e ON e.engine = t.engine AND e.transactions = 'NO'"
            + " WHERE t.table_type <> 'TEMPORARY' AND ";
    /** A table may be altered, and looking costs a round trip. */
    private static final long KEEP_MS = 60_000;

    private static final int MAX_TABLES = 10_000;

    private final Map<String, String> known = new ConcurrentHashMap<>();
    private volatile long since = Threads.millis();

    /** The table's name is in lower case, and may have a schema. {@code asker} makes the query, if one is needed. */
    String of(String table, Asker asker) throws SQLException {
        if (Threads.millis() - since > KEEP_MS || known.size() >= MAX_TABLES) {
            since = Threads.millis();
            known.clear();
        }
        String engine = known.get(table);
        if (engine == null) {
            int dot = table.lastIndexOf('.');
            engine = asker.ask(
                    new Sql("SELECT e.engine" + TABLES + "LOWER(t.table_name) = ? AND ", table.substring(dot + 1))
                            .add(
                                    dot < 0
                                            ? new Sql("t.table_schema = DATABASE()")
                                            : new Sql("LOWER(t.table_schema) = ?", table.substring(0, dot))));
            engine = engine == null ? UNLISTED : engine;
            known.put(table, engine);
        }
        return engine;
    }

    interface Asker {
        /** Returns the text in the query's first row, or null if it has no row. */
        String ask(Sql query) throws SQLException;
    }

    static boolean anyInSchema(Session s) throws SQLException {
        return s.one(new Sql("SELECT COUNT(e.engine)" + TABLES + "t.table_schema = DATABASE()"), Row::count) > 0;
    }
}

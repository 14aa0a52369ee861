package io.github.nacron.internal.ledger;

import java.sql.SQLException;
import java.util.Arrays;

/** Has the tables created or upgraded, and refuses a ledger that this release cannot work with. */
final class Schema {
    /** The version that this release is built for. */
    static final int VERSION = 2;

    static final String GRANTS = "SELECT, INSERT, UPDATE and DELETE on the nacron_* tables";

    private static final String POSTGRES_ENCODINGS =
            "SELECT ARRAY[current_setting('server_encoding'), current_setting('client_encoding')] <@ ARRAY['UTF8', 'SQL_ASCII']";
    private static final String POSTGRES_HOME =
            "SELECT relnamespace::regnamespace::text || '.' FROM pg_class WHERE oid = 'nacron_batch'::regclass";
    private static final String MYSQL_HOME = "SELECT CAST(CONCAT('`', REPLACE(DATABASE(), '`', '``'), '`.') AS BINARY)";

    private Schema() {}

    /** Where the tables are up to date, it needs no right to change them. */
    static void ensure(Session s) throws SQLException {
        boolean postgres = s.db.dialect == Dialect.POSTGRES;
        // In another encoding some error message could not be stored, and so its attempt never be finished.
        if (postgres && !s.one(new Sql(POSTGRES_ENCODINGS), Row::flag)) {
            throw new SQLException(
                    "the ledger needs a database with ENCODING 'UTF8', and connections whose client_encoding is UTF8");
        }
        if (!isComplete(s)) {
            Migration.run(s);
        }
        check(s);
        s.db.home = s.one(new Sql(postgres ? POSTGRES_HOME : MYSQL_HOME), Row::text);
    }

    /** Finds a missing column or right now, and not at the first failure or when it is time to prune. */
    static void check(Session s) throws SQLException {
        int compatible = version(s, "compatible");
        if (compatible > VERSION) {
            throw new SQLException("the ledger has schema version " + version(s, "version")
                    + ", which needs a release built for version " + compatible + " or later; this one is built for "
                    + VERSION);
        }
        for (Table t : Table.values()) {
            try {
                select(s, t);
                for (String statement : Arrays.asList(
                        "INSERT INTO " + t + " (" + t.columns() + ") SELECT " + t.columns() + " FROM " + t,
                        "UPDATE " + t + " SET env = env",
                        "DELETE FROM " + t)) {
                    s.send(s.db.qualify("EXPLAIN " + statement + " WHERE 1 = 0"));
                }
            } catch (SQLException e) {
                throw new SQLException(
                        t + " must be as in sql/" + s.db.dialect.schemaFile + ", and the account needs " + GRANTS + ": "
                                + e.getMessage(),
                        e);
            }
        }
    }

    static int version(Session s, String column) throws SQLException {
        return s.one(new Sql("SELECT MAX(" + column + ") FROM nacron_schema"), Row::count);
    }

    private static void select(Session s, Table t) throws SQLException {
        String more = t == Table.TASK ? ", " + Table.PRUNING + ", " + Table.ENTRY : "";
        s.send(s.db.qualify("SELECT " + t.columns() + more + " FROM " + t + " WHERE 1 = 0"));
    }

    static boolean isComplete(Session s) {
        try {
            if (version(s, "compatible") > VERSION) {
                return true;
            }
            for (Table t : Table.values()) {
                select(s, t);
            }
            return version(s, "version") >= VERSION;
        } catch (SQLException missing) {
            return false;
        }
    }
}

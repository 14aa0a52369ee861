package io.github.nacron.internal.ledger;

import java.sql.SQLException;

/** Reads how many connections the server has left, and how many executors may want them. It needs no privilege. */
final class Headroom {
    /** LEAST passes over the NULL of a limit that is not set. */
    private static final String ON_POSTGRES = "SELECT LEAST("
            + "current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int"
            + " - COALESCE(current_setting('reserved_connections', true)::int, 0) - (SELECT SUM(numbackends) FROM pg_stat_database),"
            + " (SELECT rolconnlimit - (SELECT COUNT(*) FROM pg_stat_activity WHERE usesysid = r.oid)"
            + " FROM pg_roles r WHERE rolname = session_user AND rolconnlimit >= 0),"
            + " (SELECT datconnlimit - pg_stat_get_db_numbackends(oid) FROM pg_database"
            + " WHERE datname = current_database() AND datconnlimit >= 0))";

    private Headroom() {}

    /** How many more the server would give this account. */
    static int free(Session s) throws SQLException {
        if (s.db.dialect == Dialect.POSTGRES) {
            return s.one(new Sql(ON_POSTGRES), Row::count);
        }
        // The session's max_user_connections is the account's own limit, if it has one.
        int[] limits = s.one(
                new Sql("SELECT @@max_connections, @@max_user_connections"), r -> new int[] {r.count(), r.count()});
        Integer used = s.one(new Sql("SHOW GLOBAL STATUS LIKE 'Threads_connected'"), r -> {
            r.text();
            return r.count();
        });
        if (used == null) {
            throw new SQLException("the server has no status Threads_connected");
        }
        if (limits[1] <= 0) {
            return limits[0] - used;
        }
        int own = s.one(
                new Sql(
                        "SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)"),
                Row::count);
        return Math.min(limits[0] - used, limits[1] - own);
    }

    /** The other executors that hold a lease, in any environment. That of a bridge's hand-overs uses no connection. */
    static int peers(Session s, String executorId) throws SQLException {
        return s.one(
                new Sql(
                        "SELECT COUNT(*) FROM nacron_executor WHERE executor_id NOT IN (?, ?) AND lease_until > "
                                + s.db.dialect.now,
                        executorId,
                        "handed-over"),
                Row::count);
    }
}

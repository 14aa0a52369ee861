package io.github.nacron.internal.ledger;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;

/** All that differs between the databases. */
enum Dialect {
    MYSQL("mysql.sql", "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)") {
        // Text goes as bytes, which no connection character set can change.
        @Override
        void bind(PreparedStatement statement, int index, String text) throws SQLException {
            statement.setBytes(index, text == null ? null : text.getBytes(UTF_8));
        }

        @Override
        String text(ResultSet rows, int index) throws SQLException {
            byte[] bytes = rows.getBytes(index);
            return bytes == null ? "" : new String(bytes, UTF_8);
        }

        @Override
        boolean isDuplicate(SQLException e) {
            return e.getErrorCode() == 1062;
        }

        @Override
        String onDuplicate(String key, String columns) {
            return " ON DUPLICATE KEY UPDATE " + columns.replaceAll("\\w+", "$0 = VALUES($0)");
        }

        @Override
        String ifAbsent(String insert) {
            return insert.replaceFirst("INSERT", "INSERT IGNORE");
        }

        @Override
        String byTask(String table) {
            return " FORCE INDEX (" + table + "_by_task)";
        }

        @Override
        String byKey() {
            return " FORCE INDEX (PRIMARY)";
        }

        @Override
        String byDue() {
            return " FORCE INDEX (nacron_timer_by_due)";
        }

        @Override
        Sql deleteSome(Table table, Sql where, String age, int limit) {
            return new Sql("DELETE FROM " + table + " WHERE ").add(where).add(" LIMIT " + limit);
        }

        @Override
        String[] begin() {
            return new String[] {"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN"};
        }

        @Override
        String limitWriter() {
            return "SET @nacron_idle = @@wait_timeout, @nacron_wait = @@innodb_lock_wait_timeout, SESSION wait_timeout = 5, SESSION innodb_lock_wait_timeout = 1";
        }

        @Override
        String unlimitWriter() {
            return "SET SESSION wait_timeout = @nacron_idle, SESSION innodb_lock_wait_timeout = @nacron_wait, @nacron_idle = NULL, @nacron_wait = NULL";
        }

        // That is the longest wait_timeout on Windows. Only MariaDB reads what is in the comment.
        @Override
        String hold(String lock) {
            return "SET @nacron_idle = @@wait_timeout, SESSION wait_timeout = 2147483 /*M! "
                    + MARIADB_IDLE.replaceAll("\\w+", ", @nacron_$0 = @@$0, SESSION $0 = 0")
                    + " */, @nacron_lock = GET_LOCK('" + lock + "', 0)";
        }

        @Override
        String release(String lock) {
            return "SET SESSION wait_timeout = @nacron_idle, @nacron_idle = NULL /*M! "
                    + MARIADB_IDLE.replaceAll("\\w+", ", SESSION $0 = @nacron_$0, @nacron_$0 = NULL")
                    + " */, @nacron_lock = IF(RELEASE_LOCK('" + lock + "'), NULL, NULL)";
        }

        @Override
        String kill(String lock) {
            return "KILL IS_USED_LOCK('" + lock + "')";
        }

        @Override
        String held(String lock) {
            return "SELECT IS_USED_LOCK('" + lock + "') IS NOT NULL";
        }

        @Override
        String[] waitsFor(long waiter, String lock) {
            String holder = "IS_USED_LOCK('" + lock + "')";
            return new String[] {
                "SELECT COUNT(*) > 0 FROM performance_schema.data_lock_waits w"
                        + " JOIN performance_schema.threads r ON r.thread_id = w.requesting_thread_id"
                        + " JOIN performance_schema.threads b ON b.thread_id = w.blocking_thread_id"
                        + " WHERE r.processlist_id = " + waiter + " AND b.processlist_id = " + holder
                        + " HAVING @@performance_schema",
                "SELECT COUNT(*) > 0 FROM information_schema.innodb_lock_waits w"
                        + " JOIN information_schema.innodb_trx r ON r.trx_id = w.requesting_trx_id"
                        + " JOIN information_schema.innodb_trx b ON b.trx_id = w.blocking_trx_id"
                        + " WHERE r.trx_mysql_thread_id = " + waiter + " AND b.trx_mysql_thread_id = " + holder
            };
        }

        @Override
        boolean isNotOwner(SQLException e) {
            return e.getErrorCode() == 1095;
        }
    },

    // now() is when the transaction began.
    POSTGRES("postgres.sql", "FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint") {
        @Override
        void bind(PreparedStatement statement, int index, String text) throws SQLException {
            statement.setObject(index, text == null ? null : Escapes.escape(text), Types.OTHER);
        }

        @Override
        String text(ResultSet rows, int index) throws SQLException {
            String text = rows.getString(index);
            return text == null ? "" : Escapes.unescape(text);
        }

        @Override
        boolean isDuplicate(SQLException e) {
            return "23505".equals(e.getSQLState());
        }

        @Override
        String onDuplicate(String key, String columns) {
            return " ON CONFLICT (" + key + ") DO UPDATE SET " + columns.replaceAll("\\w+", "$0 = excluded.$0");
        }

        @Override
        String ifAbsent(String insert) {
            return insert + " ON CONFLICT DO NOTHING";
        }

        // Without the order, a plan for any arguments scans the table. The condition is there twice because a
        // ctid is not unique across partitions, and a row may have changed since it was chosen.
        @Override
        Sql deleteSome(Table table, Sql where, String age, int limit) {
            return new Sql("DELETE FROM " + table + " WHERE ctid = ANY (ARRAY(SELECT ctid FROM " + table + " WHERE ")
                    .add(where)
                    .add(" ORDER BY " + age + " LIMIT " + limit + ")) AND ")
                    .add(where);
        }

        @Override
        String[] begin() {
            return new String[] {"BEGIN ISOLATION LEVEL READ COMMITTED"};
        }

        // Nothing may outlast a transaction, since a pooler may then give the session to another client.
        @Override
        String beginWrite() {
            return begin()[0] + "; SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL lock_timeout = '1s'";
        }

        @Override
        String limitWriter() {
            return null;
        }

        @Override
        String unlimitWriter() {
            return null;
        }

        // A shared lock never waits. This kind ends with its transaction, as these settings do. The second came with
        // 17.
        @Override
        String hold(String lock) {
            return "SELECT pg_advisory_xact_lock_shared(" + key(lock)
                    + "), set_config('idle_in_transaction_session_timeout', '0', true),"
                    + " CASE WHEN current_setting('transaction_timeout', true) <> '0' THEN set_config('transaction_timeout', '0', true) END";
        }

        @Override
        String release(String lock) {
            return null;
        }

        @Override
        String kill(String lock) {
            return "SELECT pg_terminate_backend(pid)" + holders(lock);
        }

        @Override
        String held(String lock) {
            return "SELECT COUNT(*) > 0" + holders(lock);
        }

        @Override
        String[] waitsFor(long waiter, String lock) {
            return new String[] {held(lock) + " AND pid = ANY (pg_blocking_pids(" + waiter + "))"};
        }

        @Override
        boolean isNotOwner(SQLException e) {
            return "42501".equals(e.getSQLState());
        }

        /** The first 60 bits of the hash in the lock's name. */
        private long key(String lock) {
            return Long.parseLong(lock.substring(7, 22), 16);
        }

        private String holders(String lock) {
            return " FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = "
                    + key(lock);
        }
    };

    private static final String MARIADB_IDLE =
            "idle_transaction_timeout idle_readonly_transaction_timeout idle_write_transaction_timeout";

    final String schemaFile;
    /** The database's clock in epoch milliseconds, whatever the session's time zone. */
    final String now;

    Dialect(String schemaFile, String now) {
        this.schemaFile = schemaFile;
        this.now = now;
    }

    static Dialect of(Connection connection) throws SQLException {
        String product = connection.getMetaData().getDatabaseProductName();
        switch (product) {
            case "MySQL":
            case "MariaDB":
                return MYSQL;
            case "PostgreSQL":
                return POSTGRES;
            default:
                throw new IllegalStateException("the ledger needs MySQL, MariaDB or PostgreSQL, and this database is "
                        + product + ". For a test on another database, set nacron.enabled=false");
        }
    }

    abstract void bind(PreparedStatement statement, int index, String text) throws SQLException;

    /** Reads NULL as empty. */
    abstract String text(ResultSet rows, int index) throws SQLException;

    abstract boolean isDuplicate(SQLException e);

    /** The end of an INSERT that overwrites the columns. */
    abstract String onDuplicate(String key, String columns);

    /** Makes an INSERT pass over a duplicate key. */
    abstract String ifAbsent(String insert);

    /** Follows a table that is to be read by that index. */
    String byTask(String table) {
        return "";
    }

    String byKey() {
        return "";
    }

    String byDue() {
        return "";
    }

    /** The condition has a bound on the column {@code age}. */
    abstract Sql deleteSome(Table table, Sql where, String age, int limit);

    /** Begins a transaction at READ COMMITTED, which takes no gap locks. */
    abstract String[] begin();

    /** Has the server drop a frozen writer, and its locks. A live one renews its lease sooner. Null if {@link #beginWrite} does. */
    abstract String limitWriter();

    abstract String unlimitWriter();

    String beginWrite() {
        return "BEGIN";
    }

    /** Makes a query for one value one that no proxy sends to a replica. The clause does not reach into the brackets, so it locks nothing. */
    static Sql onPrimary(Sql query) {
        return new Sql("SELECT (").add(query).add(") FOR UPDATE");
    }

    /**
     * Takes the named lock by which others find an attempt's connection, and keeps the server from dropping that while
     * the handler sends nothing. The task's timeout and the lease bound it instead.
     */
    abstract String hold(String lock);

    /** Undoes {@link #hold}. Null if the end of the transaction does. */
    abstract String release(String lock);

    /** Ends the connection that has the lock. */
    abstract String kill(String lock);

    abstract String held(String lock);

    /** Queries for whether that connection waits for the one that has the lock. The first that gives a row counts. */
    abstract String[] waitsFor(long waiter, String lock);

    /** Recognises the refusal to end a connection of another account. */
    abstract boolean isNotOwner(SQLException e);
}

package io.github.nacron.internal.ledger;

import io.github.nacron.internal.work.Failure;
import java.lang.reflect.Field;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.util.ReflectionUtils;

/**
 * The ledger's statements on one connection. They go to the driver's own connection, so that no filter of the pool's
 * refuses or rewrites them.
 */
final class Session {
    /** Bounds the memory that one read can take. */
    static final int MAX_ROWS = 200_000;
    /** Ends a query that nothing else bounds. The drivers read a whole result before they return its first row. */
    static final String BOUND = " LIMIT " + (MAX_ROWS + 1);

    interface Reader<T> {
        T read(Row row) throws SQLException;
    }

    interface Call<T> {
        T call(Session session) throws SQLException;
    }

    final Database db;
    final Connection raw, pooled;
    private int ownTimeout = -1;
    /** The limit on silence that {@link #hurry} has set, or 0. */
    private volatile int hurriedMs;

    /** The limit in seconds on each statement with placeholders, or 0. */
    int queryTimeout;

    Session(Database db, Connection pooled) throws SQLException {
        this.db = db;
        this.pooled = pooled;
        raw = DataSourceUtils.getTargetConnection(pooled).unwrap(Connection.class);
    }

    /** Runs a statement that has no placeholder, and need not be one that can be prepared. */
    void send(String... statements) throws SQLException {
        for (String text : statements) {
            try (Statement statement = bounded().createStatement()) {
                statement.execute(text);
            }
        }
    }

    /** Runs the statement, and reports whether the server gave that warning. */
    boolean warns(String text, int code) throws SQLException {
        try (Statement statement = bounded().createStatement()) {
            statement.execute(text);
            SQLWarning warning = statement.getWarnings();
            while (warning != null && warning.getErrorCode() != code) {
                warning = warning.getNextWarning();
            }
            return warning != null;
        }
    }

    /** Returns how many rows it changed. */
    int update(Sql sql) throws SQLException {
        try (PreparedStatement statement = prepare(sql)) {
            return statement.executeUpdate();
        }
    }

    /** Fills in the {@code %s} of an INSERT with any number of rows. */
    void insert(String insert, List<Sql> rows) throws SQLException {
        for (List<Sql> some : Sql.chunks(rows, Sql.CHUNK)) {
            Sql values = Sql.join(", ", some);
            update(new Sql(insert.replace("%s", values.text), values.values.toArray()));
        }
    }

    void insert(String insert, Sql row) throws SQLException {
        insert(insert, Collections.singletonList(row));
    }

    <T> List<T> list(Sql query, Reader<T> reader) throws SQLException {
        List<T> list = new ArrayList<>();
        try (PreparedStatement statement = prepare(query);
                ResultSet rows = statement.executeQuery()) {
            while (rows.next()) {
                if (list.size() == MAX_ROWS) {
                    throw new SQLException("the read is over the limit of " + MAX_ROWS + " rows");
                }
                list.add(reader.read(new Row(rows, db.dialect)));
            }
        }
        return list;
    }

    /** Returns null if there is no row. */
    <T> T one(Sql query, Reader<T> reader) throws SQLException {
        List<T> rows = list(query, reader);
        return rows.isEmpty() ? null : rows.get(0);
    }

    private PreparedStatement prepare(Sql sql) throws SQLException {
        PreparedStatement statement = bounded().prepareStatement(db.qualify(sql.text));
        try {
            if (queryTimeout > 0) {
                statement.setQueryTimeout(queryTimeout);
            }
            int index = 0;
            for (Object value : sql.values) {
                if (value == null || value instanceof String) {
                    db.dialect.bind(statement, ++index, (String) value);
                } else {
                    statement.setObject(++index, value);
                }
            }
            return statement;
        } catch (SQLException e) {
            statement.close();
            throw e;
        }
    }

    /** Runs the call in a transaction of its own, on a connection that is in autocommit. */
    <T> T transact(String end, Call<T> call) throws SQLException {
        boolean ended = false;
        try {
            send(db.dialect.begin());
            T result = call.call(this);
            send(end);
            ended = true;
            return result;
        } finally {
            if (!ended) {
                rollBack();
            }
        }
    }

    /** Reports whether the connection is still good. */
    boolean rollBack() {
        if (Failure.in(() -> send("ROLLBACK")) == null) {
            return true;
        }
        discard();
        return false;
    }

    /** Gives up on a server that has been silent for that long, until {@link #relax}. */
    void hurry(int millis) throws SQLException {
        if (ownTimeout < 0) {
            ownTimeout = raw.getNetworkTimeout();
        }
        hurriedMs = millis;
        bounded();
    }

    /**
     * Sets the limit again before each statement. A pool that has just tested a connection may restore its own limit from
     * another thread, after it has lent it. The writer would then wait for a frozen server for ever.
     */
    private Connection bounded() throws SQLException {
        if (hurriedMs > 0) {
            raw.setNetworkTimeout(Runnable::run, hurriedMs);
        }
        return raw;
    }

    /**
     * The limit that it found may have been that of the pool's test, still to be undone by another thread. It would then
     * stay, and cut the application's long queries off. So the pool is told too: Hikari then restores its own.
     */
    void relax() throws SQLException {
        hurriedMs = 0;
        if (ownTimeout >= 0) {
            raw.setNetworkTimeout(Runnable::run, ownTimeout);
            Failure.in(() -> pooled.setNetworkTimeout(Runnable::run, ownTimeout)); // not every pool has the method
        }
    }

    /**
     * Hides the connection from Druid's removeAbandoned, or shows it again, by moving the time at which it was lent.
     * Druid would lend it to a request while a handler's transaction, or the writer, still counted on it.
     */
    void hideFromLeakDetector(boolean hidden) {
        Connection lent = DataSourceUtils.getTargetConnection(pooled);
        Field since = ReflectionUtils.findField(lent.getClass(), "connectedTimeNano", long.class);
        if (since != null) {
            ReflectionUtils.makeAccessible(since);
            long shift = hidden ? Long.MAX_VALUE / 4 : -(Long.MAX_VALUE / 4);
            ReflectionUtils.setField(since, lent, (Long) ReflectionUtils.getField(since, lent) + shift);
        }
    }

    /**
     * Has the pool see a statement in this transaction, before the first that goes past it. Druid drops the rollback of one
     * in which it has seen none, and what was written is then committed on the way back to autocommit. It counts a
     * statement that is added to a batch, so none is sent.
     */
    void showToPool() throws SQLException {
        try (Statement statement = DataSourceUtils.getTargetConnection(pooled).createStatement()) {
            statement.addBatch("SELECT 1");
            statement.clearBatch();
        }
    }

    String address() throws SQLException {
        return String.valueOf(raw.getMetaData().getURL());
    }

    void giveBack() throws SQLException {
        pooled.close();
    }

    /** Closes the socket, with a statement in progress or not, and has the pool forget the connection. */
    synchronized void discard() {
        // Each of these may fail, as the connection is broken. A pool learns of that from a call that fails.
        Failure.in(() -> raw.abort(Runnable::run));
        Failure.in(() -> pooled.createStatement().close());
        Failure.in(pooled::close);
    }
}

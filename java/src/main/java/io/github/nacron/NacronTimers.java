package io.github.nacron;

import java.time.Instant;

/**
 * Sets and cancels timers. A timer is one run of a task, for one key, at one instant. Both methods join the current
 * Spring transaction, which must be a writing one on the ledger's data source, so the change takes effect if and only if
 * that commits. Later releases may add methods: mock it, do not implement it.
 *
 * <p>Bad input is an {@link IllegalArgumentException}, and a missing or unfit transaction an {@link
 * org.springframework.transaction.IllegalTransactionStateException}. Neither has sent a statement, so the transaction is
 * still usable. An error of the database is a {@link org.springframework.dao.DataAccessException}.
 */
public interface NacronTimers {
    /**
     * Sets the task's timer for this key. If it has one, that is moved and its work never commits. A handler that sets its
     * own key sets the next timer.
     *
     * @param key 1 to 200 bytes of UTF-8
     * @param at an instant from 1970 to 9999, or null for now
     * @param params what the handler gets, as up to 64 KiB of JSON, or null for the task's own
     */
    void schedule(String task, String key, Instant at, Object params);

    /**
     * Cancels the task's timer for this key. If it returns true and the transaction commits, the handler's work never
     * does. It returns false if there is no such timer, or if its handler has no transaction and has started.
     */
    boolean unschedule(String task, String key);
}

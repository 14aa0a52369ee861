/**
 * Owns the tables of sql/. It applies the rules to them, and runs a handler's Spring transaction so that it
 * commits together with the run's outcome or not at all. It imports no database driver or connection pool, and
 * nothing of the executor.
 */
package io.github.nacron.internal.ledger;

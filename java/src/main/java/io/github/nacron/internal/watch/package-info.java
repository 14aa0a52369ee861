/**
 * Sees what a handler sends to its databases, so that what would be wrong inside its transaction is refused, and what
 * leaves that transaction is known. It knows nothing of the ledger, and leaves alone the threads that work for no attempt.
 */
package io.github.nacron.internal.watch;

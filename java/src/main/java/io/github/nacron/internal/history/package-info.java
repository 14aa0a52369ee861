/**
 * Answers questions about the past: which records to read, how many at most, and what to make of them. It has no SQL,
 * and imports only the rules and the protocol.
 */
package io.github.nacron.internal.history;

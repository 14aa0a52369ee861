/**
 * The messages of docs/reference/protocol.md, with their limits, and batch IDs and signatures. A field's meaning is on
 * that page, or in Go's package wire. It imports nothing else of the starter.
 */
package io.github.nacron.internal.protocol;

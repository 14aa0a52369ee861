// Package protocol owns what it takes to write an executor or a caller by hand: the trigger and its answer, batch IDs
// and request signatures. docs/reference/protocol.md describes the same for other languages, and the optional routes
// too.
//
// Every instant in a message is in milliseconds since the Unix epoch. Of this module the package imports only
// internal/task and internal/base/limits.
package protocol

// TriggerPath is the one route that every executor has, after its path prefix.
const TriggerPath = "/internal/task/trigger"

// MaxRequestBytes is the largest request body that an executor reads.
const MaxRequestBytes = 4 << 20

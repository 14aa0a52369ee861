// Package wire owns the messages of an executor's optional routes, which read and write its ledger. The trigger is in
// pkg/protocol, and docs/reference/protocol.md describes both. Every instant is in milliseconds since the Unix epoch.
//
// Of this module it imports only pkg/protocol, internal/task, internal/base/limits and internal/base/names.
package wire

import "slices"

// Version is the protocol version that an executor advertises.
const Version = 1

// The optional routes of an executor, after its path prefix.
const (
	SyncPath    = "/internal/task/sync"
	CancelPath  = "/internal/task/cancel"
	InfoPath    = "/internal/task/info"
	HistoryPath = "/internal/task/history"
	NotesPath   = "/internal/task/notes"
)

// The keys of the Nacos metadata that an executor advertises.
const (
	MetadataVersion = "nacron.protocol"
	MetadataEnv     = "nacron.env"
	MetadataPrefix  = "nacron.prefix"
)

// Info is an executor's answer on [InfoPath].
type Info struct {
	Protocol int      `json:"protocol"`
	Env      string   `json:"env"`
	Ready    bool     `json:"ready"`
	Handlers []string `json:"handlers"`
	// Tags stand in for Nacos metadata where a dispatcher has the executor's URL.
	Tags map[string]string `json:"tags,omitempty"`
	// Behind, from a bridge, has the addresses of the instances that it stands for.
	Behind []string `json:"behind,omitempty"`
	// LedgerError is the error that keeps this instance from using its ledger, for as long as that lasts.
	LedgerError string `json:"ledgerError,omitempty"`
	// Broadcasts has the broadcast tasks that have failed on this instance, since no ledger tells of them. It has the
	// latest MaxMarkedBroadcasts.
	Broadcasts []TaskMarks `json:"broadcasts,omitempty"`
}

// MaxMarkedBroadcasts is how many tasks one [Info] reports.
const MaxMarkedBroadcasts = 200

// AnyHandler stands for every name among the handlers of an [Info]. A bridge cannot list those behind it.
const AnyHandler = "*"

// Offers reports whether an executor with these handlers takes runs of method.
func Offers(handlers []string, method string) bool {
	return slices.Contains(handlers, method) || slices.Contains(handlers, AnyHandler)
}

// Cancel asks an executor, on [CancelPath], to end a run as cancelled. The answer is an [protocol.Answer].
type Cancel struct {
	BatchID string `json:"batchId"`
	Env     string `json:"env,omitempty"`
}

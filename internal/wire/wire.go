// Package wire is where dispatchers and ledgers meet. It owns [Executor], the one interface by which an executor is
// called, the messages of the optional routes, and their checks. The trigger is in pkg/protocol, and the manual's page
// on the protocol describes both. Every instant is in milliseconds since the Unix epoch.
//
// It does no I/O. Of this module it imports only pkg/protocol, internal/task and internal/base.
package wire

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nacron/nacron/pkg/protocol"
)

// Version is the protocol version that an executor advertises.
const Version = 1

// The optional routes of an executor, after its path prefix.
const (
	SyncPath    = "/internal/task/sync"
	CancelPath  = "/internal/task/cancel"
	InfoPath    = "/internal/task/info"
	HistoryPath = "/internal/task/history"
	NotesPath   = "/internal/task/notes"
	TimersPath  = "/internal/task/timers"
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
	// Rival, from a bridge, is set while there are signs of an XXL-JOB admin at work.
	Rival *Rival `json:"rival,omitempty"`
	// LedgerError is the error that keeps this instance from using its ledger, for as long as that lasts.
	LedgerError string `json:"ledgerError,omitempty"`
	// Broadcasts has the broadcast tasks that have failed on this instance, since no ledger tells of them. It has the
	// latest MaxMarkedBroadcasts.
	Broadcasts []TaskMarks `json:"broadcasts,omitempty"`
	// Timers says that it fires timers and serves [TimersPath]. Fired counts the attempts at them that it has made since
	// it started, for at most MaxTimerTasks tasks, since no dispatcher hears their answers.
	Timers bool    `json:"timers,omitempty"`
	Fired  []Fired `json:"fired,omitempty"`
	// Workflows is as in [SyncAnswer].
	Workflows bool `json:"workflows,omitempty"`
}

// Rival has the signs of an XXL-JOB admin.
type Rival struct {
	// Deserters are the executors that answer the bridge, and have stopped sending it their heartbeats.
	Deserters []string `json:"deserters,omitempty"`
	// Doubled says that in the last 10 minutes the bridge has learnt of a job which an admin sent at the same time as it did.
	Doubled bool `json:"doubled,omitempty"`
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

// ParseCancel reads and checks a request body.
func ParseCancel(body []byte) (Cancel, error) { return parse(body, "", (*Cancel).check) }

func (c *Cancel) check() error {
	_, err := protocol.ParseBatchID(c.BatchID)
	return err
}

// parse decodes a body and checks it. The check is the one that an [InProcess] makes, so no rule belongs here.
func parse[M any](body []byte, fault string, check func(*M) error) (message M, err error) {
	if err := json.Unmarshal(body, &message); err != nil {
		return message, fmt.Errorf("%s%w", fault, err)
	}
	err = check(&message)
	return message, err
}

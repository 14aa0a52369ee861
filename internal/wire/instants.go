package wire

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/pkg/protocol"
)

// AfterChild is the child by which a ledger remembers that a run has downstream steps to see to. No task has this ID.
const AfterChild = limits.AfterChild

// MaxSyncResults is how many of one sync's [TaskSync.Instants] may be read with their results.
const MaxSyncResults = 100

// InstantRun is a run at one of [TaskSync.Instants], with all its shards together. It has an attempt, an outcome or a
// stored request. The runs of timers are left out.
type InstantRun struct {
	TriggerTime int64 `json:"triggerTime"`
	// Through is after TriggerTime for a stretch of skipped runs, which is there once, whatever instants it covers.
	Through int64  `json:"through"`
	Part    string `json:"part,omitempty"`
	// Outcome and Reason are as in [RunState].
	Outcome protocol.Outcome `json:"outcome,omitempty"`
	Reason  protocol.Reason  `json:"reason,omitempty"`
	Cause   Cause            `json:"cause,omitempty"`
	// StartedAt is when its first attempt started. It is 0 if there is none, or that has been pruned.
	StartedAt  int64 `json:"startedAt,omitempty"`
	FinishedAt int64 `json:"finishedAt,omitempty"`
	// Results, if asked for, has an entry for each shard of a run that has succeeded.
	Results []json.RawMessage `json:"results,omitempty"`
}

// Cause names the run at the root of a skip, and says what became of it. It is stored as the outcome's error, and a
// ledger does not look into it.
type Cause string

// MaxCauseBytes has room for the longest batch ID.
const MaxCauseBytes = 512

// Fate is what became of the root of a [Cause]. Its value is stored data.
type Fate string

// The fates.
const (
	FateFailed    Fate = "failed"
	FateCancelled Fate = "cancelled"
	FateSkipped   Fate = "skipped"
	FateAbsent    Fate = "absent"    // it will never exist, or its outcome is no longer kept
	FateSucceeded Fate = "succeeded" // which is not what a step with "when: failed" waits for
	FateLate      Fate = "late"      // it had no outcome when catchUp ended the wait
)

// NewCause takes the root's batch ID, or its task's ID if that has had no instant.
func NewCause(root string, fate Fate) Cause { return Cause(root + " " + string(fate)) }

// Root is the inverse of [NewCause]. Both are empty for any other text.
func (c Cause) Root() (root string, fate Fate) {
	root, word, _ := strings.Cut(string(c), " ")
	if root == "" || !slices.Contains([]Fate{FateFailed, FateCancelled, FateSkipped, FateAbsent, FateSucceeded, FateLate}, Fate(word)) {
		return "", ""
	}
	return root, Fate(word)
}

// Failure reports whether the root has failed or was cancelled, which is what "when: failed" looks for.
func (c Cause) Failure() bool {
	_, fate := c.Root()
	return fate == FateFailed || fate == FateCancelled
}

func (c Cause) check() error {
	if len(c) > MaxCauseBytes {
		return fmt.Errorf("a cause has at most %d bytes", MaxCauseBytes)
	}
	return nil
}

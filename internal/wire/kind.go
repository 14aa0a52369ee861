package wire

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/nacron/nacron/pkg/protocol"
)

// Kind says why a run exists. Its value begins the part of the run's batch ID, and so is stored data.
type Kind string

// The kinds of run.
const (
	KindScheduled Kind = ""
	KindManual    Kind = "#manual" // somebody asked for it; any part of no other kind counts as this
	KindChild     Kind = "#child-" // its parent's run has succeeded
	KindRetry     Kind = "#retry-" // it takes over from a run that failed or was cancelled
	KindRerun     Kind = "#rerun-" // a backfill asked for a past instant again
	KindTimer     Kind = "#timer-" // a timer has come due
)

// KindOf returns the kind of the run that has this part.
func KindOf(part string) Kind {
	if part == "" {
		return KindScheduled
	}
	for _, kind := range [...]Kind{KindChild, KindRetry, KindRerun, KindTimer} {
		if strings.HasPrefix(part, string(kind)) {
			return kind
		}
	}
	return KindManual
}

// KindOfRun returns the kind of the run that a batch ID names. A malformed one has no part.
func KindOfRun(batchID string) Kind {
	if !strings.Contains(batchID, "#") { // most runs are spared the parsing
		return KindScheduled
	}
	id, _ := protocol.ParseBatchID(batchID)
	return KindOf(id.Part)
}

// MakesUp reports whether a run of this kind does the work of a past run. No overlap policy skips or replaces such a
// run, or skips or replaces another for its sake.
func (k Kind) MakesUp() bool { return k == KindRetry || k == KindRerun }

// Part returns the part of a run of this kind. The name sets it apart from the others of its task and instant.
func (k Kind) Part(name string) string { return string(k) + name }

// OnlySuffix ends the part of a manual request that its task's steps do not follow. It is stored data.
const OnlySuffix = "#only"

// Twin returns the part that a manual request has with the other choice of only, or "" for any other request. A ledger
// stores just the first of the two, since one key is one run.
func Twin(part string) string {
	if !strings.HasPrefix(part, string(KindManual)) {
		return ""
	}
	if whole, only := strings.CutSuffix(part, OnlySuffix); only {
		return whole
	}
	return part + OnlySuffix
}

// ChildPart is the part of the run that a parent's run, named without a shard, gives each of its children.
func ChildPart(parentBatchID string) string { return KindChild.Part(Digest(parentBatchID)) }

// ChildPartOf is [ChildPart] for a parent whose records are under triggerTime, which for a timer need not be its batch ID's.
// It goes by that time, since a dispatcher or an executor of version 1 knows no other, and two parts would be two runs.
func ChildPartOf(parentBatchID string, triggerTime int64) string {
	if id, _ := protocol.ParseBatchID(parentBatchID); KindOf(id.Part) == KindTimer {
		id.TriggerTime = triggerTime
		return ChildPart(id.String())
	}
	return ChildPart(parentBatchID)
}

// RetryPart is the part of the one run that may retry a run, named without a shard. No other run is of its kind.
func RetryPart(batchID string) string { return KindRetry.Part(Digest(batchID)) }

// Digest stands for a batch ID in the part of a run that derives from it.
func Digest(batchID string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(batchID))) }

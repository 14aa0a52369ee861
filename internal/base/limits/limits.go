// Package limits owns the limits that the task list and the messages of the protocol share. It imports nothing of this
// module.
package limits

import (
	"encoding/json"
	"fmt"
	"time"
)

// Limits that both the task list and an executor's requests are held to.
const (
	// MaxParamsBytes is the size of a task's largest params, as JSON.
	MaxParamsBytes = 64 << 10
	// MaxRetryCount is the largest retryCount.
	MaxRetryCount = 100
	// MaxShards is the most shards that a run has.
	MaxShards = 1000
	// MaxChildren is the most children that a task has.
	MaxChildren = 100
)

const (
	// MaxMillis is the longest duration.
	MaxMillis = int64(366 * 24 * time.Hour / time.Millisecond)
	// MaxPartBytes is for all the parts of a batch ID together.
	MaxPartBytes = 200
)

// The limits on timers.
const (
	MaxTimerKeyBytes = 200
	// MaxTimerAt is the end of the year 9999, in milliseconds since the Unix epoch.
	MaxTimerAt = 253_402_300_799_999
	// MaxGroupSize is the largest groupSize.
	MaxGroupSize = 1000
)

// The limits on what a run hands to its children, as JSON.
const (
	MaxResultBytes  = 4 << 10  // for one shard
	MaxResultsBytes = 64 << 10 // for all together, each shard having an equal share
)

// CheckResults reports whether a parent's results are too many or too large.
func CheckResults(results []json.RawMessage) error {
	size := 0
	for _, result := range results {
		size += len(result)
	}
	if size > MaxResultsBytes || len(results) > MaxShards {
		return fmt.Errorf("the parent's results are over the limit of %d bytes or %d shards", MaxResultsBytes, MaxShards)
	}
	return nil
}

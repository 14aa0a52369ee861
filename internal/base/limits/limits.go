// Package limits owns the limits that both a trigger and the other messages of the protocol are held to. Of this
// module it imports only internal/task.
package limits

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/task"
)

const (
	// MaxMillis is the longest duration.
	MaxMillis = int64(366 * 24 * time.Hour / time.Millisecond)
	// MaxPartBytes is for all the parts of a batch ID together.
	MaxPartBytes = 200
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
	if size > MaxResultsBytes || len(results) > task.MaxShards {
		return fmt.Errorf("the parent's results are over the limit of %d bytes or %d shards", MaxResultsBytes, task.MaxShards)
	}
	return nil
}

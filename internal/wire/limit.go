package wire

import (
	"strings"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// LimitOf returns the limit that a task's triggers have, or nil.
func LimitOf(t *task.Task) *protocol.Limit {
	if t.Limit == "" {
		return nil
	}
	return protocol.NewTrigger(*t, 1).Limit
}

// LimitTask is the name under which a ledger keeps the count of the limit with this key. A sync reads it as a task.
func LimitTask(key string) string { return "nacron:limit:" + key }

// IsLimitTask reports whether id is such a name.
func IsLimitTask(id string) bool { return strings.HasPrefix(id, LimitTask("")) }

// LimitState tells who waits for a place under a limit, and who had the places when one of them last asked. A run is named
// by its batch ID without a shard, and a timer by its task's ID.
type LimitState struct {
	// Holders has a name for each place.
	Holders []string `json:"holders,omitempty"`
	// Waiters are the oldest few, oldest first, and each name once.
	Waiters []string `json:"waiters,omitempty"`
}

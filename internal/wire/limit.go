package wire

// LimitTask is the name under which a ledger keeps the count of the limit with this key. A sync reads it as a task.
func LimitTask(key string) string { return "nacron:limit:" + key }

// LimitState tells who waits for a place under a limit, and who had the places when one of them last asked.
type LimitState struct {
	// Holders are batch IDs.
	Holders []string `json:"holders,omitempty"`
	// Waiters are the oldest few, oldest first: a batch ID without its shard, or a task's ID for its timers.
	Waiters []string `json:"waiters,omitempty"`
}

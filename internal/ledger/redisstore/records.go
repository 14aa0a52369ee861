package redisstore

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// encode writes a record of package rules under its field names, which are therefore part of the format.
func encode(record any) string {
	text, _ := wire.Encode(record) // its only raw JSON has come out of a parser, and keeps the size that it was checked at
	return string(text)
}

func decodeAll[T any](members []string) ([]T, error) {
	records := make([]T, len(members))
	for i, member := range members {
		if err := json.Unmarshal([]byte(member), &records[i]); err != nil {
			return nil, fmt.Errorf("a record in Redis is damaged: %w", err)
		}
	}
	return records, nil
}

// attemptMember leaves the lease out, which is its executor's.
func attemptMember(a rules.Attempt) string {
	a.LeaseUntil = 0
	return encode(a)
}

// pendingMember sorts by child, instant and part, since a space comes before every character of an ID.
func pendingMember(k wire.PendingKey) string {
	return fmt.Sprintf("%s %015d %s", k.Child, k.TriggerTime, k.Part)
}

func parsePending(member string) wire.PendingKey {
	child, rest, _ := strings.Cut(member, " ")
	instant, part, _ := strings.Cut(rest, " ")
	return wire.PendingKey{Child: child, TriggerTime: number(instant), Part: part}
}

// opening is a shard that has started and has no outcome or a handler still at work, a request that is pending, a
// run whose child has yet to be requested, or one that a calendar has put off.
type opening struct {
	TaskID string
	rules.Key
	Request  bool
	Child    string `json:",omitempty"`
	Deferred bool   `json:",omitempty"`
}

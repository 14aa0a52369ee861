//go:build integration && unix

package faults

import (
	"database/sql"
	"slices"

	"github.com/nacron/nacron/pkg/protocol"
)

// unlisted is the one task of the business table that is not in the list.
const unlisted = "unlisted"

// history is what the database holds of one task, by scheduled instant and shard.
type history map[int64]map[int]*past

type past struct {
	// totals are the shard totals that its attempts were made with.
	totals   []int
	outcomes []outcome
	attempts []attempt
	rows     []row
}

type outcome struct {
	through, finishedAt int64
	attempt             int
	outcome             protocol.Outcome
	reason              protocol.Reason
}

type attempt struct {
	startedAt int64
	failure   protocol.Reason
}

type row struct {
	attempt, step int
	writtenAt     int64
}

func (h history) at(instant int64, shard int) *past {
	if h[instant] == nil {
		h[instant] = map[int]*past{}
	}
	if h[instant][shard] == nil {
		h[instant][shard] = &past{}
	}
	return h[instant][shard]
}

// total is the most shards that any record of the instant tells of.
func (h history) total(instant int64) int {
	total := 1
	for shard, p := range h[instant] {
		total = max(total, shard+1, slices.Max(append([]int{0}, p.totals...)))
	}
	return total
}

// succeeded reports whether every shard at the instant has.
func (h history) succeeded(instant int64) bool {
	for shard := range h.total(instant) {
		if p := h[instant][shard]; p == nil || len(p.outcomes) == 0 || p.outcomes[0].outcome != protocol.Succeeded {
			return false
		}
	}
	return true
}

// read returns every task's history, from one snapshot.
func (c *cluster) read() map[string]history {
	tx, err := c.db.BeginTx(c.t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	c.must(err)
	defer tx.Rollback() //nolint:errcheck // it only reads
	all := map[string]history{}
	var (
		id           string
		instant      int64
		shard, total int
	)
	each := func(query string, more []any, take func(history)) {
		c.eachRow(tx, "SELECT task_id, trigger_time, shard, "+query, append([]any{&id, &instant, &shard}, more...), func() {
			if all[id] == nil {
				all[id] = history{}
			}
			take(all[id])
		})
	}
	var o outcome
	each("through_time, finished_at, attempt, outcome, reason FROM nacron_batch WHERE env = '"+env+"'",
		[]any{&o.through, &o.finishedAt, &o.attempt, &o.outcome, &o.reason}, func(h history) {
			for covered := instant; covered <= o.through; covered += 1000 {
				p := h.at(covered, shard)
				p.outcomes = append(p.outcomes, o)
			}
		})
	var a attempt
	each("shard_total, started_at, failure FROM nacron_attempt WHERE env = '"+env+"' ORDER BY attempt", []any{&total, &a.startedAt, &a.failure},
		func(h history) {
			p := h.at(instant, shard)
			p.attempts, p.totals = append(p.attempts, a), append(p.totals, total)
		})
	var r row
	each("attempt, step, written_at FROM work WHERE task_id <> '"+unlisted+"'", []any{&r.attempt, &r.step, &r.writtenAt},
		func(h history) {
			p := h.at(instant, shard)
			p.rows = append(p.rows, r)
		})
	return all
}

func (p *past) failures(reason protocol.Reason) int {
	n := 0
	for _, a := range p.attempts {
		if a.failure == reason {
			n++
		}
	}
	return n
}

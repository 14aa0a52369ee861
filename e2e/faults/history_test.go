//go:build integration && unix

package faults

import (
	"database/sql"

	"github.com/nacron/nacron/pkg/protocol"
)

// unlisted is the one task of the business table that is not in the list.
const unlisted = "unlisted"

// history is what the database holds of one task, by scheduled instant.
type history map[int64]*past

type past struct {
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

func (h history) at(instant int64) *past {
	if h[instant] == nil {
		h[instant] = &past{}
	}
	return h[instant]
}

// read returns every task's history, from one snapshot.
func (c *cluster) read() map[string]history {
	tx, err := c.db.BeginTx(c.t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	c.must(err)
	defer tx.Rollback() //nolint:errcheck // it only reads
	all := map[string]history{}
	var (
		id      string
		instant int64
	)
	each := func(query string, more []any, take func(history)) {
		rows, err := tx.Query("SELECT task_id, trigger_time, " + query)
		c.must(err)
		defer rows.Close()
		for rows.Next() {
			c.must(rows.Scan(append([]any{&id, &instant}, more...)...))
			if all[id] == nil {
				all[id] = history{}
			}
			take(all[id])
		}
		c.must(rows.Err())
	}
	var o outcome
	each("through_time, finished_at, attempt, outcome, reason FROM nacron_batch WHERE env = '"+env+"'",
		[]any{&o.through, &o.finishedAt, &o.attempt, &o.outcome, &o.reason}, func(h history) {
			for covered := instant; covered <= o.through; covered += 1000 {
				h.at(covered).outcomes = append(h.at(covered).outcomes, o)
			}
		})
	var a attempt
	each("started_at, failure FROM nacron_attempt WHERE env = '"+env+"' ORDER BY attempt", []any{&a.startedAt, &a.failure},
		func(h history) { h.at(instant).attempts = append(h.at(instant).attempts, a) })
	var r row
	each("attempt, step, written_at FROM work WHERE task_id <> '"+unlisted+"'", []any{&r.attempt, &r.step, &r.writtenAt},
		func(h history) { h.at(instant).rows = append(h.at(instant).rows, r) })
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

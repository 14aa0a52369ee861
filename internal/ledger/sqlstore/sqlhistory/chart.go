package sqlhistory

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxSamples is how many outcomes a chart counts: a day of a task that runs every second.
	maxSamples = 100_000

	// byKeyOrder is an order that only the primary key has. Asked for an attempt by its number, PostgreSQL takes the
	// other index and goes through all the run's shards.
	byKeyOrder = " ORDER BY a.attempt LIMIT 1"

	// sampleColumns are expressions on a row of nacron_batch called r. They are subqueries because a join might be
	// planned as a scan, and the usual run, which succeeded at once, needs only the first.
	sampleColumns = "r.outcome, r.attempt, r.finished_at, " +
		"CASE WHEN r.attempt > 0 THEN (SELECT a.started_at FROM nacron_attempt a WHERE " + sameShard + " AND a.attempt >= 1" + byKeyOrder + ") END, " +
		"CASE WHEN r.attempt > 1 THEN (SELECT a.started_at FROM nacron_attempt a WHERE " + sameShard + " AND a.attempt >= r.attempt" + byKeyOrder + ") END, " +
		"CASE WHEN r.outcome <> 'succeeded' THEN (SELECT a.failed_at FROM nacron_attempt a WHERE " + sameShard + " AND a.attempt >= r.attempt" + byKeyOrder + ") END"
)

// Samples implements [history.Source].
func (p Source) Samples(ctx context.Context, taskID string, from, through int64) ([]history.Sample, int64, error) {
	var samples []history.Sample
	// read takes a query whose first two columns are the instant and the request's since, newest first.
	read := func(query string, args ...any) error {
		rows := 0
		return p.readRows(ctx, fmt.Sprintf("%s LIMIT %d", query, p.Sampled+1), args, func(scan tables.Scanner) error {
			s, err := scanSample(scan)
			if rows++; rows > p.Sampled {
				from = max(from, s.Time+1)
			}
			samples = append(samples, s)
			return err
		})
	}
	if taskID == "" {
		err := read("SELECT r.trigger_time, CASE WHEN r.part <> '' AND SUBSTR(r.part, 1, 7) <> '"+string(wire.KindTimer)+"' THEN (SELECT a.since FROM nacron_request a WHERE "+sameRun+") END, "+
			sampleColumns+" FROM nacron_batch r"+p.db.Dialect.ByPrimaryKey+" WHERE r.env = ? AND r.trigger_time BETWEEN ? AND ? ORDER BY r.trigger_time DESC", p.db.Env, from, through)
		return samples, from, err
	}
	s := p.scheduled("nacron_batch", history.Window{TaskID: taskID, From: from, Before: rules.Key{Time: through + 1}})
	if err := read("SELECT r.trigger_time, 0, "+sampleColumns+s.from+s.order, s.args...); err != nil {
		return nil, 0, err
	}
	timers, from, err := p.timerOutcomes(ctx, taskID, from, through)
	if err == nil && timers != nil {
		err = read("SELECT r.trigger_time, 0, "+sampleColumns+timers.from+timers.order, timers.args...)
	}
	if err != nil {
		return nil, 0, err
	}
	// The outer join makes the requests lead, and counts those that have no outcome towards the limit.
	err = read("SELECT q.trigger_time, q.since, "+sampleColumns+" FROM nacron_request q"+p.db.Dialect.ByTask("nacron_request")+
		" LEFT JOIN nacron_batch r"+p.db.Dialect.ByPrimaryKey+" ON r.env = q.env AND r.trigger_time = q.trigger_time AND r.task_id = q.task_id AND r.part = q.part"+
		" WHERE q.env = ? AND q.task_id = ? AND q.trigger_time BETWEEN ? AND ? ORDER BY q.trigger_time DESC", p.db.Env, taskID, from, through)
	return samples, from, err
}

func scanSample(scan tables.Scanner) (s history.Sample, err error) {
	var outcome sql.NullString
	var since, attempt, finishedAt, firstStart, lastStart, failedAt sql.NullInt64
	err = scan(&s.Time, &since, &outcome, &attempt, &finishedAt, &firstStart, &lastStart, &failedAt)
	s.Outcome, s.Attempt, s.Since = protocol.Outcome(outcome.String), int(attempt.Int64), since.Int64
	s.FirstStart, s.LastStart, s.LastEnd = firstStart.Int64, lastStart.Int64, cmp.Or(failedAt.Int64, finishedAt.Int64)
	if s.Attempt == 1 {
		s.LastStart = s.FirstStart
	}
	return s, err
}

const stretchColumns = "r.task_id, r.trigger_time, r.through_time, r.reason"

// Stretches implements [history.Source].
func (p Source) Stretches(ctx context.Context, taskID string, from, through int64) (stretches []wire.Stretch, err error) {
	// Most of the time no task has skipped anything, which their rows tell.
	query, args := "SELECT task_id FROM nacron_task WHERE env = ? AND skipped_through >= ?", []any{p.db.Env, from}
	within := span{from: " FROM nacron_batch r" + p.db.Dialect.ByPrimaryKey + " WHERE r.env = ? AND r.trigger_time BETWEEN ? AND ?", args: []any{p.db.Env, from, through}}
	if taskID != "" {
		query, args = query+" AND task_id = ?", append(args, taskID)
		within = p.scheduled("nacron_batch", history.Window{TaskID: taskID, From: from, Before: rules.Key{Time: through + 1}})
	}
	limit := fmt.Sprint(" LIMIT ", wire.MaxStretches)
	var ids []string
	err = p.readRows(ctx, query+limit, args, func(scan tables.Scanner) error {
		ids = append(ids, "")
		return scan(&ids[len(ids)-1])
	})
	if err != nil || ids == nil {
		return nil, err
	}
	add := func(scan tables.Scanner) error {
		var s wire.Stretch
		err := scan(&s.TaskID, &s.From, &s.Through, &s.Reason)
		stretches = append(stretches, s)
		return err
	}
	query = "SELECT " + stretchColumns + within.from + " AND r.through_time > r.trigger_time ORDER BY r.trigger_time DESC" + limit
	if err := p.readRows(ctx, query, within.args, add); err != nil {
		return nil, err
	}
	// No scheduled run has a row inside a stretch, so one that began earlier can only be the task's row before.
	for some := range slices.Chunk(ids, tables.Chunk) {
		var queries []string
		args = nil
		for _, id := range some {
			s := p.scheduled("nacron_batch", history.Window{TaskID: id, Before: rules.Key{Time: from}})
			queries = append(queries, "SELECT * FROM (SELECT "+stretchColumns+s.from+s.order+" LIMIT 1) s WHERE through_time >= ?")
			args = append(append(args, s.args...), from)
		}
		if err := p.readRows(ctx, strings.Join(queries, " UNION ALL "), args, add); err != nil {
			return nil, err
		}
	}
	return stretches, nil
}

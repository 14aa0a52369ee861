// Package sqlhistory owns the queries by which package history reads a SQL ledger. Each is bounded, and written for one
// plan, since the tables are in the service's own database. Of the SQL store's packages it imports only tables.
package sqlhistory

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// maxCountedSteps bounds the count of a run's steps.
	maxCountedSteps = 100_000

	// sameRun joins a row called a to the run of a row called r, and sameShard to its shard.
	sameRun   = "a.env = r.env AND a.trigger_time = r.trigger_time AND a.task_id = r.task_id AND a.part = r.part"
	sameShard = sameRun + " AND a.shard = r.shard"
	// later counts the attempts that came after the one called r.
	later = "(SELECT MAX(a.attempt) FROM nacron_attempt a WHERE " + sameShard + ") - r.attempt"
)

// Source implements [history.Source]. It gives its connection back to the pool between reads.
type Source struct {
	db   *tables.DB
	read *tables.Reader
	// These are maxSifted and maxSamples, but in tests.
	Sifted, Sampled int
}

// New returns a source with the usual bounds.
func New(db *tables.DB, read *tables.Reader) Source { return Source{db, read, maxSifted, maxSamples} }

// ID is a random one, kept as a note of no environment, which is therefore never listed or pruned. Nothing that a
// server says of itself is the same through every proxy and after a failover.
func (p Source) ID(ctx context.Context) (id string, err error) {
	const query = "SELECT detail FROM nacron_note WHERE env = '' AND task_id = '' AND note_key = 'ledger'"
	if err = p.db.OneRow(ctx, p.db.Pool, query)(&id); errors.Is(err, sql.ErrNoRows) {
		if err = p.db.InsertNotes(ctx, "", []wire.Note{{Key: "ledger", Detail: rand.Text()}}); err == nil {
			err = p.db.OneRow(ctx, p.db.Pool, query)(&id)
		}
	}
	if err != nil {
		return "", fmt.Errorf("the ledger's ID in nacron_note: %w", err)
	}
	return id, nil
}

// Moment implements [history.Source].
func (p Source) Moment(ctx context.Context) (rules.Moment, error) {
	return p.read.Records(ctx, p.db.Pool, nil, nil, "")
}

// Load implements [history.Source].
func (p Source) Load(ctx context.Context, runs map[string][]rules.Key) (map[string]*rules.Records, error) {
	loaded := tables.ByTask{}
	var scheduled, requested []tables.Selection
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		loaded[id] = &rules.Records{TaskID: id}
		var instants, parts []any
		for _, k := range runs[id] {
			if k.Part == "" {
				instants = append(instants, k.Time)
			} else {
				parts = append(parts, k.Part)
			}
		}
		if instants != nil {
			scheduled = append(scheduled, tables.Selection{Where: "env = ? AND task_id = ? AND part = '' AND trigger_time IN (" + tables.Placeholders(len(instants)) + ")",
				Args: append([]any{p.db.Env, id}, instants...)})
		}
		if parts != nil {
			requested = append(requested, tables.Selection{Where: "env = ? AND task_id = ? AND trigger_time BETWEEN ? AND ? AND part IN (" + tables.Placeholders(len(parts)) + ")",
				Args: append([]any{p.db.Env, id, runs[id][len(runs[id])-1].Time, runs[id][0].Time}, parts...)})
		}
	}
	for _, selections := range [][]tables.Selection{scheduled, requested} {
		if selections == nil {
			continue
		}
		if err := p.loadRuns(ctx, loaded, either(selections), " AND (attempt = 1 OR "+later+" < 2)"); err != nil {
			return nil, err
		}
	}
	if requested == nil {
		return loaded, nil
	}
	s := either(requested)
	query := "SELECT task_id, part, trigger_time, since, shard_total FROM nacron_request" + p.db.Dialect.ByPrimaryKey + " WHERE " + s.Where
	return loaded, p.readRows(ctx, query, s.Args, func(scan tables.Scanner) error {
		var id string
		var r wire.Request
		if err := scan(&id, &r.Part, &r.TriggerTime, &r.Since, &r.ShardTotal); err != nil {
			return err
		}
		loaded[id].Requests = append(loaded[id].Requests, r)
		return nil
	})
}

// either selects what any of the selections does.
func either(selections []tables.Selection) (all tables.Selection) {
	for _, s := range selections {
		all.Where, all.Args = all.Where+" OR ("+s.Where+")", append(all.Args, s.Args...)
	}
	all.Where = "(" + all.Where[len(" OR "):] + ")"
	return all
}

// loadRuns reads the outcomes last, so that an attempt which commits meanwhile is not taken for a lost one.
func (p Source) loadRuns(ctx context.Context, loaded tables.ByTask, s tables.Selection, attemptFilter string) error {
	return p.Within(ctx, func(q tables.Querier) error {
		if err := p.read.Attempts(ctx, q, loaded, s, attemptFilter); err != nil {
			return err
		}
		return p.read.Outcomes(ctx, q, loaded, s)
	})
}

// Run implements [history.Source].
func (p Source) Run(ctx context.Context, taskID string, k rules.Key) (history.RunRecords, error) {
	records := history.RunRecords{Records: &rules.Records{TaskID: taskID}, Logs: map[int]string{}, Steps: map[int]int{}}
	if wire.KindOf(k.Part) == wire.KindTimer {
		timer, err := p.TimerRun(ctx, taskID, k)
		if err != nil {
			return records, err
		}
		k = timer.Run
	}
	loaded := tables.ByTask{taskID: records.Records}
	run := tables.Selection{Where: "env = ? AND task_id = ? AND part = ? AND trigger_time = ?", Args: []any{p.db.Env, taskID, k.Part, k.Time}}
	// One attempt more than is shown tells when the next was due.
	filter := fmt.Sprintf(" AND (attempt = 1 OR %s < CASE WHEN shard = %d THEN %d ELSE 2 END)", later, k.Shard, wire.MaxAttempts+1)
	if err := p.loadRuns(ctx, loaded, run, filter); err != nil {
		return records, err
	}
	if k.Part != "" {
		if err := p.read.Requests(ctx, p.db.Pool, loaded, tables.RequestColumns, p.read.RequestKeys(taskID, []string{k.Part})); err != nil {
			return records, err
		}
	}
	query := fmt.Sprintf("SELECT attempt, log FROM nacron_log r WHERE %s AND (attempt = 1 OR %s < %d)", tables.RunMatch, later, wire.MaxAttempts)
	if err := readMap(ctx, p, records.Logs, query, p.db.RunArgs(taskID, k)); err != nil {
		return records, err
	}
	if steps := tables.StepsKey(k); steps != k { // a timer's steps are the run's own only once the timer is over
		run = either([]tables.Selection{run, {Where: run.Where, Args: []any{p.db.Env, taskID, steps.Part, steps.Time}}})
	}
	query = fmt.Sprintf("SELECT shard, COUNT(*) FROM (SELECT shard FROM nacron_step WHERE %s AND NOT %s LIMIT %d) s GROUP BY shard",
		run.Where, tables.IsWitness, maxCountedSteps)
	return records, readMap(ctx, p, records.Steps, query, run.Args)
}

// readMap reads rows of a number and a value.
func readMap[V any](ctx context.Context, p Source, into map[int]V, query string, args []any) error {
	return p.db.EachRow(ctx, p.db.Pool, query, args, func(scan tables.Scanner) error {
		var key int
		var value V
		err := scan(&key, &value)
		into[key] = value
		return err
	})
}

// Notes implements [history.Source].
func (p Source) Notes(ctx context.Context, q wire.NotesQuery) (notes []wire.Note, err error) {
	where, args := " WHERE env = ?", []any{p.db.Env}
	if q.TaskID != "" {
		where, args = p.db.Dialect.ByTask("nacron_note")+" WHERE env = ? AND task_id = ?", []any{p.db.Env, q.TaskID}
	}
	if q.BatchID != "" {
		where, args = where+" AND batch_id = ?", append(args, q.BatchID)
	}
	kind, order := " AND action <> '"+wire.SpanAction+"'", "noted_at DESC, task_id DESC, note_key DESC"
	if q.Spans {
		kind = " AND action = '" + wire.SpanAction + "'"
	}
	if q.From != 0 {
		where, args, order = where+" AND noted_at >= ?", append(args, q.From), "noted_at, task_id, note_key"
	}
	query := "SELECT " + tables.NoteFields + " FROM nacron_note" + where + kind + " ORDER BY " + order + " LIMIT ?"
	err = p.db.EachRow(ctx, p.db.Pool, query, append(args, q.Limit), func(scan tables.Scanner) error {
		var n wire.Note
		err := scan(&n.TaskID, &n.Key, &n.User, &n.Action, &n.BatchID, &n.Detail, &n.At)
		notes = append(notes, n)
		return err
	})
	return notes, err
}

// Within gives work something to query. Each statement sees what was committed before it, and the settings leave
// nothing on the connection.
func (p Source) Within(ctx context.Context, work func(tables.Querier) error) error {
	if p.db.Dialect.HistorySettings == "" {
		return work(p.db.Pool)
	}
	tx, err := p.db.Pool.BeginTx(ctx, &sql.TxOptions{Isolation: p.db.Dialect.Isolation, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has written nothing
	if err := p.db.Send(ctx, tx, p.db.Dialect.HistorySettings); err != nil {
		return err
	}
	return work(tx)
}

// readRows is [tables.DB.EachRow] under the history's settings.
func (p Source) readRows(ctx context.Context, query string, args []any, each func(tables.Scanner) error) error {
	return p.Within(ctx, func(q tables.Querier) error { return p.db.EachRow(ctx, q, query, args, each) })
}

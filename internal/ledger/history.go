package ledger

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

// past implements [history.Source]. It gives its connection back to the pool between reads.
type past struct {
	*Ledger
	pastDialect
	// These are maxSifted and maxSamples, but in tests.
	sifted, samples int
}

// History implements [Store].
func (l *Ledger) History() history.Source {
	return past{l, pastDialects[l.DB.Name()], maxSifted, maxSamples}
}

// ID is a random one, kept as a note of no environment, which is therefore never listed or pruned. Nothing that a
// server says of itself is the same through every proxy and after a failover.
func (p past) ID(ctx context.Context) (id string, err error) {
	const query = "SELECT detail FROM nacron_note WHERE env = '' AND task_id = '' AND note_key = 'ledger'"
	if err = p.oneRow(ctx, p.pool, query)(&id); errors.Is(err, sql.ErrNoRows) {
		if err = p.insertNotes(ctx, "", []wire.Note{{Key: "ledger", Detail: rand.Text()}}); err == nil {
			err = p.oneRow(ctx, p.pool, query)(&id)
		}
	}
	if err != nil {
		return "", fmt.Errorf("the ledger's ID in nacron_note: %w", err)
	}
	return id, nil
}

func (p past) Moment(ctx context.Context) (rules.Moment, error) {
	return p.loadRecords(ctx, p.pool, nil, nil, "")
}

func (p past) Load(ctx context.Context, runs map[string][]rules.Key) (map[string]*rules.Records, error) {
	loaded := byTask{}
	var scheduled, requested []selection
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
			scheduled = append(scheduled, selection{where: "env = ? AND task_id = ? AND part = '' AND trigger_time IN (" + marks(len(instants)) + ")",
				args: append([]any{p.Env, id}, instants...)})
		}
		if parts != nil {
			requested = append(requested, selection{where: "env = ? AND task_id = ? AND trigger_time BETWEEN ? AND ? AND part IN (" + marks(len(parts)) + ")",
				args: append([]any{p.Env, id, runs[id][len(runs[id])-1].Time, runs[id][0].Time}, parts...)})
		}
	}
	for _, selections := range [][]selection{scheduled, requested} {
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
	query := "SELECT task_id, part, trigger_time, since, shard_total FROM nacron_request" + p.byKey + " WHERE " + s.where
	return loaded, p.readRows(ctx, query, s.args, func(scan scanner) error {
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
func either(selections []selection) (all selection) {
	for _, s := range selections {
		all.where, all.args = all.where+" OR ("+s.where+")", append(all.args, s.args...)
	}
	all.where = "(" + all.where[len(" OR "):] + ")"
	return all
}

// loadRuns reads the outcomes last, so that an attempt which commits meanwhile is not taken for a lost one.
func (p past) loadRuns(ctx context.Context, loaded byTask, s selection, attemptFilter string) error {
	return p.read(ctx, func(q querier) error {
		if err := p.loadAttempts(ctx, q, loaded, s, attemptFilter); err != nil {
			return err
		}
		return p.loadOutcomes(ctx, q, loaded, s)
	})
}

func (p past) Run(ctx context.Context, taskID string, k rules.Key) (history.RunRecords, error) {
	records := history.RunRecords{Records: &rules.Records{TaskID: taskID}, Logs: map[int]string{}, Steps: map[int]int{}}
	loaded := byTask{taskID: records.Records}
	run := selection{where: "env = ? AND task_id = ? AND part = ? AND trigger_time = ?", args: []any{p.Env, taskID, k.Part, k.Time}}
	// One attempt more than is shown tells when the next was due.
	filter := fmt.Sprintf(" AND (attempt = 1 OR %s < CASE WHEN shard = %d THEN %d ELSE 2 END)", later, k.Shard, wire.MaxAttempts+1)
	if err := p.loadRuns(ctx, loaded, run, filter); err != nil {
		return records, err
	}
	if k.Part != "" {
		if err := p.loadRequests(ctx, p.pool, loaded, requestColumns, p.requestKeys(taskID, []string{k.Part})); err != nil {
			return records, err
		}
	}
	query := fmt.Sprintf("SELECT attempt, log FROM nacron_log r WHERE %s AND (attempt = 1 OR %s < %d)", runMatch, later, wire.MaxAttempts)
	if err := readMap(ctx, p, records.Logs, query, p.runArgs(taskID, k)); err != nil {
		return records, err
	}
	query = fmt.Sprintf("SELECT shard, COUNT(*) FROM (SELECT shard FROM nacron_step WHERE %s AND NOT %s LIMIT %d) s GROUP BY shard",
		run.where, isWitness, maxCountedSteps)
	return records, readMap(ctx, p, records.Steps, query, run.args)
}

// readMap reads rows of a number and a value.
func readMap[V any](ctx context.Context, p past, into map[int]V, query string, args []any) error {
	return p.eachRow(ctx, p.pool, query, args, func(scan scanner) error {
		var key int
		var value V
		err := scan(&key, &value)
		into[key] = value
		return err
	})
}

package tables

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// Reader loads records. The writer and the pruner set what it adds to each moment.
type Reader struct {
	db *DB
	// Grace is the current [rules.Moment.Grace]. OwnHorizon is how far the tasks with this executor's retention are
	// pruned, if they are pruned apart.
	Grace, OwnHorizon atomic.Int64
}

// NewReader returns one with no grace and no horizon of its own.
func NewReader(db *DB) *Reader { return &Reader{db: db} }

// ByTask holds the records that one batch of work needs, by task ID.
type ByTask map[string]*rules.Records

// Wanted is a range of one task's records.
type Wanted struct {
	TaskID string
	rules.Range
}

var taskReads = strings.NewReplacer("periods", "COALESCE(periods, '')", "trouble", "COALESCE(trouble, '')").Replace(TaskFields + ", " + PruningFields + ", entry_of")

// Tasks returns the row alone of each of the tasks that has one which suffix lets it read.
func (rd *Reader) Tasks(ctx context.Context, q Querier, ids []string, suffix string) (ByTask, error) {
	loaded := ByTask{}
	if len(ids) == 0 {
		return loaded, nil
	}
	query := "SELECT task_id, " + taskReads + " FROM nacron_task WHERE env = ? AND task_id IN (" + Placeholders(len(ids)) + ")" + suffix
	return loaded, rd.db.EachRow(ctx, q, query, Args(ids, rd.db.Env), func(scan Scanner) error {
		rec := &rules.Records{}
		t := &rec.Task
		var periods, marks string
		if err := scan(&rec.TaskID, &t.Revision, &t.Source, &t.Definition, &t.ConfirmedAt, &periods, &t.Settled,
			&t.Reached, &t.Latest, &t.SkippedThrough, &t.Holder.Time, &t.Holder.Part, &t.Next, &t.Ended, &marks, &t.StoredAt, &t.List,
			&rec.Retention, &rec.PrunedBefore, &t.EntryOf); err != nil {
			return err
		}
		loaded[rec.TaskID] = rec
		return errors.Join(decodeColumn(periods, &t.Periods), decodeColumn(marks, &t.Marks))
	})
}

// decodeColumn reads JSON, if the column has any.
func decodeColumn(text string, into any) error {
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), into)
}

// Records loads the ranges and reads the moment. attemptFilter is a further condition on attempts, or empty.
func (rd *Reader) Records(ctx context.Context, q Querier, loaded ByTask, ranges []Wanted, attemptFilter string) (m rules.Moment, err error) {
	began, selections, stretches := time.Now(), rd.Selections(loaded, ranges), rd.stretches(loaded, ranges)
	if len(selections) == 1 && selections[0].order == "" && len(stretches) == 0 {
		m, err = rd.together(ctx, q, loaded, selections[0], attemptFilter)
		dropRepeats(loaded)
	} else {
		m, err = rd.inTurn(ctx, q, loaded, selections, stretches, attemptFilter)
	}
	m.Lag = time.Since(began).Milliseconds() + 1 // rounded up
	m.Grace, m.PrunedBefore = rd.Grace.Load(), max(m.PrunedBefore, rd.OwnHorizon.Load())
	return m, err
}

// dropRepeats is for an attempt that two reads have found.
func dropRepeats(loaded ByTask) {
	for _, rec := range loaded {
		if len(rec.Attempts) < 2 {
			continue
		}
		seen := map[[2]any]bool{}
		rec.Attempts = slices.DeleteFunc(rec.Attempts, func(a *rules.Attempt) bool {
			key := [2]any{a.Key, a.Number}
			defer func() { seen[key] = true }()
			return seen[key]
		})
	}
}

// inTurn makes its reads in an order that matters. Outcomes come after attempts, so that an attempt which commits meanwhile
// is not taken for a lost one. The pruning horizon comes last, so that a run whose outcome was just pruned is behind it.
func (rd *Reader) inTurn(ctx context.Context, q Querier, loaded ByTask, selections, stretches []Selection, attemptFilter string) (rules.Moment, error) {
	for _, s := range selections {
		if err := rd.Attempts(ctx, q, loaded, s, attemptFilter); err != nil {
			return rules.Moment{}, err
		}
	}
	dropRepeats(loaded)
	for _, s := range append(selections, stretches...) {
		if err := rd.Outcomes(ctx, q, loaded, s); err != nil {
			return rules.Moment{}, err
		}
	}
	var m rules.Moment
	query := "SELECT " + rd.db.Dialect.Now + ", COALESCE(MAX(pruned_before), 0) FROM nacron_env WHERE env = ?"
	err := rd.db.OneRow(ctx, q, query, rd.db.Env)(&m.Now, &m.PrunedBefore)
	return m, err
}

// Selection is the end of a query on either table of records.
type Selection struct {
	Where, order string
	Args         []any
	// byKey: it names instants, which the primary key has side by side.
	byKey bool
	// unfiltered: it needs every attempt, whatever the read's further condition.
	unfiltered bool
	// reaching leaves out an outcome that ends before it.
	reaching int64
}

func (s Selection) filter(onAttempts string) string {
	if s.unfiltered {
		return ""
	}
	return onAttempts
}

// Selections puts the ranges into as few queries as it can.
func (rd *Reader) Selections(loaded ByTask, ranges []Wanted) []Selection {
	const one = "env = ? AND task_id = ? AND part = ? AND trigger_time BETWEEN ? AND ?"
	selections := rd.anyPart(ranges)
	var whole [][]any
	var points []Wanted
	for _, r := range ranges {
		switch args := []any{rd.db.Env, r.TaskID, r.Part, r.From, r.Through}; {
		case r.AnyPart:
		case r.First:
			if r.From <= loaded[r.TaskID].Task.Latest {
				selections = append(selections, Selection{Where: one, order: " ORDER BY trigger_time LIMIT 1", Args: args})
			}
		case r.From == r.Through:
			points = append(points, r)
		default:
			whole = append(whole, args)
		}
	}
	slices.SortFunc(points, func(x, y Wanted) int { return cmp.Or(cmp.Compare(x.From, y.From), cmp.Compare(x.Part, y.Part)) })
	for some := range slices.Chunk(points, Chunk) {
		selections = append(selections, rd.atInstants(some))
	}
	for some := range slices.Chunk(whole, Chunk) {
		where, args := AnyOf(one, some)
		selections = append(selections, Selection{Where: where, Args: args})
	}
	return selections
}

// atInstants selects runs, which come sorted. Tasks that are due together share a condition, since a database takes
// longer to plan each one than to read its rows.
func (rd *Reader) atInstants(points []Wanted) Selection {
	var conditions []string
	var args []any
	for len(points) > 0 {
		first, n := points[0], 0
		args = append(args, rd.db.Env, first.From, first.Part)
		for ; n < len(points) && points[n].Range == first.Range; n++ {
			args = append(args, points[n].TaskID)
		}
		conditions = append(conditions, "env = ? AND trigger_time = ? AND part = ? AND task_id IN ("+Placeholders(n)+")")
		points = points[n:]
	}
	return Selection{Where: "(" + strings.Join(conditions, " OR ") + ")", Args: args, byKey: true}
}

func (rd *Reader) hint(table string, s Selection) string {
	if s.byKey {
		return rd.db.Dialect.ByKey(table)
	}
	return rd.db.Dialect.ByTask(table)
}

// stretches selects the skipped stretches that may cover the start of a range. No scheduled run has a row inside
// a stretch, so the only candidate is the row just before.
func (rd *Reader) stretches(loaded ByTask, ranges []Wanted) []Selection {
	var selections []Selection
	for _, r := range ranges {
		if r.Part == "" && r.From > 0 && r.From <= loaded[r.TaskID].Task.SkippedThrough {
			selections = append(selections, Selection{Where: "env = ? AND task_id = ? AND trigger_time < ? AND part = ''",
				order: " ORDER BY trigger_time DESC LIMIT 1", Args: []any{rd.db.Env, r.TaskID, r.From}, reaching: r.From})
		}
	}
	return selections
}

// Attempts loads those that are selected and meet a further condition, which may be empty.
func (rd *Reader) Attempts(ctx context.Context, q Querier, loaded ByTask, s Selection, filter string) error {
	query := fmt.Sprintf("SELECT %s, %s FROM nacron_attempt r%s WHERE %s%s%s",
		AttemptColumns, LeaseUntil, rd.hint("nacron_attempt", s), s.Where, s.filter(filter), s.order)
	return rd.db.EachRow(ctx, q, query, s.Args, func(scan Scanner) error {
		var env, taskID string
		a := &rules.Attempt{}
		if err := scan(&env, &a.Time, &taskID, &a.Part, &a.Shard, &a.Number, &a.ShardTotal, &a.BatchID, &a.Executor,
			&a.Instance, &a.Caller, &a.Followed, &a.StartedAt, &a.Failure, &a.FailedAt, &a.RetryAt, &a.Error, &a.LeaseUntil); err != nil {
			return err
		}
		loaded[taskID].Attempts = append(loaded[taskID].Attempts, a)
		return nil
	})
}

// Outcomes loads those that are selected.
func (rd *Reader) Outcomes(ctx context.Context, q Querier, loaded ByTask, s Selection) error {
	query := fmt.Sprintf("SELECT %s FROM nacron_batch%s WHERE %s%s", OutcomeColumns, rd.hint("nacron_batch", s), s.Where, s.order)
	return rd.db.EachRow(ctx, q, query, s.Args, func(scan Scanner) error {
		var env, taskID string
		o := &rules.Outcome{}
		if err := scan(&env, &o.Time, &taskID, &o.Part, &o.Shard, &o.ShardTotal, &o.BatchID, &o.Through, &o.Outcome,
			&o.Reason, &o.Error, &o.Result, &o.Attempt, &o.FinishedAt); err != nil {
			return err
		}
		if o.Through >= s.reaching {
			loaded[taskID].Outcomes = append(loaded[taskID].Outcomes, o)
		}
		return nil
	})
}

// AnyOf returns a condition that holds for each of the rows, and its arguments. one matches one row.
func AnyOf(one string, rows [][]any) (string, []any) {
	return "(" + strings.Repeat(" OR ("+one+")", len(rows))[4:] + ")", slices.Concat(rows...)
}

// RequestKeys names requests for [Reader.Requests].
func (rd *Reader) RequestKeys(taskID string, parts []string) [][]any {
	keys := make([][]any, len(parts))
	for i, part := range parts {
		keys[i] = []any{rd.db.Env, taskID, part}
	}
	return keys
}

// Requests reads RequestColumns, or RequestStubs where it only matters whether a request is stored.
func (rd *Reader) Requests(ctx context.Context, q Querier, loaded ByTask, columns string, keys [][]any) error {
	for some := range slices.Chunk(keys, Chunk) {
		where, args := AnyOf("env = ? AND task_id = ? AND part = ?", some)
		err := rd.db.EachRow(ctx, q, "SELECT "+columns+" FROM nacron_request WHERE "+where, args, func(scan Scanner) error {
			var env, taskID, params, parent string
			var r wire.Request
			if err := scan(&env, &taskID, &r.Part, &r.TriggerTime, &r.Since, &params, &parent, &r.Retries, &r.ShardTotal); err != nil {
				return err
			}
			if params != "" {
				r.Params = json.RawMessage(params)
			}
			err := json.Unmarshal([]byte(parent), &r.Parent)
			loaded[taskID].Requests = append(loaded[taskID].Requests, r)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// byTask holds the books that one batch of work needs, by task ID.
type byTask map[string]*rules.Records

// wanted is a range of one task's records.
type wanted struct {
	taskID string
	rules.Range
}

var taskReads = strings.NewReplacer("periods", "COALESCE(periods, '')", "trouble", "COALESCE(trouble, '')").Replace(taskFields + ", " + pruningFields)

// loadTasks returns a book, without records, for each of the tasks that has a row which suffix lets it read.
func (l *Ledger) loadTasks(ctx context.Context, q querier, ids []string, suffix string) (byTask, error) {
	loaded := byTask{}
	if len(ids) == 0 {
		return loaded, nil
	}
	args := []any{l.Env}
	for _, id := range ids {
		args = append(args, id)
	}
	query := "SELECT task_id, " + taskReads + " FROM nacron_task WHERE env = ? AND task_id IN (" + marks(len(ids)) + ")" + suffix
	return loaded, l.eachRow(ctx, q, query, args, func(scan scanner) error {
		b := &rules.Records{}
		t := &b.Task
		var periods, trouble string
		if err := scan(&b.TaskID, &t.Revision, &t.Source, &t.Definition, &t.ConfirmedAt, &periods, &t.Settled,
			&t.Reached, &t.Latest, &t.SkippedThrough, &t.Holder.Time, &t.Holder.Part, &t.Next, &t.Ended, &trouble, &t.StoredAt, &t.List,
			&b.Retention, &b.PrunedBefore); err != nil {
			return err
		}
		loaded[b.TaskID] = b
		return errors.Join(decodeColumn(periods, &t.Periods), decodeColumn(trouble, &t.Marks))
	})
}

// decodeColumn reads JSON, if the column has any.
func decodeColumn(text string, into any) error {
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), into)
}

// loadRecords fills the books and reads the moment. attemptFilter is a further condition on attempts, or empty.
//
// The order of its reads matters. Outcomes come after attempts, so that an attempt which commits meanwhile is not
// taken for a lost one. The pruning horizon comes last, so that a run whose outcome was just pruned is behind it.
func (l *Ledger) loadRecords(ctx context.Context, q querier, loaded byTask, ranges []wanted, attemptFilter string) (rules.Moment, error) {
	selections := l.selections(loaded, ranges)
	for _, s := range selections {
		if err := l.loadAttempts(ctx, q, loaded, s, attemptFilter); err != nil {
			return rules.Moment{}, err
		}
	}
	for _, b := range loaded { // two selections may find the same attempt
		seen := map[[2]any]bool{}
		b.Attempts = slices.DeleteFunc(b.Attempts, func(a *rules.Attempt) bool {
			key := [2]any{a.Key, a.Number}
			defer func() { seen[key] = true }()
			return seen[key]
		})
	}
	for _, s := range append(selections, l.stretches(loaded, ranges)...) {
		if err := l.loadOutcomes(ctx, q, loaded, s); err != nil {
			return rules.Moment{}, err
		}
	}
	m := rules.Moment{Grace: l.grace.Load()}
	query := "SELECT " + l.dialect.now + ", COALESCE(MAX(pruned_before), 0) FROM nacron_env WHERE env = ?"
	err := l.oneRow(ctx, q, query, l.Env)(&m.Now, &m.PrunedBefore)
	m.PrunedBefore = max(m.PrunedBefore, l.ownHorizon.Load())
	return m, err
}

// selection is the end of a query on either table of records.
type selection struct {
	where, order string
	args         []any
	// byKey: it names instants, which the primary key has side by side.
	byKey bool
	// reaching leaves out an outcome that ends before it.
	reaching int64
}

func (l *Ledger) selections(loaded byTask, ranges []wanted) []selection {
	const one = "env = ? AND task_id = ? AND part = ? AND trigger_time BETWEEN ? AND ?"
	var selections []selection
	var whole [][]any
	var points []wanted
	for _, r := range ranges {
		switch args := []any{l.Env, r.taskID, r.Part, r.From, r.Through}; {
		case r.First:
			if r.From <= loaded[r.taskID].Task.Latest {
				selections = append(selections, selection{where: one, order: " ORDER BY trigger_time LIMIT 1", args: args})
			}
		case r.From == r.Through:
			points = append(points, r)
		default:
			whole = append(whole, args)
		}
	}
	slices.SortFunc(points, func(x, y wanted) int { return cmp.Or(cmp.Compare(x.From, y.From), cmp.Compare(x.Part, y.Part)) })
	for some := range slices.Chunk(points, chunk) {
		selections = append(selections, l.atInstants(some))
	}
	for some := range slices.Chunk(whole, chunk) {
		where, args := anyOf(one, some)
		selections = append(selections, selection{where: where, args: args})
	}
	return selections
}

// atInstants selects runs, which come sorted. Tasks that are due together share a condition, since a database takes
// longer to plan each one than to read its rows.
func (l *Ledger) atInstants(points []wanted) selection {
	var conditions []string
	var args []any
	for len(points) > 0 {
		first, n := points[0], 0
		args = append(args, l.Env, first.From, first.Part)
		for ; n < len(points) && points[n].Range == first.Range; n++ {
			args = append(args, points[n].taskID)
		}
		conditions = append(conditions, "env = ? AND trigger_time = ? AND part = ? AND task_id IN ("+marks(n)+")")
		points = points[n:]
	}
	return selection{where: "(" + strings.Join(conditions, " OR ") + ")", args: args, byKey: true}
}

func (l *Ledger) hint(table string, s selection) string {
	if s.byKey {
		return l.dialect.byKey(table)
	}
	return l.dialect.byTask(table)
}

// stretches selects the skipped stretches that may cover the start of a range. No scheduled run has a row inside
// a stretch, so the only candidate is the row just before.
func (l *Ledger) stretches(loaded byTask, ranges []wanted) []selection {
	var selections []selection
	for _, r := range ranges {
		if r.Part == "" && r.From > 0 && r.From <= loaded[r.taskID].Task.SkippedThrough {
			selections = append(selections, selection{where: "env = ? AND task_id = ? AND trigger_time < ? AND part = ''",
				order: " ORDER BY trigger_time DESC LIMIT 1", args: []any{l.Env, r.taskID, r.From}, reaching: r.From})
		}
	}
	return selections
}

func (l *Ledger) loadAttempts(ctx context.Context, q querier, loaded byTask, s selection, filter string) error {
	query := fmt.Sprintf("SELECT %s, %s FROM nacron_attempt r%s WHERE %s%s%s",
		attemptColumns, leaseUntil, l.hint("nacron_attempt", s), s.where, filter, s.order)
	return l.eachRow(ctx, q, query, s.args, func(scan scanner) error {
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

func (l *Ledger) loadOutcomes(ctx context.Context, q querier, loaded byTask, s selection) error {
	query := fmt.Sprintf("SELECT %s FROM nacron_batch%s WHERE %s%s", outcomeColumns, l.hint("nacron_batch", s), s.where, s.order)
	return l.eachRow(ctx, q, query, s.args, func(scan scanner) error {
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

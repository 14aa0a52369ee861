package tables

import (
	"context"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// Seal ends a handler's transaction: it deletes the rows of the timers, and inserts their outcomes, which are in the
// same order. If it returns the keys of any that were moved, cancelled or locked, the transaction must be rolled back.
//
// It never waits for a timer's row. A caller that has the row may be waiting for one that the handler has written,
// and the database would end that deadlock at either's cost.
func (r TimerRows) Seal(ctx context.Context, keys []string, outcomes []*rules.Outcome) (missed []string, err error) {
	var rows []*rules.Timer
	oneStatement := r.db.Dialect.RowPlace != ""
	if oneStatement {
		rows, err = r.sealAtOnce(ctx, keys, outcomes)
	} else {
		if sealed, err := r.sealAlone(ctx, keys, outcomes[0]); sealed || err != nil {
			return nil, err
		}
		rows, err = r.Lock(ctx, keys)
	}
	if err != nil {
		return nil, err
	}
	held := make(map[rules.Key]bool, len(rows))
	for _, t := range rows {
		held[t.Run] = t.State == wire.TimerRunning && t.Part == t.Run.Part
	}
	for i, key := range keys {
		if !held[outcomes[i].Key] {
			missed = append(missed, key)
		}
	}
	if len(missed) > 0 {
		return missed, nil
	}
	for _, t := range rows {
		if t.WithoutTx { // an earlier attempt had another handler
			if err := r.Retire(ctx, t.Run); err != nil {
				return nil, err
			}
		}
	}
	if oneStatement {
		return nil, nil
	}
	if err := r.Delete(ctx, keys...); err != nil {
		return nil, err
	}
	for some := range slices.Chunk(outcomes, Chunk) {
		insert, args := r.insertOutcomes(some)
		if err := r.db.Send(ctx, r.q, insert, args...); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (r TimerRows) sealAtOnce(ctx context.Context, keys []string, outcomes []*rules.Outcome) (rows []*rules.Timer, err error) {
	insert, values := r.insertOutcomes(outcomes)
	where, args := r.target(keys, r.db.Dialect.LockRows+r.db.Dialect.SkipLocked)
	query := "WITH outcomes AS (" + insert + ") DELETE FROM nacron_timer" + where + " RETURNING " + TimerStubs
	err = r.db.EachRow(ctx, r.q, query, append(values, args...), func(scan Scanner) error {
		t, err := ScanTimer(scan)
		rows = append(rows, t)
		return err
	})
	return rows, err
}

// sealAlone saves the usual seal of one timer a round trip: the insert of its outcome also locks and checks its row.
// Unless it reports true or an error, it has written nothing.
func (r TimerRows) sealAlone(ctx context.Context, keys []string, o *rules.Outcome) (sealed bool, err error) {
	if len(keys) > 1 {
		return false, nil
	}
	d, row := r.db.Dialect, r.db.OutcomeRow(r.taskID, o)
	values := row[:len(row)-1]
	where, args := r.where(keys)
	inserted, err := r.db.Change(ctx, r.q, "INSERT INTO nacron_batch ("+OutcomeColumns+") SELECT "+Placeholders(len(values))+", "+d.Now+" FROM"+r.table()+where+
		" AND state = 'running' AND part = ? AND run_part = part AND run_time = ? AND NOT without_tx"+d.LockRows+d.SkipLocked,
		slices.Concat(values, args, []any{o.Part, o.Time})...)
	if err != nil || inserted == 0 {
		return false, err
	}
	return true, r.Delete(ctx, keys...)
}

// insertOutcomes has the database's clock for their FinishedAt.
func (r TimerRows) insertOutcomes(outcomes []*rules.Outcome) (query string, args []any) {
	for _, o := range outcomes {
		row := r.db.OutcomeRow(r.taskID, o)
		args = append(args, row[:len(row)-1]...)
	}
	one := ", (" + Placeholders(len(args)/len(outcomes)) + ", " + r.db.Dialect.Now + ")"
	return "INSERT INTO nacron_batch (" + OutcomeColumns + ") VALUES " + strings.Repeat(one, len(outcomes))[2:], args
}

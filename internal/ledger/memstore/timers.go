package memstore

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// Timers are one task's rows of nacron_timer, as far as they are committed. Whoever drives them keeps the row locks.
type Timers struct {
	Rows map[string]rules.Timer
	// Locked reports whether an open transaction has a row.
	Locked func(key string) bool
}

// Set commits a caller's upsert. t has its Key, Part, At, Params and Due.
func (ts Timers) Set(t rules.Timer) {
	row := ts.Rows[t.Key]
	row.Key, row.Part, row.At, row.Params, row.Due = t.Key, t.Part, t.At, t.Params, t.Due
	ts.change(row)
}

// Unset commits a caller's cancel.
func (ts Timers) Unset(key string) {
	if row := ts.Rows[key]; row.Run.Part == "" {
		delete(ts.Rows, key)
	} else {
		row.Part = ""
		ts.change(row)
	}
}

func (ts Timers) change(row rules.Timer) {
	if row.Run.Part == "" {
		row.State = wire.TimerWaiting
	} else if row.State != wire.TimerRunning {
		row.State = wire.TimerChanged
	}
	ts.Rows[row.Key] = row
}

// Where returns copies of the rows that pass a test, by due time and key.
func (ts Timers) Where(test func(rules.Timer) bool) (rows []*rules.Timer) {
	for row := range maps.Values(ts.Rows) {
		if test(row) {
			rows = append(rows, &row)
		}
	}
	slices.SortFunc(rows, func(x, y *rules.Timer) int { return cmp.Or(cmp.Compare(x.Due, y.Due), cmp.Compare(x.Key, y.Key)) })
	return rows
}

// Claim applies c to up to limit of the timers that are due and not locked.
func (l *Ledger) Claim(ts Timers, c *rules.ClaimTimers, limit int, m rules.Moment) {
	due := ts.Where(func(t rules.Timer) bool { return t.State == wire.TimerWaiting && t.Due <= m.Now && !ts.Locked(t.Key) })
	c.Due = due[:min(len(due), limit)]
	if l.applyToRows(ts, c, c.Due, m); c.AtLimit {
		l.expire(c.Expired, m)
	}
}

// Settle applies s to those of its timers that are not locked.
func (l *Ledger) Settle(ts Timers, s *rules.Settle, m rules.Moment) {
	l.applyToRows(ts, s, ts.Where(func(t rules.Timer) bool {
		return !ts.Locked(t.Key) && slices.ContainsFunc(s.Timers, func(named rules.TimerRun) bool { return named.Key == t.Key })
	}), m)
}

func (l *Ledger) applyToRows(ts Timers, op rules.Op, rows []*rules.Timer, m rules.Moment) {
	l.Apply(withRows{op, rows}, m)
	for _, row := range rows {
		if row.Deleted {
			delete(ts.Rows, row.Key)
		} else if row.Changed {
			row.Changed, row.Fresh = false, false
			ts.Rows[row.Key] = *row
		}
	}
}

// withRows is an op, and the rows that were locked for it.
type withRows struct {
	rules.Op
	rows []*rules.Timer
}

func (w withRows) LimitKey() string {
	if l, ok := w.Op.(rules.Limited); ok {
		return l.LimitKey()
	}
	return ""
}

func (w withRows) Apply(rec *rules.Records, m rules.Moment) {
	rec.Timers = map[string]*rules.Timer{}
	for _, row := range w.rows {
		rec.Timers[row.Key] = row
	}
	w.Op.Apply(rec, m)
}

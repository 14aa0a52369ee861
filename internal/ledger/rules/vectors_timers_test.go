package rules_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// givenTimer changes the columns that it names. A new row has the key k and the part #timer-k, and waits for the instant 9000.
func (w *world) givenTimer(arg []byte) {
	named := rules.Timer{Key: "k"}
	w.decode(arg, &named)
	row, exists := w.timers[named.Key]
	if !exists {
		row = rules.Timer{Key: named.Key, Part: wire.KindTimer.Part(named.Key), At: 9000, Due: cmp.Or(named.At, 9000), State: wire.TimerWaiting}
	}
	w.decode(arg, &row)
	w.timers[row.Key] = row
}

// applyToTimers applies an operation to the rows that can be locked, and says what the store would write of them.
func (w *world) applyToTimers(op rules.Op, locked func(map[string]*rules.Timer)) {
	w.all() // the holders of a limit's places get their leases as they are now
	rec := w.open("t")
	rec.Timers = map[string]*rules.Timer{}
	for key, row := range w.timers {
		if !slices.Contains(w.locked, key) {
			rec.Timers[key] = &row
		}
	}
	locked(rec.Timers)
	w.together = true
	w.apply(op)
	for _, key := range slices.Sorted(maps.Keys(rec.Timers)) {
		switch row := rec.Timers[key]; {
		case row.Deleted:
			w.say("deleted", key)
			delete(w.timers, key)
		case row.Changed:
			w.say("timer", row)
			row.Changed = false
			w.timers[key] = *row
		}
	}
	w.say("retired", rec.Retired)
}

func (w *world) claimTimers(arg []byte) {
	op := &rules.ClaimTimers{TaskID: "t", Entry: wire.Entry{Method: "m"}, Definition: "d", Executor: "a", RetentionMs: 240_000, Slots: 1}
	w.decode(arg, op)
	op.Instance = "host-" + op.Executor
	w.applyToTimers(op, func(rows map[string]*rules.Timer) {
		op.Due = slices.DeleteFunc(slices.SortedFunc(maps.Values(rows), func(x, y *rules.Timer) int {
			return cmp.Or(cmp.Compare(x.Due, y.Due), cmp.Compare(x.Key, y.Key))
		}), func(row *rules.Timer) bool { return row.State != wire.TimerWaiting })
	})
	for _, f := range op.Firings {
		w.say("firing", map[string]any{"key": f.Timer.Key, "params": string(f.Trigger.Params), "triggerTime": f.Trigger.TriggerTime,
			"alone": f.Alone, "takesOver": f.Lost != nil, "firstWithoutTx": f.FirstWithoutTx})
	}
	w.say("stale", op.Stale)
	w.say("deferred", op.Deferred)
	w.say("atLimit", op.AtLimit)
	w.sayExpired(op.Expired)
	w.say("ended", op.Ended)
}

func (w *world) settle(arg []byte) {
	r := struct {
		Keys   []string
		Finish *struct {
			protocol.Trigger
			Attempt         int
			Executor, Error string
			Failure         protocol.Reason
			LingeredMs      int64
			Unbegun         bool
		}
		Forgotten string
	}{Keys: []string{"k"}}
	w.decode(arg, &r)
	op := &rules.Settle{TaskID: "t", Forgotten: func(a *rules.Attempt) bool { return a.Executor == r.Forgotten }}
	for _, key := range r.Keys {
		run := w.timers[key].Run
		op.Timers = append(op.Timers, rules.TimerRun{Key: key, Run: run})
		if f := r.Finish; f != nil {
			op.Finishes = append(op.Finishes, &rules.Finish{Trigger: f.Trigger, Failure: f.Failure, Error: f.Error, LingeredMs: f.LingeredMs, Unbegun: f.Unbegun,
				Attempt: rules.Attempt{Key: run, Number: cmp.Or(f.Attempt, 1), Executor: cmp.Or(f.Executor, "a")}})
		}
	}
	w.applyToTimers(op, func(map[string]*rules.Timer) {})
	for _, f := range op.Finishes {
		w.say("answer", f.Answer)
	}
	w.say("left", op.Left)
	w.say("ended", op.Ended)
}

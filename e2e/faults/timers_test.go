//go:build integration && unix

package faults

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Each call and each firing is recorded in its own transaction, and the checker believes nothing else. So it needs no
// allowance for a COMMIT whose reply was lost, or for a database that went back: what it lost is gone with its record.

// Only a timer of timer-many fails on purpose, and that once.
const timerTasks = "  - {taskId: timer-one, executorMethod: fireOne}\n" +
	"  - {taskId: timer-many, executorMethod: fireMany, groupSize: 4, retryCount: 1, retryDelay: 200ms}\n" +
	"  - {taskId: " + mailTimer + ", executorMethod: fireMail, retryCount: 5, retryDelay: 200ms}\n"

// mailTimer has a handler without a transaction. It fires at least once, unless a cancel has stopped its further attempts,
// and never after a cancel that has returned true.
const mailTimer = "timer-mail"

var timerTables = []string{
	"CREATE TABLE work_of_calls (task_id VARCHAR(64), timer_key VARCHAR(64), call_no INT, at_time BIGINT, was_found INT, saw INT, made_in VARCHAR(8))",
	"CREATE TABLE work_of_timers (task_id VARCHAR(64), timer_key VARCHAR(64), call_no INT, batch_id VARCHAR(200), at_time BIGINT, " +
		"began_at BIGINT, made_in VARCHAR(8), group_size INT)",
	"CREATE INDEX by_key ON work_of_timers (timer_key)", // not unique
}

// timerCall is a Schedule or an Unschedule that was committed.
type timerCall struct {
	number int
	// at is 0 for a cancel, and found is what that returned.
	at    int64
	found bool
	// saw is the number of the last call whose timer had fired, once this one held the key.
	saw      int
	language string
}

type firing struct {
	call, groupSize   int
	at, beganAt       int64
	batchID, language string
}

// timerKey is what the database holds of one key.
type timerKey struct {
	taskID  string
	calls   []timerCall
	firings []firing
	// state is that of its row in the ledger, if it has one, and at the instant there.
	state wire.TimerState
	at    int64
}

// timerAudit is what the checker makes of all timers.
type timerAudit struct {
	through  int64
	setbacks setbacks
	broken   []string
	// unfinished counts those of broken that time may yet mend.
	unfinished int
	cases      map[string]int
}

func (a *timerAudit) fault(name, way, format string, args ...any) {
	if a.broken = append(a.broken, fmt.Sprintf("the timer %s is %s: ", name, way)+fmt.Sprintf(format, args...)); way == stuck {
		a.unfinished++
	}
}

// checkTimers reads one snapshot, in which the callers are still at work. Only what was due by through must be over.
func (c *cluster) checkTimers(through int64) *timerAudit {
	tx, err := c.db.BeginTx(c.t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	c.must(err)
	defer tx.Rollback() //nolint:errcheck // it only reads
	a, keys, succeeded := &timerAudit{through: through, setbacks: c.setbacks, cases: map[string]int{}}, map[string]*timerKey{}, map[string]int{}
	var taskID, key string
	each := func(query string, more []any, take func(*timerKey)) {
		c.eachRow(tx, "SELECT task_id, timer_key, "+query, append([]any{&taskID, &key}, more...), func() {
			if keys[key] == nil {
				keys[key] = &timerKey{taskID: taskID}
			}
			take(keys[key])
		})
	}
	var (
		call timerCall
		f    firing
		row  timerKey
	)
	each("call_no, at_time, was_found, saw, made_in FROM work_of_calls ORDER BY call_no", []any{&call.number, &call.at, &call.found, &call.saw, &call.language},
		func(k *timerKey) { k.calls = append(k.calls, call) })
	each("call_no, group_size, at_time, began_at, batch_id, made_in FROM work_of_timers", []any{&f.call, &f.groupSize, &f.at, &f.beganAt, &f.batchID, &f.language},
		func(k *timerKey) { k.firings = append(k.firings, f); succeeded[f.batchID]++ })
	each("state, at_time FROM nacron_timer", []any{&row.state, &row.at}, func(k *timerKey) { k.state, k.at = row.state, row.at })
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		a.judgeKey(key, keys[key])
	}
	c.judgeTimerRuns(tx, a, succeeded)
	return a
}

// judgeKey demands that each timer has one end: it fired once, the next call took it, or it is not yet due.
func (a *timerAudit) judgeKey(key string, k *timerKey) {
	fault := func(way, format string, args ...any) {
		a.fault(key, way, "%s; the key has %+v", fmt.Sprintf(format, args...), *k)
	}
	fired := map[int]int{}
	for _, f := range k.firings {
		fired[f.call]++
		a.cases["fired by "+f.language+" for "+k.taskID]++
		if f.groupSize > 1 {
			a.cases["fired in a group by "+f.language]++
		}
		switch i := slices.IndexFunc(k.calls, func(c timerCall) bool { return c.number == f.call }); {
		case i < 0 && k.taskID == mailTimer && a.setbacks.overlap(f.at, f.beganAt): // its row may outlive a call that is lost
		case i < 0:
			fault(doubled, "call %d was never committed, and fired", f.call)
		case fired[f.call] > 1 && k.taskID != mailTimer:
			fault(doubled, "call %d fired twice", f.call)
		case f.beganAt < k.calls[i].at || f.at != k.calls[i].at:
			fault(doubled, "call %d fired early, or for another instant", f.call)
		}
	}
	var last timerCall
	for _, c := range k.calls {
		pending := last.at != 0 && c.saw < last.number
		if pending && k.taskID == mailTimer && !c.found { // it had started, and may not have written its row yet
			pending = false
		}
		switch {
		case pending && fired[last.number] > 0:
			fault(doubled, "call %d fired after call %d had taken its place", last.number, c.number)
		case c.at == 0 && c.found && !pending:
			fault(doubled, "call %d cancelled a timer that had fired, or was not there", c.number)
		case c.at == 0 && !c.found && pending:
			fault(lost, "call %d had not fired, and call %d did not find it", last.number, c.number)
		}
		a.cases[c.effect(last, pending)+" by "+c.language]++
		last = c
	}
	switch pending := last.at != 0 && fired[last.number] == 0; {
	case k.state == wire.TimerFailed:
		fault(lost, "it has failed")
	case k.state != "" && k.at <= a.through:
		fault(stuck, "its row is still there")
	case pending && (k.state == "" || k.at != last.at):
		fault(lost, "call %d has not fired, and does not wait", last.number)
	}
}

func (c timerCall) effect(last timerCall, pending bool) string {
	switch {
	case c.number%10 != 0:
		return "set again in its handler"
	case c.at != 0 && pending:
		return "moved"
	case c.at != 0:
		return "set"
	case pending:
		return "cancelled"
	case last.at != 0:
		return "cancelled too late"
	}
	return "cancelled with none set"
}

// judgeTimerRuns holds the ledger to the business table, in which each batch ID has the given number of firings.
func (c *cluster) judgeTimerRuns(tx *sql.Tx, a *timerAudit, firings map[string]int) {
	const ofTimers = " WHERE env = '" + env + "' AND task_id LIKE 'timer-%'"
	var (
		batchID   string
		outcome   protocol.Outcome
		reason    protocol.Reason
		startedAt int64
	)
	ended := map[string]bool{}
	c.eachRow(tx, "SELECT batch_id, outcome, reason FROM nacron_batch"+ofTimers, []any{&batchID, &outcome, &reason}, func() {
		switch outcome {
		case protocol.Succeeded:
			firings[batchID]--
		case protocol.Cancelled:
			a.cases["runs ended by a call, as "+string(reason)]++
		default: // a later call may have removed its row
			a.fault(batchID, lost, "it %s (%s)", outcome, reason)
		}
		ended[batchID] = true
	})
	for batchID, more := range firings {
		if more > 0 && !strings.HasPrefix(batchID, mailTimer) {
			a.fault(batchID, doubled, "it has more firings than successes")
		} else if more < 0 {
			a.fault(batchID, lost, "it has more successes than firings")
		}
	}
	c.eachRow(tx, "SELECT batch_id, started_at, failure FROM nacron_attempt"+ofTimers, []any{&batchID, &startedAt, &reason}, func() {
		if reason != "" {
			a.cases["attempts ended as "+string(reason)]++
		}
		if !ended[batchID] && startedAt <= a.through {
			a.fault(batchID, stuck, "it has no outcome after an attempt at %s", time.UnixMilli(startedAt).Format(time.TimeOnly))
		}
	})
}

// reportTimers fails a whole pass in which some race never went some way, and any other in which no timer fired.
func (c *cluster) reportTimers(a *timerAudit, whole bool) {
	fmt.Printf("Of the timers, %d broke the promise.\n", len(a.broken))
	fired := 0
	for _, name := range slices.Sorted(maps.Keys(a.cases)) {
		if fmt.Printf("%7d %s\n", a.cases[name], name); strings.HasPrefix(name, "fired by") {
			fired += a.cases[name]
		}
	}
	for _, why := range a.broken[:min(len(a.broken), 30)] {
		c.t.Error(why)
	}
	if fired == 0 {
		c.t.Error("no timer has fired")
	}
	if !whole {
		return
	}
	want := []string{"attempts ended as lost", "attempts ended as error", "runs ended by a call, as requested", "runs ended by a call, as rescheduled",
		"fired by Go for " + mailTimer}
	languages := []string{"Go"}
	if *withJava {
		languages = append(languages, "Java")
	}
	for _, language := range languages {
		want = append(want, "fired by "+language+" for timer-one")
		for _, effect := range []string{"fired in a group", "set again in its handler", "moved", "cancelled", "cancelled too late"} {
			want = append(want, effect+" by "+language)
		}
	}
	for _, name := range want {
		if a.cases[name] == 0 {
			c.t.Errorf("the pass never saw the timers' case %q", name)
		}
	}
}

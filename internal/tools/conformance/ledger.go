package conformance

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
)

// syncWriteLimit is how long an executor tries a sync's writes.
const syncWriteLimit = time.Second

// ledger reads and writes the executor's ledger, as the dispatcher of one list would.
type ledger struct {
	*caller
	source string
}

func (l *ledger) syncAll(body object) reply {
	began := time.Now()
	r := l.post(wire.SyncPath, body)
	l.late = l.late || (body["tasks"] != nil && r.err == nil && time.Since(began) >= syncWriteLimit)
	return r
}

// sync sends one task's fields, and narrows the reply to that task.
func (l *ledger) sync(task string, fields object) reply {
	r := l.syncAll(object{"tasks": list{trigger{"taskId": task}.with(fields)}}).is(object{"tasks": list{object{"taskId": task}}})
	r.value, r.path = r.value.(object)["tasks"].(list)[0], "tasks[0]"
	return r
}

func (l *ledger) readRun(t trigger) reply { return l.sync(t.task(), object{"runs": list{t.time()}}) }

// now is by the ledger's clock.
func (l *ledger) now() int64 {
	return read[wire.SyncAnswer](l.syncAll(object{"tasks": list{}}).is(object{"now": present})).Now
}

func (l *ledger) report(task, definition string, periods ...any) reply {
	return l.sync(task, object{"report": object{"source": l.source, "definition": definition, "periods": periods}})
}

func (l *ledger) advance(task string, position, fields object) reply {
	return l.sync(task, object{"position": trigger(position).with(fields)})
}

// store sends requests, and reads the task's pending entries.
func (l *ledger) store(task string, requests ...any) reply {
	return l.sync(task, object{"requests": requests, "pending": true})
}

func (l *ledger) pendingTasks() reply { return l.syncAll(object{"tasks": list{}, "pending": true}) }

func (l *ledger) withdraw(task string, position, key object, reason string) reply {
	return l.sync(task, object{"position": position, "withdraw": list{trigger(key).with(object{"reason": reason})}, "pending": true})
}

func (l *ledger) marks(since int64) reply {
	return l.syncAll(object{"tasks": list{}, "trouble": object{"since": since}})
}

// marksOf narrows the reply to a task's entry, if it has one.
func (l *ledger) marksOf(task string, since int64) reply {
	r := l.marks(since).ok()
	answer, _ := r.value.(object)
	entries, _ := answer["trouble"].(list)
	r.value, r.path = nil, "trouble["+task+"]"
	for _, entry := range entries {
		if compare("", object{"taskId": task}, entry) == nil {
			r.value = entry
		}
	}
	return r
}

// marked waits for a task's mark of that kind.
func (l *ledger) marked(task string, since int64, kind string, mark object) {
	l.until(func() reply { return l.marksOf(task, since) }, object{kind: mark})
	l.sleep(5 * time.Millisecond) // so that the next run starts after the mark
}

func (l *ledger) history(query object) reply { return l.post(wire.HistoryPath, query) }

// detail demands what the history says of a run.
func (l *ledger) detail(batchID string, want object) {
	l.history(object{"run": batchID}).is(object{"run": want})
}

// pages follows next to the end, and demands the summaries of all the pages together.
func (l *ledger) pages(query trigger, want ...any) {
	var all list
	for page := 1; ; page++ {
		r := l.history(object{"runs": query}).ok()
		answer := read[wire.HistoryAnswer](r)
		if len(answer.Runs) > query["limit"].(int) || page > 20 {
			r.fail("at most limit runs a page, and a last page", "")
		}
		if fields, _ := r.value.(object); len(answer.Runs) > 0 {
			runs, _ := fields["runs"].(list)
			all = append(all, runs...)
		}
		if answer.Next == "" {
			r.value = object{"runs": all}
			r.meaning("of all the pages together").is(object{"runs": want})
			return
		}
		query = query.with(object{"before": answer.Next})
	}
}

func (l *ledger) note(notes ...any) { l.post(wire.NotesPath, object{"notes": notes}).ok() }

func (l *ledger) notes(task string, limit int) reply {
	return l.history(object{"notes": object{"taskId": task, "limit": limit}})
}

// state is for a reply of [ledger.sync].
func (r reply) state() wire.TaskState { return read[wire.SyncAnswer](r).Tasks[0] }

// position is at the revision in a reply of [ledger.sync].
func (r reply) position() object { return object{"revision": r.state().Revision} }

// ended is a task's state in which the one run that was read has an outcome.
func ended(outcome, reason string) object {
	return object{"runs": list{object{"outcome": outcome, "reason": reason}}}
}

// recently is by the ledger's clock, and no earlier than since.
func recently(since int64) condition { return between(since, since+timeLimit.Milliseconds()) }

// scheduled returns a new task with the schedule "a" since second 0, confirmed at 10, and a position at its revision.
func (c *trial) scheduled() (task string, position object) {
	task = c.task()
	return task, c.ledger.report(task, "one", c.period("a", 0, 10)).is(object{"revision": present}).position()
}

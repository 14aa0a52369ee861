package rules_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// verbs are the steps of a vector. The starter's class World has the same.
var verbs = map[string]func(*world, []byte){
	"at":      func(w *world, arg []byte) { w.decode(arg, &w.moment.Now) },
	"pruned":  func(w *world, arg []byte) { w.decode(arg, &w.moment.PrunedBefore) },
	"lag":     func(w *world, arg []byte) { w.decode(arg, &w.moment.Lag) },
	"grace":   func(w *world, arg []byte) { w.decode(arg, &w.moment.Grace) },
	"lease":   func(w *world, arg []byte) { w.decode(arg, &w.leases) },
	"task":    (*world).givenTask,
	"attempt": (*world).givenAttempt,
	"outcome": (*world).givenOutcome,

	"claim":     (*world).claim,
	"finish":    (*world).finish,
	"cancel":    (*world).cancel,
	"slow":      (*world).slow,
	"abandoned": (*world).abandoned,
	"forgotten": (*world).findForgotten,
	"disown":    (*world).disown,
	"expire":    (*world).expire,
	"review":    (*world).review,
	"sync":      (*world).sync,
	"view":      (*world).view,
	"due":       (*world).due,
	"held":      (*world).held,
	"marks":     (*world).marks,

	"timer":       (*world).givenTimer,
	"locked":      func(w *world, arg []byte) { w.decode(arg, &w.locked) },
	"claimTimers": (*world).claimTimers,
	"settle":      (*world).settle,

	"history": (*world).history,
	"sample":  (*world).givenSample,
	"batchId": (*world).batchID,
	"backoff": (*world).backoff,
	"log":     (*world).log,
	"budget":  (*world).newBudget,
	"measure": (*world).measure,
	"refuse":  (*world).refuse,
}

// world is the state of one case. An operation gets all of its task's records, and says which it would have read.
type world struct {
	t      *testing.T
	moment rules.Moment
	// An executor that is not in leases keeps its lease for ever.
	leases    map[string]int64
	tasks     map[string]*rules.Records
	forgotten []*rules.Disown
	past      past
	server    server
	// timers are the rows of the task t, and locked the keys of those that a caller holds.
	timers map[string]rules.Timer
	locked []string

	// together says that this step shares the last one's transaction, and so its list of writes.
	together bool
	said     string
	// used has the verb of each step, and the type of each operation.
	used []string
}

func newWorld(t *testing.T) *world {
	return &world{t: t, moment: rules.Moment{Now: 10_000}, leases: map[string]int64{}, tasks: map[string]*rules.Records{},
		timers: map[string]rules.Timer{}}
}

// open returns a task's records as a store would have just read them.
func (w *world) open(taskID string) *rules.Records {
	old := cmp.Or(w.tasks[taskID], &rules.Records{TaskID: taskID})
	if !w.together {
		old = &rules.Records{TaskID: taskID, Task: old.Task, Attempts: old.Attempts, Outcomes: old.Outcomes, Requests: old.Requests, Pending: old.Pending}
		for _, a := range old.Attempts {
			until, ends := w.leases[a.Executor]
			if a.LeaseUntil = until; !ends {
				a.LeaseUntil = w.moment.Now
			}
		}
	}
	w.tasks[taskID] = old
	return old
}

func (w *world) all() (tasks []*rules.Records) {
	for _, id := range slices.Sorted(maps.Keys(w.tasks)) {
		tasks = append(tasks, w.open(id))
	}
	return tasks
}

func (w *world) id(batchID string) protocol.BatchID {
	id, err := protocol.ParseBatchID(batchID)
	must(w.t, err)
	return id
}

func (w *world) text(arg []byte) (text string) {
	w.decode(arg, &text)
	return text
}

// fields returns a step's argument, with the defaults for what it leaves out.
func (w *world) fields(arg []byte, defaults map[string]any) map[string]any {
	w.decode(arg, &defaults)
	return defaults
}

func (w *world) givenTask(arg []byte) {
	row := struct {
		TaskID string
		rules.Task
	}{TaskID: "t"}
	w.decode(arg, &row)
	w.open(row.TaskID).Task = row.Task
}

func (w *world) givenAttempt(arg []byte) {
	a := &rules.Attempt{Number: 1, ShardTotal: 1, Executor: "a"}
	w.decode(arg, a)
	id := w.id(a.BatchID)
	a.Key, a.Instance, a.StartedAt = rules.KeyOf(id), "host-"+a.Executor, cmp.Or(a.StartedAt, id.TriggerTime)
	rec := w.open(id.TaskID)
	rec.Attempts = append(slices.DeleteFunc(rec.Attempts, func(old *rules.Attempt) bool { return old.Key == a.Key && old.Number == a.Number }), a)
}

func (w *world) givenOutcome(arg []byte) {
	o := &rules.Outcome{ShardTotal: 1, Attempt: 1, Outcome: protocol.Succeeded, FinishedAt: w.moment.Now}
	w.decode(arg, o)
	id := w.id(o.BatchID)
	o.Key, o.Through = rules.KeyOf(id), cmp.Or(o.Through, id.TriggerTime)
	rec := w.open(id.TaskID)
	rec.Outcomes = append(rec.Outcomes, o)
}

// apply says what the operation reads and what the store would write.
func (w *world) apply(op rules.Op) {
	w.used = append(w.used, fmt.Sprintf("%T", op))
	rec := w.open(op.Task())
	var parts []string
	if requester, ok := op.(rules.Requester); ok {
		parts = requester.Parts()
	}
	w.sayReads(op.Reads(rec.Task), parts)
	before := w.taskRow(rec)
	written := w.count(op, rec)
	op.Apply(rec, w.moment)
	changed, cleared := w.taskRow(rec), []string{}
	for _, column := range slices.Sorted(maps.Keys(before)) {
		if changed[column] == nil {
			cleared = append(cleared, column)
		} else if reflect.DeepEqual(changed[column], before[column]) {
			delete(changed, column)
		}
	}
	w.say("task", changed)
	w.say("cleared", cleared)
	for _, a := range rec.Evicted {
		w.say("evicted", map[string]any{"batchId": a.BatchID, "number": a.Number})
	}
	for _, a := range rec.Failed {
		w.say("failed", map[string]any{"batchId": a.BatchID, "number": a.Number, "failure": a.Failure, "error": a.Error, "failedAt": a.FailedAt, "retryAt": a.RetryAt})
	}
	for _, o := range rec.Decided {
		w.say("decided", w.row(o, o.BatchID, o.Key))
	}
	for _, a := range rec.Started {
		w.say("started", w.row(a, a.BatchID, a.Key))
	}
	written()
	w.say("requested", rec.Requested)
	w.say("reported", rec.Reported)
	w.say("queued", rec.Queued)
	w.say("dequeued", rec.Dequeued)
	for _, k := range rec.Queued {
		if !slices.Contains(rec.Pending, k) {
			rec.Pending = append(rec.Pending, k)
		}
	}
	rec.Pending = slices.DeleteFunc(rec.Pending, func(k wire.PendingKey) bool { return slices.Contains(rec.Dequeued, k) })
}

func (w *world) taskRow(rec *rules.Records) map[string]any {
	return w.plain(struct {
		rules.Task
		ListedUntil int64
	}{rec.Task, rec.Task.Marks.ListedUntil()}).(map[string]any)
}

// row leaves out the key, which the batch ID repeats, and the lease, which is no column.
func (w *world) row(record any, batchID string, k rules.Key) map[string]any {
	row, named := w.plain(record).(map[string]any), rules.KeyOf(w.id(batchID))
	if wire.KindOf(k.Part) == wire.KindTimer && named.Time != k.Time {
		row["runTime"], named.Time = k.Time, k.Time
	}
	if named != k {
		w.t.Errorf("%s is stored under %+v", batchID, k)
	}
	maps.DeleteFunc(row, func(name string, _ any) bool {
		return slices.Contains([]string{"time", "part", "shard", "leaseUntil"}, name)
	})
	return row
}

// sayReads goes by the set, since neither the order nor a repeat changes what a store loads.
func (w *world) sayReads(ranges []rules.Range, parts []string) {
	reads := slices.Clone(parts)
	for _, r := range ranges {
		text := fmt.Sprint(r.From, r.Part)
		if r.AnyPart {
			text += " any"
		} else if r != (rules.Key{Time: r.From, Part: r.Part}).Range() {
			text += fmt.Sprint("..", r.Through)
		}
		if r.First {
			text += " first"
		}
		reads = append(reads, text)
	}
	slices.Sort(reads)
	w.say("reads", slices.Compact(reads))
}

// accepts says only that a message is malformed, since each language has its own words for why.
func (w *world) accepts(err error) bool {
	w.say("malformed", err != nil)
	return err == nil
}

// trigger fills in what follows from the batch ID.
func (w *world) trigger(arg []byte, batchID string) (protocol.Trigger, protocol.BatchID, error) {
	id := w.id(batchID)
	return protocol.ParseTrigger([]byte(w.encode(w.fields(arg,
		map[string]any{"taskId": id.TaskID, "triggerTime": id.TriggerTime, "shardIndex": id.Shard, "executorMethod": "m"}))))
}

func (w *world) claim(arg []byte) {
	r := struct {
		protocol.Trigger
		Executor  string
		WithoutTx bool
	}{Executor: "a"}
	w.decode(arg, &r)
	trigger, id, err := w.trigger(arg, r.BatchID)
	if !w.accepts(err) {
		return
	}
	op := &rules.Claim{Trigger: trigger, Key: rules.KeyOf(id), Executor: r.Executor, Instance: "host-" + r.Executor, WithoutTx: r.WithoutTx}
	w.apply(op)
	if op.Attempt != nil {
		w.say("attempt", op.Attempt.Number)
	}
	w.sayExpired(op.Expired)
	w.say("refusal", op.Refusal)
	w.say("answer", op.Answer)
}

func (w *world) finish(arg []byte) {
	r := struct {
		protocol.Trigger
		Attempt                 int
		Executor, Error, Result string
		Failure                 protocol.Reason
		LingeredMs              int64
	}{Attempt: 1, Executor: "a"}
	w.decode(arg, &r)
	trigger, id, err := w.trigger(arg, r.BatchID)
	must(w.t, err)
	op := &rules.Finish{Trigger: trigger, Attempt: rules.Attempt{Key: rules.KeyOf(id), Number: r.Attempt, Executor: r.Executor},
		Failure: r.Failure, Error: r.Error, Result: r.Result, LingeredMs: r.LingeredMs}
	w.apply(op)
	w.say("answer", op.Answer)
}

func (w *world) cancel(arg []byte) {
	op := &rules.Cancel{ID: w.id(w.text(arg))}
	w.apply(op)
	w.say("refusal", op.Refusal)
	w.say("answer", op.Answer)
}

func (w *world) slow(arg []byte) {
	id := w.id(w.text(arg))
	w.apply(&rules.Slow{TaskID: id.TaskID, Key: rules.KeyOf(id), BatchID: id.String()})
}

func (w *world) abandoned(arg []byte) {
	r := struct {
		BatchID    string
		ShardTotal int
		Returned   bool
	}{ShardTotal: 1}
	w.decode(arg, &r)
	id := w.id(r.BatchID)
	w.apply(&rules.Abandoned{TaskID: id.TaskID, Returned: r.Returned,
		Attempt: rules.Attempt{Key: rules.KeyOf(id), Number: 1, ShardTotal: r.ShardTotal, Instance: "host-a"}})
}

func (w *world) findForgotten(arg []byte) {
	var r struct {
		Executor string
		AtWork   []string
	}
	w.decode(arg, &r)
	w.forgotten = w.open("t").Forgotten(r.Executor, func(_ string, k rules.Key) bool {
		return slices.ContainsFunc(r.AtWork, func(batchID string) bool { return rules.KeyOf(w.id(batchID)) == k })
	}, w.moment)
	w.say("found", len(w.forgotten))
}

func (w *world) disown([]byte) {
	for _, op := range w.forgotten {
		w.apply(op)
	}
}

func (w *world) review(arg []byte) { w.apply(&rules.Review{TaskID: w.text(arg)}) }

// parseSync takes one task's part of a sync. It returns nil if that is malformed.
func (w *world) parseSync(arg []byte) *rules.Sync {
	w.decode(arg, new(wire.TaskSync))
	s, err := wire.ParseSync([]byte(`{"tasks":[` + w.encode(w.fields(arg, map[string]any{"taskId": "t"})) + `]}`))
	if !w.accepts(err) {
		return nil
	}
	return (*rules.Sync)(&s.Tasks[0])
}

func (w *world) sync(arg []byte) {
	switch s := w.parseSync(arg); {
	case s == nil:
	case !s.Writes():
		w.say("readOnly", true)
	default:
		op := &rules.Noted{Sync: s}
		w.used = append(w.used, fmt.Sprintf("%T", s))
		w.apply(op)
		w.say("decisions", op.Decided)
	}
}

func (w *world) view(arg []byte) {
	s := w.parseSync(arg)
	rec := *w.open(s.TaskID)
	if !s.Pending {
		rec.Pending = nil
	}
	w.sayReads(s.Viewed(&rec))
	w.say("state", s.View(&rec, w.moment))
}

func (w *world) due([]byte) {
	var ids []string
	for _, rec := range rules.ToReview(w.all(), w.moment) {
		ids = append(ids, rec.TaskID)
	}
	w.say("due", ids)
}

func (w *world) marks(arg []byte) {
	var q wire.MarksQuery
	w.decode(arg, &q)
	w.say("marks", rules.ListMarks(w.all(), q, w.moment))
}

func (w *world) held(arg []byte) {
	var horizon int64
	w.decode(arg, &horizon)
	w.say("held", w.open("t").Task.HeldInstant(horizon))
}

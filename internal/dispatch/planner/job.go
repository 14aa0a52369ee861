package planner

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
)

const (
	// maxHistory bounds the edits of one task that are remembered while its ledger cannot be told of them.
	maxHistory = 64
	// off is the definition of every task that is disabled, removed or broadcast.
	off = "off"
)

// job is a task as this dispatcher's lists have it.
type job struct {
	p    *Planner
	id   string
	list *list
	// def is nil once the task is removed.
	def *task.Task
	// definition is a checksum of def.
	definition string
	// history holds the schedules that this dispatcher has seen, the one in force last.
	history []stint
	// version counts the definitions, and seenAt is when the last one came.
	version int
	seenAt  time.Duration
	// frozen: the list no longer vouches for def, so its last stint's confirmation is the last there is.
	frozen bool
	// stored is when Nacos stored the last version that vouched for def, or 0 if that is not known.
	stored int64
	// zoned: it names no timezone, and its instants depend on zone, which is a [ZoneKey]. pinned: its ledger has it there.
	zoned, pinned bool
	zone          string

	// tracks has one track, and a further one for each service that the task has left and not yet settled with.
	// It has none for a service that this dispatcher does not send to.
	tracks []*track
}

type stint struct {
	*timetable
	since, confirmed time.Duration
	// stored is that of the version which began it.
	stored int64
}

func (j *job) confirmedAt() time.Duration {
	if j.frozen {
		return j.latest().confirmed
	}
	return j.list.confirmed
}

func (j *job) latest() *stint { return &j.history[len(j.history)-1] }

func (j *job) store(at int64) { j.stored, j.latest().stored = at, cmp.Or(j.latest().stored, at) }

// define keeps def, which points into its list's array.
func (p *Planner) define(l *list, id string, def *task.Task, confirmed time.Duration) *job {
	j := p.jobs[id]
	switch {
	case j == nil:
		j = &job{p: p, id: id, list: l}
		p.jobs[id] = j
	case j.list != l:
		j.list = l
		j.version += 2 // as for an edit that was undone: the ledger must hear of it, though the definition is the same
	case def != nil && j.def != nil && reflect.DeepEqual(def, j.def):
		for _, t := range j.tracks {
			if t.def == j.def {
				t.def = def
			}
		}
		j.def = def // or one task would keep each old version of the list in memory
		return j
	}
	p.redefine(j, def, confirmed)
	return j
}

func (p *Planner) redefine(j *job, def *task.Task, confirmed time.Duration) {
	if def != nil && !j.pinned {
		j.zone = p.defaultZone(j.list, def.ExecutorService)
	}
	own := p.timetableOf(def, j.zone)
	broadcast := def != nil && def.Mode == task.ModeBroadcast
	table := own
	if broadcast {
		table = neverFires
	}
	definition := definitionOf(def, table)
	if len(j.history) == 0 || j.latest().text != table.text {
		j.history = append(j.history[max(0, len(j.history)-maxHistory):], stint{timetable: table, since: p.now})
	}
	if definition != j.definition {
		j.definition, j.seenAt = definition, p.now
		j.version++
	}
	j.def, j.zoned, j.latest().confirmed = def, own.zoned, confirmed
	if def != nil && p.cfg.Self.sendsTo(def.ExecutorService) {
		t := p.track(j, def.ExecutorService, broadcast)
		if t.def = def; broadcast {
			t.cast.follow(own, p.now)
		}
	}
	if j.zoned {
		p.tellZone(j)
	}
	j.rank()
}

func definitionOf(def *task.Task, table *timetable) string {
	if table.text == "" {
		return off
	}
	encoded, _ := json.Marshal(def) // a parsed task always encodes
	return checksum(string(encoded) + table.gist)
}

func (j *job) touch() {
	for _, t := range j.tracks {
		t.touch()
	}
}

// current returns the track of the task as it is defined now, or nil.
func (j *job) current() *track {
	if i := slices.IndexFunc(j.tracks, func(t *track) bool { return !t.retired() }); i >= 0 {
		return j.tracks[i]
	}
	return nil
}

func (j *job) dropIfDone() {
	if j.def == nil && len(j.tracks) == 0 {
		delete(j.p.jobs, j.id)
	}
}

// track returns the job's track on a service, which it starts if there is none.
func (p *Planner) track(j *job, serviceName string, broadcast bool) *track {
	if i := slices.IndexFunc(j.tracks, func(t *track) bool { return t.svc.name == serviceName && (t.cast != nil) == broadcast }); i >= 0 {
		return j.tracks[i]
	}
	t := &track{p: p, job: j, svc: p.service(serviceName), wake: Never}
	if broadcast {
		t.cast = &cast{timetable: neverFires, outlets: map[string]*outlet{}}
	}
	if len(j.history) == 1 { // or the ledger must hear of the earlier schedules, even if it has the present one
		t.reported = j.version
	}
	j.tracks = append(j.tracks, t)
	t.svc.tracks[t] = struct{}{}
	t.rerank()
	return t
}

// TaskStatus is what a dispatcher can tell of a task without asking a ledger.
type TaskStatus struct {
	// Next is the next scheduled instant, or zero if it has none or only its ledger knows.
	Next time.Time
	// Waiting says what keeps its runs from being sent, if anything does.
	Waiting string
}

// Task returns the status of a task, and whether it is in any list.
func (p *Planner) Task(id string) (status TaskStatus, listed bool) {
	j := p.jobs[id]
	if j == nil || j.def == nil {
		return status, false
	}
	table, pace := j.latest().timetable, int64(0)
	if t := j.current(); t != nil {
		if t.cast != nil {
			table = t.cast.timetable
		} else if t.state != nil {
			pace = t.state.Next
		}
		if j.def.Enabled && !t.hosted() {
			status.Waiting = cmp.Or(t.obstacle(), t.svc.owners.outranked[t], t.pending.get().trouble)
		}
	}
	if ended := (p.now + p.wall).Milliseconds() > table.known; ended && (table.endAt == 0 || table.endAt > table.known) {
		status.Waiting = cmp.Or(status.Waiting, "its calendar has run out")
	}
	if next := table.nextPaced((p.now + p.wall).Milliseconds(), pace); next != none {
		status.Next = time.UnixMilli(next)
	}
	return status, true
}

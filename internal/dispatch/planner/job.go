package planner

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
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
	def *task.Def
	// definition is a checksum of def.
	definition string
	// history holds the schedules that this dispatcher has seen, the one in force last.
	history []seenSchedule
	// stored is when Nacos stored the last version that had def, or 0 if that is not known.
	stored int64
	// version counts the definitions, and seenAt is when the last one came.
	seenAt  time.Duration
	version int32
	// frozen: the list no longer has def, so its latest schedule's confirmation is the last there is.
	frozen bool
	// zoned: it names no timezone, and its instants depend on zone, which is a [ZoneKey]. pinned: its ledger has it there.
	zoned, pinned bool
	zone          string

	// tracks has one track, and a further one for each service that the task has left and not yet settled with.
	// It has none for a service that this dispatcher does not send to.
	tracks []*track
}

// seenSchedule is a schedule, and when this dispatcher had it.
type seenSchedule struct {
	*timetable
	since, confirmed time.Duration
	// stored is that of the version which began it.
	stored int64
}

func (j *job) confirmedAt() time.Duration {
	if j.frozen {
		return j.latest().confirmed
	}
	return min(j.list.confirmed, j.p.flows.confirmedAt(j))
}

func (j *job) latest() *seenSchedule { return &j.history[len(j.history)-1] }

func (j *job) store(at int64) { j.stored, j.latest().stored = at, cmp.Or(j.latest().stored, at) }

// define keeps def, which points into its list's array.
func (p *Planner) define(l *list, id string, def *task.Def, confirmed time.Duration) *job {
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
			if t.task.def == j.def {
				t.task.def = def
			}
		}
		j.def = def // or one task would keep each old version of the list in memory
		return j
	}
	j.redefine(def, confirmed)
	return j
}

func (j *job) redefine(def *task.Def, confirmed time.Duration) {
	p := j.p
	if def != nil && !j.pinned {
		j.zone = j.defaultZone(def.ExecutorService)
	}
	if len(j.history) > 0 && j.latest().timetable == hidden {
		j.history = j.history[:len(j.history)-1]
	}
	own := p.flows.timetable(j, def)
	broadcast := def != nil && def.Mode == task.ModeBroadcast
	table := own
	if broadcast {
		table = neverFires
	}
	definition := definitionOf(def, table)
	if len(j.history) == 0 || j.latest().text != table.text {
		j.history = append(j.history[max(0, len(j.history)-maxHistory):], seenSchedule{timetable: table, since: p.now})
	}
	if definition != j.definition {
		j.definition, j.seenAt = definition, p.now
		j.version++
	}
	j.def, j.zoned, j.latest().confirmed = def, own.zoned, confirmed
	if def != nil && p.cfg.Self.sendsTo(def.ExecutorService) {
		t := j.track(def.ExecutorService, broadcast)
		if t.task.def = def; broadcast {
			t.broadcast.follow(own, p.now)
		}
	}
	if j.zoned {
		j.tellZone()
	}
	j.rank()
}

func definitionOf(def *task.Def, table *timetable) string {
	if table.text == "" {
		return off
	}
	encoded, _ := json.Marshal(def) // a parsed task always encodes
	if table.follows {              // its calendar is not among its fields
		return checksum(string(encoded) + table.text)
	}
	return checksum(string(encoded) + table.openEnded)
}

func (j *job) touch() {
	for _, t := range j.tracks {
		t.task.touch()
	}
}

func (j *job) rank() {
	for _, t := range j.tracks {
		t.task.rerank()
	}
}

func (j *job) owner() string {
	if j.def == nil {
		return j.list.owner() + wire.Removed
	}
	return j.list.owner()
}

// current returns the track of the task as it is defined now, or nil.
func (j *job) current() *track {
	return find(j.tracks, func(t *track) bool { return !t.task.retired() })
}

func (j *job) dropIfDone() {
	if j.def == nil && len(j.tracks) == 0 {
		delete(j.p.jobs, j.id)
	}
}

func (j *job) trackOn(serviceName string, broadcast bool) *track {
	return find(j.tracks, func(t *track) bool { return t.task.svc.name == serviceName && t.task.broadcast == broadcast })
}

// track returns the job's track on a service, which it starts if there is none.
func (j *job) track(serviceName string, broadcast bool) *track {
	if t := j.trackOn(serviceName, broadcast); t != nil {
		return t
	}
	return newTrack(j, j.p.service(serviceName), broadcast)
}

// A task that names no timezone keeps the zone that its ledger has it in, so that moving the dispatchers to other
// machines moves no schedule. A new one takes the zone of its list's other tasks, or else the oldest dispatcher's.

func (j *job) defaultZone(service string) string {
	if j.list.zone != "" {
		return j.list.zone
	}
	if senders := j.p.peers.senders(j.list, service); len(senders) > 0 && j.p.tables.zone(senders[0].Zone) != nil {
		return senders[0].Zone
	}
	return j.p.cfg.Self.Zone
}

// followZone moves a task that no ledger holds to a zone into the default one, as an edit would.
func (j *job) followZone() {
	if j.zoned && !j.pinned && j.zone != j.defaultZone(j.def.ExecutorService) {
		j.redefine(j.def, j.confirmedAt())
	}
}

// keepZone takes the task's zone from its ledger's periods.
func (j *job) keepZone(line timeline) {
	for _, period := range slices.Backward(line) {
		if key := period.localZone; key != "" && j.p.tables.zone(key) != nil {
			j.pinned, j.list.zone = true, key
			if key != j.zone {
				j.moveTo(key)
			}
			return
		}
	}
}

// moveTo puts the job into a zone as if it had always been there: the other was never in force.
func (j *job) moveTo(key string) {
	j.zone = key
	for i, s := range j.history {
		if s.localZone != "" {
			var moved spec
			_ = json.Unmarshal([]byte(s.text), &moved) // this dispatcher has written it
			j.history[i].timetable = j.p.tables.inZone(moved, key)
		}
	}
	if j.latest().zoned {
		j.definition = definitionOf(j.def, j.latest().timetable)
		j.p.notice(slog.LevelWarn, "zone "+key, "tasks that name no timezone stay in the zone that they have been running in; to move them, give them one",
			"taskId", j.id, "zone", j.p.tables.zone(key).String())
		j.tellZone()
	}
}

func (j *job) tellZone() {
	if j.p.cfg.Zoned != nil {
		j.p.cfg.Zoned(j.id, j.p.tables.zone(j.zone))
	}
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
		if t.broadcast != nil {
			table = t.broadcast.timetable
		} else if t.view.state != nil {
			pace = t.view.state.Next
		}
		if a := &t.task; j.def.Enabled && !a.hosted() {
			status.Waiting = cmp.Or(a.obstacle(), a.svc.owners.outranked[a], p.flows.waiting(j), t.requested.get().childError)
		}
	}
	if ended := (p.now + p.wall).Milliseconds() > table.known; ended && (table.endAt == 0 || table.endAt > table.known) {
		status.Waiting = cmp.Or(status.Waiting, "its calendar has run out")
	}
	line := table.alone()
	if next := line.due(table.next(line.dueThrough((p.now + p.wall).Milliseconds()), pace)); next != none {
		status.Next = time.UnixMilli(next)
	}
	return status, true
}

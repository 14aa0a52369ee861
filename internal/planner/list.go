package planner

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/nacron/nacron/pkg/task"
)

// maxHistory bounds the edits of one task that are remembered while its ledger cannot be told of them.
const maxHistory = 64

// job is a task as this dispatcher's list has it.
type job struct {
	id string
	// def is nil once the task is removed.
	def *task.Task
	// definition is a checksum of def, and the same for all tasks that nothing fires.
	definition string
	// history holds the schedules that this dispatcher has seen, the one in force last.
	history []stint
	// version counts the definitions, and seenAt is when the last one came.
	version int
	seenAt  time.Duration
	// frozen: the list no longer vouches for def, so its last stint's confirmation is the last there is.
	frozen bool

	rank int
	// tracks has one track, and a further one for each service that the task has left and not yet settled with.
	tracks []*track
}

type stint struct {
	timetable
	since, confirmed time.Duration
}

const (
	unscheduled = "off"
	longAgo     = -10 * 365 * 24 * time.Hour
)

// SetList replaces the tasks. confirmed is when their source was last seen to hold them, which may be long ago.
func (p *Planner) SetList(list task.List, confirmed time.Duration) {
	rejected := map[string]bool{}
	for _, id := range list.Rejected {
		rejected[id] = true
	}
	for _, j := range p.jobs {
		j.latest().confirmed = p.confirmedAt(j)
	}
	listed := make(map[string]bool, len(list.Tasks))
	for _, def := range list.Tasks {
		listed[def.ID] = true
		vouched := confirmed
		switch {
		case p.jobs[def.ID] != nil: // a bad entry changes its task only by disabling it, and that is news
		case rejected[def.ID]: // its last good definition is from disk, and of any age
			vouched = longAgo
		case p.complete && !p.rejected[def.ID]: // the ledger may hold the same schedule from an earlier life
			p.define(def.ID, nil, p.confirmed).history[0].since = p.listedAt
		}
		p.define(def.ID, &def, vouched).frozen = rejected[def.ID]
	}
	for id, j := range p.jobs {
		if !listed[id] && j.def != nil {
			p.define(id, nil, confirmed).frozen = true
		}
	}
	for id := range rejected {
		if j := p.jobs[id]; j != nil {
			j.touch() // it may have become this dispatcher's to stand by for
		}
	}
	p.listedAt, p.confirmed, p.complete, p.rejected = p.now, confirmed, !list.Partial, rejected
}

// Confirm says that the list's source held the same list at that time.
func (p *Planner) Confirm(at time.Duration) { p.confirmed = max(p.confirmed, at) }

// Next returns a task's next scheduled instant, or the zero time if it has none.
func (p *Planner) Next(taskID string) time.Time {
	if j := p.jobs[taskID]; j != nil {
		if next := j.latest().next((p.now + p.wall).Milliseconds()); next != none {
			return time.UnixMilli(next)
		}
	}
	return time.Time{}
}

func (p *Planner) confirmedAt(j *job) time.Duration {
	if j.frozen {
		return j.latest().confirmed
	}
	return p.confirmed
}

func (j *job) latest() *stint { return &j.history[len(j.history)-1] }

func (p *Planner) define(id string, def *task.Task, confirmed time.Duration) *job {
	j := p.jobs[id]
	if j == nil {
		j = &job{id: id}
		p.jobs[id] = j
	} else if def != nil && j.def != nil && reflect.DeepEqual(def, j.def) {
		return j
	}
	table, definition := p.timetableOf(def), unscheduled
	if table.text != "" {
		encoded, _ := json.Marshal(def) // a parsed task always encodes
		definition = checksum(string(encoded) + table.text)
	}
	if len(j.history) == 0 || j.latest().text != table.text {
		j.history = append(j.history[max(0, len(j.history)-maxHistory):], stint{timetable: table, since: p.now})
	}
	if definition != j.definition {
		j.definition, j.seenAt = definition, p.now
		j.version++
	}
	j.def, j.latest().confirmed = def, confirmed
	p.rank(j)
	if def != nil {
		p.track(j, def.ExecutorService).def = def
	}
	j.touch()
	return j
}

func (j *job) touch() {
	for _, t := range j.tracks {
		t.touch()
	}
}

// track returns the job's track on a service, which it starts if there is none.
func (p *Planner) track(j *job, serviceName string) *track {
	if i := slices.IndexFunc(j.tracks, func(t *track) bool { return t.svc.name == serviceName }); i >= 0 {
		return j.tracks[i]
	}
	t := &track{p: p, job: j, svc: p.service(serviceName), wake: Never}
	if len(j.history) == 1 { // or the ledger must hear of the earlier schedules, even if it has the present one
		t.reported = j.version
	}
	j.tracks = append(j.tracks, t)
	t.svc.tracks[t] = struct{}{}
	t.touch()
	return t
}

// adopt takes on tasks that a service's ledger has as scheduled by this list, but which left it, or left the
// service, while no dispatcher was there to say so.
func (p *Planner) adopt(s *service, ids []string) {
	for _, id := range ids {
		if p.jobs[id] == nil {
			if p.rejected[id] || !p.complete {
				continue
			}
			p.define(id, nil, p.confirmed).frozen = true
		}
		p.track(p.jobs[id], s.name)
	}
}

// source names this list's tasks on one service in a ledger.
func (p *Planner) source(serviceName string) string {
	return checksum(p.cfg.List + "\x00" + serviceName)
}

func checksum(text string) string { return strconv.FormatUint(xxhash.Sum64String(text), 36) }

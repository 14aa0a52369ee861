package planner

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
)

const (
	longAgo = -10 * 365 * 24 * time.Hour
	// Only a list that was confirmed within listFreshFor may remove a task, or take one from another list.
	listFreshFor = 5 * time.Second
	// FileList begins the name of a list on disk. It gives way to one in Nacos.
	FileList = tasklist.FilePrefix
	// fromFile begins the key of such a list in a ledger.
	fromFile = "file:"
)

// list is one of the dispatcher's task lists. Each is confirmed by its own source, and has its own peers.
type list struct {
	name, key string
	// listedAt is when it was set, and confirmed when its source last held it.
	listedAt, confirmed time.Duration
	storedAt            int64
	pauses              map[string][]tasklist.Pause
	predecessors        map[string]string
	// complete says that a task which is neither among its jobs nor rejected is not in it.
	complete bool
	rejected map[string]bool
	// needsCover: more dispatchers hold it than there are ranks.
	needsCover bool
	// zone is the last that a ledger was seen to run one of its tasks in, for want of a timezone.
	zone string
}

// ListKey names a list among peers, briefly, because Nacos allows an instance little metadata.
func ListKey(name string) string { return strconv.FormatUint(xxhash.Sum64String(name)>>28, 36) }

func (p *Planner) list(name string) *list {
	return p.lists[slices.IndexFunc(p.lists, func(l *list) bool { return l.name == name })]
}

// SetList replaces the tasks of one of Config.Lists. confirmed is when their source was last seen to hold them, which
// may be long ago. A task that is in another list moves to this one. The planner keeps tasks.Tasks, which must not
// be changed.
func (p *Planner) SetList(name string, tasks tasklist.List, confirmed time.Duration) {
	l, rejected := p.list(name), map[string]bool{}
	for _, id := range tasks.Rejected {
		rejected[id] = true
	}
	for _, j := range p.jobs {
		j.latest().confirmed = j.confirmedAt()
	}
	listed := make(map[string]bool, len(tasks.Tasks))
	for i := range tasks.Tasks {
		listed[tasks.Tasks[i].ID] = true
	}
	finishGraph := p.setGraph(l, tasks.Tasks, listed)
	p.tables.made = map[timetableKey]*timetable{}
	defer func() { p.tables.made = nil }()
	for i := range tasks.Tasks {
		def := &tasks.Tasks[i]
		confirmedAt := confirmed
		switch {
		case p.jobs[def.ID] != nil: // a bad entry changes its task only by disabling it, and that is news
		case rejected[def.ID]: // its last good definition is from disk, and of any age
			confirmedAt = longAgo
		case l.complete && !l.rejected[def.ID]: // the ledger may hold the same schedule from an earlier life
			p.define(l, def.ID, nil, l.confirmed).history[0].since = l.listedAt
		}
		version := int32(0)
		if j := p.jobs[def.ID]; j != nil {
			version = j.version
		}
		j := p.define(l, def.ID, def, confirmedAt)
		if j.frozen = rejected[def.ID]; !j.frozen || (version != 0 && j.version != version) {
			j.store(max(tasks.StoredAt, tasks.TaskStoredAt[def.ID]))
		}
	}
	for id, j := range p.jobs {
		if j.list == l && !listed[id] && j.def != nil {
			p.define(l, id, nil, confirmed).frozen = true
			if j.stored != 0 { // a config that is deleted has no version, and its removal is newer than its last
				j.store(max(tasks.StoredAt, j.stored+1))
			}
			j.dropIfDone()
		}
	}
	for id := range rejected {
		if j := p.jobs[id]; j != nil {
			j.touch() // it may have become this dispatcher's to stand by for
		}
	}
	// A list may have no memory of the services that it has left. Their executors would go on firing its tasks' timers.
	for _, name := range slices.Concat(tasks.FormerServices, p.cfg.Fixed, []string{p.cfg.Self.Serves}) {
		if name != "" && !p.former[name] && p.cfg.Self.sendsTo(name) {
			p.former[name] = true
			p.service(name)
		}
	}
	l.storedAt, l.pauses, l.predecessors = tasks.StoredAt, tasks.Pauses, tasks.Predecessors
	l.listedAt, l.confirmed, l.complete, l.rejected = p.now, confirmed, !tasks.Partial, rejected
	finishGraph()
}

// Confirm says that a list's source held the same list at that time.
func (p *Planner) Confirm(name string, at time.Duration) {
	l := p.list(name)
	l.confirmed = max(l.confirmed, at)
}

// listsAreCurrent reports whether the lists can say that a task has been removed. It may have moved to any of them, so
// a single list that is partial or out of date would have a live task turned off.
func (sh *shared) listsAreCurrent() bool {
	return !slices.ContainsFunc(sh.lists, func(l *list) bool { return !l.complete || sh.now-l.confirmed >= listFreshFor })
}

// takeUp acts on the tasks that a ledger names unasked: those that it has as scheduled by a list, which may have left
// the list or the service while no dispatcher was there to say so, and those that have pending entries.
func (p *Planner) takeUp(r *Request, answer *wire.SyncAnswer) {
	for i, source := range r.Sync.Sources {
		for _, id := range answer.Scheduled[source] {
			if l := p.lists[i]; p.jobs[id] == nil {
				if slices.ContainsFunc(p.lists, func(l *list) bool { return l.rejected[id] || !l.complete }) {
					continue
				}
				j := p.define(l, id, nil, l.confirmed)
				j.frozen, j.stored = true, l.storedAt
			}
			p.jobs[id].track(r.svc.name, false)
		}
	}
	for _, id := range answer.Pending {
		if j := p.jobs[id]; j != nil {
			if t := j.trackOn(r.svc.name, false); t != nil && t.task.svc == r.svc && t.task.rank != outsider {
				if i := slices.Index(r.tracks, t); i < 0 || !r.Sync.Tasks[i].Pending { // or this sync has read them
					t.view.readPending(&t.task)
				}
			}
		}
	}
}

// owner is the key of the list in a ledger.
func (l *list) owner() string {
	if strings.HasPrefix(l.name, FileList) {
		return fromFile + l.key
	}
	return l.key
}

// source names the list's tasks on one service in a ledger.
func (l *list) source(serviceName string) string { return checksum(l.name + "\x00" + serviceName) }

func checksum(text string) string { return strconv.FormatUint(xxhash.Sum64String(text), 36) }

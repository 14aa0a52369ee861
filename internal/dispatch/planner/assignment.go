package planner

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/nacron/nacron/internal/dispatch/readiness"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// standsByFor is how long after an edit every dispatcher that has heard of it stands by for the task.
	standsByFor = 10 * time.Second
	// A blockage that is met again within blockageLasts has lasted. A blocked track looks once a minute.
	blockageLasts = 2 * time.Minute
)

// assignment is a task on one service, and this dispatcher's rank for it. It is all that the parts of a track have in
// common, and it knows of no run and of nothing that the ledger has said of the schedule.
type assignment struct {
	ticket
	job *job
	svc *service
	// def is the task's last definition for this service, or nil if this dispatcher never saw one.
	def       *task.Def
	rank      int32
	broadcast bool
	// turn counts the runs that have been sent, for the round robin.
	turn uint32
	// place is that of its track among the service's.
	place int32
	// blockage is the last thing that kept its runs from a service that was up.
	blockage *wire.Span
}

func (a *assignment) level() Level { return a.svc.pool.level }

func (a *assignment) placement() placement { return placement{a.def, a.job.list, &a.svc.pool} }

// ago returns the instant that was so long ago by the ledger's clock.
func (a *assignment) ago(d time.Duration) int64 { return a.svc.instant(a.now - d) }

// past reports whether it is that long after an instant, and otherwise has the track planned then.
func (a *assignment) past(instant int64, d time.Duration) bool { return a.due(a.svc.when(instant) + d) }

// retired says that the task was removed, or moved to another service, or into or out of broadcast mode.
func (a *assignment) retired() bool {
	def := a.job.def
	return def == nil || def.ExecutorService != a.svc.name || (def.Mode == task.ModeBroadcast) != a.broadcast
}

// stopped says that no attempt is to start but the first of a run that had only just come due.
func (a *assignment) stopped() bool { return a.def == nil || (a.job.definition == off && !a.broadcast) }

// hosted says that the service's replicas run the task among themselves, and this dispatcher is not one.
func (a *assignment) hosted() bool {
	return !a.svc.pool.local && a.peers.hosted(a.job.list, a.svc.name)
}

func (a *assignment) rerank() {
	a.touch()
	switch a.rank = 0; {
	case a.hosted():
		a.rank = outsider
	case !a.svc.pool.local:
		a.rank = a.peers.rank(a.cfg.Self.ID, a.job.list, a.svc.name, a.flows.rankKey(a.job))
	case a.def != nil && !task.HasTags(a.cfg.Self.Tags, a.def.Tags) && len(a.placement().replicas()) > 0:
		a.rank = outsider
	}
}

// responsible says that this dispatcher sends the task or stands by for it. Some live dispatcher always must, so it does
// whatever its rank when those before it may be gone, may have started after the task's entry went bad and so have no
// definition, may be unable to reach a child's service, or may be on a stale Nacos node and so not tell of an edit.
func (a *assignment) responsible(hasPending bool) bool {
	j := a.job
	ranked := a.rank < ranks-1 || (a.rank < ranks && !j.list.needsCover)
	return a.rank != outsider && (ranked || a.cover.covering || a.peers.isolated || j.list.rejected[j.id] || hasPending ||
		(j.version > 1 && !a.due(j.seenAt+standsByFor)))
}

// delay is how long this dispatcher leaves the task's runs to those ranked before it.
func (a *assignment) delay() time.Duration { return time.Duration(min(a.rank, ranks-1)) * standbyStep }

// undefined stands in for the definition of a task that this dispatcher has never seen.
var undefined = task.DefOf(task.Task{})

// obstacle says why no run of the task can be sent, or is empty.
func (a *assignment) obstacle() string {
	def := cmp.Or(a.def, undefined)
	obstacle, _ := readiness.Of(def, a.svc.pool.instances, func(in *instance) readiness.Instance {
		x := readiness.Instance{Out: !a.svc.pool.serves(in), Tags: in.Tags, Minimal: in.Level == Minimal, NoWorkflows: !in.workflows}
		if a.rank == outsider { // another replica may have the tags
			x.Tags = def.Tags
		}
		return x
	})
	switch {
	case obstacle == readiness.NoInstance && len(a.svc.ledger.told.Strays) > 0:
		return "no instance of its service has the database that it has been using"
	case obstacle == readiness.NoInstance:
		return "its service has no instance"
	case obstacle == readiness.NoTags:
		tags, _ := json.Marshal(def.Tags) // text always encodes
		return "no instance of its service has the tags " + string(tags)
	case obstacle == readiness.NeedsLedger:
		return "its service's executors have no ledger, which " + readiness.LedgerField(def) + " needs"
	case obstacle == readiness.NeedsWorkflows:
		return "its service's executors are too old for " + readiness.WorkflowField(def) + ": upgrade them"
	}
	return ""
}

// blocked reports whether the task has an obstacle, which it logs until the service's instances have changed.
func (a *assignment) blocked() bool {
	reason := a.obstacle()
	if reason == "" {
		return false
	}
	a.svc.blocked[a] = struct{}{}
	if a.svc.pool.reachable() {
		a.noteBlockage(wire.SpanBlocked)
	}
	if !a.stopped() {
		a.notice(slog.LevelError, "blocked "+a.svc.name+reason, "the task's runs wait", "taskId", a.job.id, "service", a.svc.name, "reason", reason)
		a.wakeAt(a.now + time.Minute)
	}
	return true
}

// noteBlockage remembers what keeps the task's runs from a service that is up. It is told only if runs are skipped for it.
func (a *assignment) noteBlockage(state wire.SpanState) {
	if b := a.blockage; b == nil || b.State != state || b.Until < a.ago(blockageLasts) {
		a.blockage = &wire.Span{State: state, From: a.ago(0)}
	}
	a.blockage.Until = a.ago(0)
}

func (a *assignment) noteSpan(span wire.Span) { a.tellSpan(Span{a.svc.name, a.job.id, span}) }

// log logs about the task. Notices of one kind, if it has one, share a key.
func (a *assignment) log(level slog.Level, kind, message string, attrs ...any) {
	if kind != "" {
		kind += " " + a.job.id
	}
	a.notice(level, kind, message, append([]any{"taskId", a.job.id}, attrs...)...)
}

func (a *assignment) batchID(instant int64, part string) string {
	return protocol.BatchID{TaskID: a.job.id, TriggerTime: instant, Part: part}.String()
}

// trigger adds a trigger to the plan, for the caller to complete.
func (a *assignment) trigger(instant int64, timeout time.Duration) *Request {
	trigger := protocol.NewTrigger(*a.def.Task(), instant)
	trigger.Env, trigger.Caller = a.cfg.Env, a.cfg.Self.ID
	r := &Request{Trigger: &trigger, Timeout: timeout, svc: a.svc, sentAt: a.now, tracks: []*track{a.track}, generation: a.svc.ledger.generation}
	a.requests = append(a.requests, r)
	return r
}

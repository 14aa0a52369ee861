package flow

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// These parts are stored data. Each is derived, so that whoever requests the run, and however often, there is one.
const (
	// followPrefix is followed by the digest of a requested run's batch ID, or by the instant of a fixed delay.
	followPrefix = "#after-"
	// resumePrefix is followed by the digest of the batch ID of the run whose place it takes.
	resumePrefix = string(wire.KindRerun) + "after-"
)

// Only returns the part of a manual request that is to run just its task.
func Only(part string) string { return part + wire.OnlySuffix }

// IsOnly reports whether a part is from [Only].
func IsOnly(part string) bool { return strings.HasSuffix(part, wire.OnlySuffix) }

// FollowPart is the part of the run that each step gets which follows a run with no instant in any schedule: one that
// was requested, or one of a fixed delay. A request's own part would not do, since the step may have had a request with
// the same key at another time.
func FollowPart(origin protocol.BatchID) string {
	if origin.Part == "" {
		return followPrefix + strconv.FormatInt(origin.TriggerTime, 10)
	}
	return followPrefix + wire.Digest(origin.String())
}

// Follows reports whether a part is from [FollowPart].
func Follows(part string) bool { return strings.HasPrefix(part, followPrefix) }

// ResumePart is the part of the one run that may take the place of a skipped one, named without a shard.
func ResumePart(batchID string) string { return resumePrefix + wire.Digest(batchID) }

// Resumes reports whether a part is from [ResumePart].
func Resumes(part string) bool { return strings.HasPrefix(part, resumePrefix) }

// forceKey returns what the runs of one forced backfill have in common, or "" for any other part.
func forceKey(part string) (key string) {
	if wire.KindOf(part) == wire.KindRerun {
		_, key, _ = strings.Cut(part, ":")
	}
	return key
}

// Line is one pass through a workflow. An instant may have several, since a request or a child can have any trigger
// time. The zero Line is the schedule's.
type Line struct {
	// Part is that of the steps which follow a request.
	Part string
	// Force is set for a forced backfill, which goes by its own runs in the tasks where it has any.
	Force string
	// Resumed is set for a run that takes a skipped one's place. A forced backfill may have brought that about, and its name
	// cannot tell. So it waits for every upstream run that has no outcome and goes by the latest success, or it would work
	// on what the backfill is just replacing.
	Resumed bool
}

// Runs are all of a task's runs at one instant.
type Runs struct {
	TaskID string
	// Instant is 0 for a task that has had none.
	Instant int64
	All     []wire.InstantRun
}

// At picks the runs at an instant out of a ledger's answer.
func At(taskID string, instant int64, answer []wire.InstantRun) Runs {
	rs := Runs{TaskID: taskID, Instant: instant}
	for _, run := range answer {
		if run.TriggerTime <= instant && instant <= max(run.TriggerTime, run.Through) {
			rs.All = append(rs.All, run)
		}
	}
	return rs
}

func (rs Runs) id(part string) protocol.BatchID {
	return protocol.BatchID{TaskID: rs.TaskID, TriggerTime: rs.Instant, Part: part}
}

// BatchID names one of the runs. For the zero run it names the scheduled one, or is empty if there is no instant.
func (rs Runs) BatchID(run wire.InstantRun) string {
	if rs.Instant == 0 {
		return ""
	}
	return rs.id(run.Part).String()
}

// Continues reports whether a part names the run before it only by a digest, so that [Runs.LineOf] needs the task's runs.
func Continues(part string) bool { return wire.KindOf(part) == wire.KindRetry || Resumes(part) }

// Head goes back from a run over its retries and resumptions, and returns the part of the first.
func (rs Runs) Head(part string) string {
	head, _ := rs.head(part)
	return head
}

// head also reports whether it has passed a resumption.
func (rs Runs) head(part string) (head string, resumed bool) {
	for Continues(part) {
		resumed = resumed || Resumes(part)
		i := slices.IndexFunc(rs.All, func(run wire.InstantRun) bool { return rs.succeeds(run.Part, part) })
		if i < 0 { // it stands in for a scheduled run that never was
			return "", resumed
		}
		part = rs.All[i].Part
	}
	return part, resumed
}

// succeeds reports whether the run with the later part is the retry or the resumption of the other.
func (rs Runs) succeeds(part, later string) bool {
	return Continues(later) && strings.HasSuffix(later, wire.Digest(rs.id(part).String()))
}

// LineOf returns the line of the run with that part, and whether the run waits for its upstream tasks. One that was
// requested for the task itself does not: it begins a line, and they have no run in that.
func (rs Runs) LineOf(part string) (line Line, waits bool) {
	head, resumed := rs.head(part)
	if line.Force, line.Resumed = forceKey(head), resumed; wire.KindOf(head) == wire.KindRerun {
		head = rs.repeated()
	}
	switch {
	case rs.scheduled(head):
	case Follows(head):
		line.Part = head
	default:
		line.Part = FollowPart(rs.id(head))
		return line, false
	}
	return line, true
}

func (rs Runs) scheduled(head string) bool { return head == "" || head == FollowPart(rs.id("")) }

// repeated returns the run whose work the instant's re-runs repeat. They do not name it, so it is the scheduled one
// unless there are only others.
func (rs Runs) repeated() (head string) {
	for _, run := range rs.All {
		if rs.scheduled(run.Part) {
			return ""
		}
		if head == "" && !wire.KindOf(run.Part).MakesUp() {
			head = run.Part
		}
	}
	return head
}

// Lineage is a task's runs in one line: the first, its retries and re-runs, and those that took a skipped one's place.
// They all do the same work, so it is done once one of them has succeeded.
type Lineage struct {
	Runs
	// latest is [Line.Resumed].
	latest bool
}

// In returns the lineage of a line.
func (rs Runs) In(line Line) Lineage {
	var all, forced []wire.InstantRun
	for _, run := range rs.All {
		its, _ := rs.LineOf(run.Part)
		if its.Part == line.Part {
			all = append(all, run)
		}
		if line.Force != "" && its.Force == line.Force {
			forced = append(forced, run)
		}
	}
	if rs.All = all; forced != nil {
		rs.All = forced
	}
	return Lineage{rs, line.Resumed}
}

func (l Lineage) ended() Lineage {
	l.All = slices.DeleteFunc(slices.Clone(l.All), func(run wire.InstantRun) bool { return run.Outcome == "" })
	return l
}

// Decisive returns the run that speaks for the lineage: the earliest success, so that every attempt of a step is given
// the same; or else one that has no outcome; or else the latest that failed or was cancelled; or else the latest skip.
// For a run that is [Line.Resumed], one that has no outcome comes first, and then the latest success.
func (l Lineage) Decisive() (run wire.InstantRun, found bool) {
	if len(l.All) == 0 {
		return run, false
	}
	rank := func(r wire.InstantRun) int {
		switch {
		case r.Outcome == "" && l.latest:
			return -1
		case r.Outcome == protocol.Succeeded:
			return 0
		case r.Outcome == "":
			return 1
		case slices.ContainsFunc(l.All, func(later wire.InstantRun) bool { return l.succeeds(r.Part, later.Part) }):
			return 4
		case r.Outcome == protocol.Skipped:
			return 3
		}
		return 2
	}
	return slices.MinFunc(l.All, func(x, y wire.InstantRun) int {
		order := cmp.Compare(y.FinishedAt, x.FinishedAt)
		if x.Outcome == protocol.Succeeded && !l.latest {
			order = -order
		}
		return cmp.Or(cmp.Compare(rank(x), rank(y)), order, cmp.Compare(x.Part, y.Part))
	}), true
}

// Held reports whether the lineage has ended without running because of its upstream tasks, and so is resumed once they
// allow it. That includes a wait which catchUp has ended.
func (l Lineage) Held() bool {
	run, _ := l.Decisive()
	return run.Reason == protocol.ReasonUpstream || (run.Reason == protocol.ReasonCatchUp && run.Cause != "")
}

// Next is the request for the run that goes on from a lineage which is empty, or has ended without success. A
// dispatcher that resumes a step and a backfill of it must both use it, or the step would run under two batch IDs.
func (l Lineage) Next() wire.Request {
	run, _ := l.Decisive()
	id := l.BatchID(run)
	if run.Outcome == protocol.Failed || run.Outcome == protocol.Cancelled {
		return wire.Request{Part: wire.RetryPart(id), TriggerTime: l.Instant, Retries: id}
	}
	return wire.Request{Part: ResumePart(id), TriggerTime: l.Instant}
}

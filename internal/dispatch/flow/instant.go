package flow

import (
	"math"
	"time"

	"github.com/nacron/nacron/internal/task"
)

// UpstreamInstant returns the instant of an upstream task that a step's run waits for, or 0 if that task has had none.
// source is the task whose schedule gives the upstream task its instants, and zone is for one that names none.
//
// known is false past the end of source's calendar. The step then waits, since the last instant that is known would
// have an earlier day's success stand in for this one's.
func UpstreamInstant(step, source *task.Def, zone *time.Location, line Line, instant int64) (upstream int64, known bool) {
	if SameInstant(step, line) {
		return instant, true
	}
	if end := task.CalendarEnd(source.Task(), zone); !end.IsZero() && instant >= end.UnixMilli() && (source.EndAt.IsZero() || !source.EndAt.Before(end)) {
		return 0, false
	}
	return Latest(func(after int64) int64 {
		if next := task.Instants(source.Task(), zone, after, 1); len(next) > 0 {
			return next[0]
		}
		return math.MaxInt64
	}, instant), true
}

// SameInstant reports whether a step's runs in a line wait for the upstream runs of their own trigger time.
func SameInstant(step *task.Def, line Line) bool { return !step.Scheduled() || line.Part != "" }

// Latest returns a schedule's last instant up to limit, or 0 if it has none. next returns the first instant after its
// argument, or math.MaxInt64.
func Latest(next func(after int64) int64, limit int64) int64 {
	latest := next(limit - 1)
	for back := int64(1000); latest > limit; back *= 8 {
		if latest = next(max(0, limit-back)); latest > limit && back >= limit {
			return 0
		}
	}
	for latest < limit && next(latest) <= limit {
		middle := latest + (limit-latest)/2
		if found := next(middle); found <= limit {
			latest = found
		} else {
			limit = middle
		}
	}
	return latest
}

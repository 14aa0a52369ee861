package task

import (
	"math"
	"sort"
	"time"
)

// Due returns when the run at one of a task's instants may start: at the instant, unless CalendarShift moves it. zone is
// for a task that names none.
func Due(t *Task, zone *time.Location, instant int64) int64 {
	if t.CalendarShift == 0 {
		return instant
	}
	schedule, _ := t.Schedule(zone) // one that cannot be made moves nothing
	return schedule.Due(time.UnixMilli(instant)).UnixMilli()
}

// DueThrough returns how far a task's instants are due at a time: those up to the result are, and no later one is. It is
// the time itself, unless CalendarShift has moved a run across that.
func DueThrough(t *Task, zone *time.Location, at int64) int64 {
	if t.CalendarShift == 0 {
		return at
	}
	return Frontier(at, func(after int64) (instant, due int64) {
		if next := Instants(t, zone, after, 1); len(next) > 0 {
			return next[0], Due(t, zone, next[0])
		}
		return math.MaxInt64, math.MaxInt64
	})
}

// Frontier is [DueThrough] for any instants that come due in their order. next returns the first one after its argument
// and when that is due, or math.MaxInt64 twice.
func Frontier(at int64, next func(after int64) (instant, due int64)) int64 {
	const furthest = 1 << 39 // milliseconds, which is longer than the holidays of any calendar
	from := max(at-furthest, 0)
	lastDue := from + int64(sort.Search(2*furthest, func(i int) bool {
		_, due := next(from + int64(i))
		return due > at
	}))
	waiting, _ := next(lastDue)
	return max(lastDue, min(at, waiting-1))
}

// FireTimes is [Instants] for a person: it returns the times at which the next runs after a time are due.
func FireTimes(t *Task, zone *time.Location, after int64, count int) []int64 {
	if t.CalendarShift == 0 {
		return Instants(t, zone, after, count)
	}
	times, unknown := Instants(t, zone, DueThrough(t, zone, max(after, millis(t.StartAt)-1)), count), millis(CalendarEnd(t, zone))
	for i, instant := range times {
		if times[i] = Due(t, zone, instant); unknown != 0 && times[i] >= unknown {
			return times[:i]
		}
	}
	return times
}

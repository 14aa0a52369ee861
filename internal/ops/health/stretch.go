package health

import (
	"math"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Span is the instants after After, up to and including Through.
type Span struct{ After, Through int64 }

// FurtherSkipped counts those of a stretch's instants after its first that are within a span. The ledger keeps only a
// stretch's ends, so this goes by the task's schedule, and counts none if that is no longer the stretch's. Past walk
// instants it takes the rest to be as far apart as those.
func FurtherSkipped(t *task.Def, zone *time.Location, s wire.Stretch, within Span, walk int) int64 {
	after, through := max(within.After, s.From), min(within.Through, s.Through)
	if t == nil || s.Reason == protocol.ReasonRescheduled || through <= after {
		return 0
	}
	schedule, err := t.Task().Schedule(zone)
	if err != nil || schedule.Next(time.UnixMilli(s.From-1)).UnixMilli() != s.From {
		return 0
	}
	at, first := time.UnixMilli(after), int64(0)
	for n := range int64(walk) + 1 {
		if at = schedule.Next(at); at.IsZero() || at.UnixMilli() > through {
			return n
		}
		if n == 0 {
			first = at.UnixMilli()
		}
	}
	return 1 + int64(math.Floor(float64(walk)*float64(through-first)/float64(at.UnixMilli()-first)))
}

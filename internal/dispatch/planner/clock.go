package planner

import (
	"log/slog"
	"time"
)

const (
	// clockTolerance is how far a ledger's clock may be from this machine's and still be taken for the same. Then
	// requests leave at the instant itself, free of a measurement's jitter; an executor waits out so small a gap.
	clockTolerance = 500 * time.Millisecond
	clockRecheck   = time.Minute
)

// clock is what is known of a ledger's clock. Going by it, a dispatcher whose own clock is wrong still fires on time.
type clock struct {
	// offset turns a monotonic reading into the ledger's nanoseconds since the epoch.
	offset time.Duration
	// known is false until a sync has measured offset. No instant is reported before.
	known     bool
	recheckAt time.Duration
}

func (c *clock) instant(at time.Duration) int64 { return (at + c.offset).Milliseconds() }

func (c *clock) when(instant int64) time.Duration {
	return time.Duration(instant)*time.Millisecond - c.offset
}

// nextSecond returns the first whole second after at. Looks that wait for it share a request.
func (c *clock) nextSecond(at time.Duration) time.Duration {
	return c.when((c.instant(at)/1000 + 1) * 1000)
}

func (s *service) clockStepped() {
	if s.level == Full && !s.ledgerless {
		s.known, s.recheckAt = false, 0
		return
	}
	s.offset = s.p.wall
	s.touchAll()
}

// measureClock takes in a reading of the ledger's clock that was made between sentAt and now.
func (s *service) measureClock(sentAt time.Duration, reading int64) {
	least := time.Duration(reading)*time.Millisecond - s.p.now
	most := time.Duration(reading)*time.Millisecond - sentAt
	fits := func(offset time.Duration) bool {
		return offset >= least-clockTolerance && offset <= most+clockTolerance
	}
	before, wasKnown := s.offset, s.known
	s.known, s.recheckAt = true, s.p.now+clockRecheck
	switch {
	case wasKnown && fits(s.offset):
		return
	case fits(s.p.wall):
		s.offset = s.p.wall
	default:
		s.offset = least
		s.p.notice(slog.LevelWarn, "skew "+s.name, "this machine's clock differs from the ledger's; going by the ledger's",
			"service", s.name, "ledgerAhead", (s.offset - s.p.wall).Round(100*time.Millisecond))
	}
	if s.offset != before || !wasKnown {
		s.touchAll()
	}
}

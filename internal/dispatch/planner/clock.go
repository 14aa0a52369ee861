package planner

import "time"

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

// measure takes in a reading of the ledger's clock that was made between sentAt and now. wall is this machine's offset.
// An offset that still fits is kept, or each measurement's jitter would move every instant.
func (c *clock) measure(reading int64, sentAt, now, wall time.Duration) (changed, skewed bool) {
	least, most := time.Duration(reading)*time.Millisecond-now, time.Duration(reading)*time.Millisecond-sentAt
	fits := func(offset time.Duration) bool {
		return offset >= least-clockTolerance && offset <= most+clockTolerance
	}
	before := *c
	c.known, c.recheckAt = true, now+clockRecheck
	switch {
	case before.known && fits(c.offset):
	case fits(wall):
		c.offset = wall
	default:
		c.offset, skewed = least, true
	}
	return c.offset != before.offset || !before.known, skewed
}

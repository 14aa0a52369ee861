package doctor

import (
	"fmt"
	"slices"
	"time"
)

// clockTolerance is the least skew that is worth a warning.
const clockTolerance = 2 * time.Second

const clockFix = "Set the clocks that are wrong, and keep them right with NTP."

// span bounds how far another clock is ahead of this machine's. A slow answer widens it, and so never looks like skew.
type span struct{ least, most time.Duration }

// proven is the least skew that fits the span.
func (s span) proven() time.Duration { return max(s.least, min(s.most, 0)) }

// clock is an executor's or a ledger's.
type clock struct {
	name  string
	ahead span
	// refuses: it is too far off to take this machine's signatures.
	refuses bool
}

func clocksOf(s *service) (clocks []clock) {
	ledgers := map[string]bool{}
	for _, in := range s.instances {
		c := clock{name: in.url, ahead: span{in.ahead - time.Second, in.ahead + time.Second}, refuses: in.ahead != 0}
		if in.check == nil {
			if c.refuses {
				clocks = append(clocks, c)
			}
			continue
		}
		a := in.check
		c.ahead = span{time.UnixMilli(a.AnsweredAt).Sub(in.received), time.UnixMilli(a.ReceivedAt).Sub(in.sent)}
		clocks = append(clocks, c)
		if a.Now != 0 && !ledgers[a.Ledger] {
			ledgers[a.Ledger] = true
			now := time.UnixMilli(a.Now)
			clocks = append(clocks, clock{name: "the database of " + in.url,
				ahead: span{c.ahead.least + now.Sub(time.UnixMilli(a.ReadAt)), c.ahead.most + now.Sub(time.UnixMilli(a.ReceivedAt))}})
		}
	}
	return clocks
}

func (e *exam) checkClocks(services []*service) {
	var clocks []clock
	for _, s := range services {
		clocks = append(clocks, clocksOf(s)...)
	}
	if len(clocks) == 0 {
		return
	}
	var off []string
	common := clocks[0].ahead
	for _, c := range clocks {
		common = span{max(common.least, c.ahead.least), min(common.most, c.ahead.most)}
		if skew := c.ahead.proven(); skew.Abs() > clockTolerance {
			off = append(off, fmt.Sprintf("%s is %s this machine", c.name, describeSkew(skew)))
		}
	}
	refused, effect := slices.ContainsFunc(clocks, func(c clock) bool { return c.refuses }), "; runs go by the database's clock"
	if refused {
		effect = "; past five minutes an executor refuses every signature, whatever the secret"
	}
	switch {
	case len(off) == 0:
		e.report.ok("clock", "", fmt.Sprintf("this machine, the executors and the databases agree within %s", clockTolerance))
	case len(off) == len(clocks) && len(clocks) > 1 && common.least-common.most <= clockTolerance:
		e.report.add(failedIf(refused), "clock", "", "this machine is "+describeSkew(-common.proven())+" all the others"+effect,
			"Set this machine's clock, and keep it right with NTP.")
	default:
		e.report.add(failedIf(refused), "clock", "", "the clocks differ"+effect, clockFix, off...)
	}
}

func describeSkew(ahead time.Duration) string {
	if ahead < 0 {
		return (-ahead).Round(time.Second).String() + " behind"
	}
	return ahead.Round(time.Second).String() + " ahead of"
}

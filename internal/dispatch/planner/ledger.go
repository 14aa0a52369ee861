package planner

import (
	"cmp"
	"log/slog"
	"slices"
	"time"
)

const (
	// One of the instances is checked every checkEvery, and each of them every checkEachEvery.
	checkEvery     = 5 * time.Second
	checkEachEvery = time.Minute
	// choosePatience is how long a choice waits for the instances that have yet to answer.
	choosePatience = time.Second
	// strayPatience is how long strays must be a service's only instances before their ledger is taken for its own: the
	// others may only be restarting. It is well inside the time after which runs misfire.
	strayPatience = 30 * time.Second
	// A move is undone if the ledger from before it comes back within undoWithin.
	undoWithin = time.Hour
	// At the start, ledgers whose last uses are within inUseMs of each other are both in use.
	inUseMs = 10 * 60 * 1000
)

// LedgerNews is how a service stands with its ledger.
type LedgerNews struct {
	Service string
	// Strays are the URLs of the instances that have another database.
	Strays []string
	// Loss is the last time that the ledger went back, if it has.
	Loss Loss
	// Outranked says which tasks the ledger has another list's definition of, or a newer version's, and why.
	Outranked string
}

// Loss is a stretch of time in which a ledger's commits may be gone. From is 0 if nothing is known to have been kept.
type Loss struct{ From, Until int64 }

// ledgerChoice is which ledger a service has. Its runs must all go to one, since a second would not know of them and
// would run them again. Nacos does not say which ledger an instance has, so each is checked against the memory. One that
// fails while others pass is a stray, and gets nothing. When all fail, the ledger has gone back or the service has
// moved, and the dispatcher starts afresh from what is there.
type ledgerChoice struct {
	*shared
	pool  *pool
	clock *clock
	memory
	chosen bool
	// generation counts the times that the tracks have started afresh. An answer from an earlier one says nothing.
	generation int
	// former is the ledger that it had until chosenAt, and usedAt when the present one had last been used by then.
	former   *memory
	chosenAt time.Duration
	usedAt   int64
	// heardAt is when it last answered a sync.
	heardAt time.Duration
	// doubtedAt is since when no instance has passed, and alone since when none has been listed that might; or Never.
	doubtedAt, alone time.Duration
	checkAt          time.Duration
	loss             Loss
	// told is what Config.Ledger has heard.
	told   LedgerNews
	tellAt time.Duration
}

// trust is how an instance stands with the service's ledger.
type trust struct {
	// passed: its last check, and nothing has put that in doubt. ours: it has passed since it was last a stray.
	passed, ours bool
	// ledgerless: it has said that it has no database, so it has no say.
	ledgerless bool
	// other is set if it has failed, with what it showed and the facts that it was asked about.
	other    *evidence
	asked    []fact
	checking bool
	checkAt  time.Duration
}

// check is a request for evidence, with what is to be compared with it.
type check struct{ present, former memory }

// sure says that the tracks may act on the service's ledger.
func (c *ledgerChoice) sure() bool {
	return c.pool.level != Full || (c.chosen && c.doubtedAt == Never)
}

// checkDue returns when an instance is to be checked.
func (c *ledgerChoice) checkDue(in *instance) time.Duration {
	switch {
	case in.Level != Full || in.checking:
		return Never
	case in.passed && len(c.facts) > 0:
		return min(in.checkAt, c.checkAt)
	}
	return in.checkAt
}

// compare takes in an instance's answer to a check, and reports whether it has the former ledger, which has come back.
func (c *ledgerChoice) compare(in *instance, r *Request, v *evidence, instant int64) (cameBack bool) {
	was := in.trust
	if c.chosen && r.check.present.fits(v) {
		c.id = cmp.Or(c.id, v.id)
		c.confirm(r.check.present.facts, v, instant)
		if in.trust = (trust{passed: true, ours: true, checkAt: was.checkAt}); was.checkAt <= r.sentAt {
			in.checkAt = c.nextCheck()
		}
		for _, stray := range c.pool.instances {
			stray.ours = stray.ours && stray.other == nil
		}
		return false
	}
	in.trust = trust{ours: was.ours, other: v, asked: r.check.present.facts, checkAt: c.now + checkEvery}
	if was.ours && was.other == nil { // the others may have changed with it
		for _, other := range c.pool.instances {
			c.pool.doubt(other.URL)
		}
	}
	switch {
	case !c.chosen || c.now-c.chosenAt > undoWithin || v.id == "":
		return false
	case c.former != nil:
		return r.check.former.id == v.id && r.check.former.fits(v)
	}
	// A dispatcher that has started since the move knows the former ledger by its last use.
	return !c.hasID(v) && c.usedAt+inUseMs < v.lastUse.at && v.lastUse.at <= c.clock.instant(c.chosenAt)
}

// nextCheck is soon after a loss, which leaves attempts for their executors to disown.
func (c *ledgerChoice) nextCheck() time.Duration {
	if c.loss.Until != 0 && c.now < c.clock.when(c.loss.Until)+3*checkEvery {
		return c.now + checkEvery/2
	}
	return c.now + checkEachEvery
}

// choose returns the instance whose ledger is to be taken if none has the present one, or when to ask again.
func (c *ledgerChoice) choose() (*instance, time.Duration) {
	others := filter(c.pool.instances, func(in *instance) bool { return in.other != nil })
	if len(others) == 0 || c.pool.any(func(in *instance) bool { return in.passed }) {
		c.alone, c.doubtedAt = Never, Never
		return nil, Never
	}
	c.doubtedAt = min(c.doubtedAt, c.now)
	unheard := c.pool.any(func(in *instance) bool { return in.Level != Minimal && !in.ledgerless && in.other == nil })
	if c.alone = min(c.alone, c.now); unheard {
		c.alone = Never
	}
	at := c.doubtedAt
	if changed := filter(others, func(in *instance) bool { return in.ours }); len(changed) > 0 {
		others = changed
	} else if c.chosen && unheard {
		return nil, Never
	} else if c.chosen {
		at = c.alone + strayPatience
	}
	if unheard {
		at += choosePatience
	}
	if at > c.now {
		return nil, at
	}
	return likeliest(others), Never
}

// likeliest returns an instance of the ledger that is in use, or of several such, the one that most instances have.
func likeliest(candidates []*instance) *instance {
	latest, count := int64(0), map[string]int{}
	for _, in := range candidates {
		latest = max(latest, in.other.lastUse.at)
		count[in.other.id]++
	}
	candidates = slices.DeleteFunc(candidates, func(in *instance) bool { return in.other.lastUse.at < latest-inUseMs })
	return slices.MaxFunc(candidates, func(x, y *instance) int {
		return cmp.Or(cmp.Compare(count[x.other.id], count[y.other.id]), cmp.Compare(x.other.lastUse.at, y.other.lastUse.at), cmp.Compare(x.other.id, y.other.id))
	})
}

// take makes the instance's ledger the service's. wentBack says that it is known by its ID to be the same as before.
func (c *ledgerChoice) take(chosen *instance) (wentBack, moved bool) {
	v, now := chosen.other, c.clock.instant(c.now)
	before, back := c.memory, c.chosen && c.hasID(v)
	moved = c.chosen && !back
	c.former = nil
	if c.chosen && (!back || !chosen.ours) {
		c.former = &before
	}
	c.memory = memory{id: v.id}
	switch {
	case back:
		c.loss = Loss{keptThrough(chosen.asked, v), now}
		c.facts = slices.DeleteFunc(chosen.asked, func(f fact) bool { return f.finishedAt == 0 || v.lacks(f) })
		c.notice(slog.LevelError, "", "the ledger has gone back, as after a failover or a restore; what it has lost is made up as after an outage",
			"service", c.pool.service, "from", time.UnixMilli(c.loss.From))
	case c.chosen:
		c.notice(slog.LevelWarn, "", "the service has moved to another ledger", "service", c.pool.service, "instance", chosen.URL)
	}
	if v.lastUse.at != 0 {
		c.note(v.lastUse)
	}
	c.chosen, c.chosenAt, c.usedAt, c.doubtedAt, c.alone = true, c.now, v.lastUse.at, Never, Never
	c.generation++
	for _, in := range c.pool.instances {
		// An instance that was read a moment before the chosen one may lack its last use, and is asked again.
		if seen := in.other; in == chosen || (seen != nil && !back && c.hasID(seen) && seen.lastUse == v.lastUse) {
			in.trust = trust{passed: true, ours: true, checking: in.checking, checkAt: c.nextCheck()}
		} else if seen != nil && !c.hasID(seen) {
			in.ours = false
		} else {
			in.trust = trust{checking: in.checking, checkAt: c.now}
		}
	}
	return back && v.id != "" && before.id != "", moved
}

func (c *ledgerChoice) tellNews(o *owners) {
	var strays []string
	for _, in := range c.pool.instances {
		if in.other != nil && c.chosen && !in.ours {
			strays = append(strays, in.URL)
			if !slices.Contains(c.told.Strays, in.URL) {
				c.notice(slog.LevelError, "stray "+in.URL, "an instance has another database than its service has been using, and gets nothing",
					"service", c.pool.service, "instance", in.URL)
			}
		}
	}
	outranked := c.told.Outranked
	if c.now >= c.tellAt { // that takes a look at each
		outranked, c.tellAt = o.news(), c.now+time.Second
	}
	if slices.Equal(strays, c.told.Strays) && c.loss == c.told.Loss && outranked == c.told.Outranked {
		return
	}
	if c.told = (LedgerNews{c.pool.service, strays, c.loss, outranked}); c.cfg.Ledger != nil {
		c.cfg.Ledger(c.told)
	}
}

// inDoubt says that a bridge or an agent may have started a run, and lost the record of that.
func (c *ledgerChoice) inDoubt(due int64) bool { return c.pool.atMostOnce && due <= c.loss.Until }

package planner

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// What a dispatcher remembers of a ledger is a cache, and which ledger an instance has is not in Nacos. So it checks each
// instance against its memory. One that fails while others pass is a stray, and gets nothing. When all fail, the ledger
// has gone back or the service has moved, and the dispatcher starts afresh from what is there.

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

// choice is which ledger a service has.
type choice struct {
	memory
	chosen bool
	// era counts the times that the tracks have started afresh. An answer from an earlier one says nothing.
	era int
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
	other    *sight
	asked    []fact
	checking bool
	checkAt  time.Duration
}

// check is a request for a sight, with what is to be compared with it.
type check struct{ present, former memory }

// sure says that the tracks may act on the service's ledger.
func (s *service) sure() bool {
	return s.level != Full || (s.ledger.chosen && s.ledger.doubtedAt == Never)
}

// doubt has an instance checked now, and steered round until it has passed.
func (s *service) doubt(url string) {
	if in := s.instance(url); in != nil && in.other == nil {
		in.passed, in.checkAt = false, s.p.now
	}
}

// sendChecks returns when it is to be called again.
func (s *service) sendChecks() time.Duration {
	next, c := Never, &s.ledger
	for _, in := range s.instances {
		if in.Level != Full || in.checking {
			continue
		}
		at := in.checkAt
		if in.passed && len(c.facts) > 0 {
			at = min(at, c.checkAt)
		}
		if at > s.p.now {
			next = min(next, at)
			continue
		}
		asked := &check{present: c.copy()}
		var tasks []string
		if !in.passed {
			if tasks = s.sample(); c.former != nil {
				asked.former = c.former.copy()
			}
		}
		var working []*track
		if in.passed && in.checkAt <= s.p.now {
			working = s.working()
		}
		in.checking, c.checkAt = true, s.p.now+checkEvery
		s.p.requests = append(s.p.requests, &Request{URL: in.URL, Timeout: syncTimeout << min(s.failures, maxDoublings), svc: s, sentAt: s.p.now,
			era: c.era, check: asked, Sync: question(s.p.cfg.Env, slices.Concat(asked.present.facts, asked.former.facts), tasks, working)})
	}
	return next
}

func (s *service) checked(r *Request, reply Reply) {
	in, c, answer := s.instance(r.URL), &s.ledger, reply.Sync
	if in == nil {
		return
	}
	in.checking = false
	switch {
	case r.era != c.era:
		in.checkAt = s.p.now
		return
	case !answers(answer, r.Sync):
		s.checkFailed(in, r, reply)
		return
	}
	v, was := sightOf(answer), in.trust
	if !c.chosen || c.hasID(v) {
		s.heard(r, answer)
	}
	if c.chosen && r.check.present.fits(v) {
		c.id = cmp.Or(c.id, v.id)
		c.bearOut(r.check.present.facts, v, answer.Now)
		if in.trust = (trust{passed: true, ours: true, checkAt: was.checkAt}); was.checkAt <= r.sentAt {
			in.checkAt = s.nextCheck()
		}
		for _, stray := range s.instances {
			stray.ours = stray.ours && stray.other == nil
		}
	} else {
		in.trust = trust{ours: was.ours, other: v, asked: r.check.present.facts, checkAt: s.p.now + checkEvery}
		if was.ours && was.other == nil { // the others may have changed with it
			for _, other := range s.instances {
				s.doubt(other.URL)
			}
		}
		if c.chosen && s.cameBack(r.check.former, v) {
			s.take(in)
			c.former, c.chosenAt = nil, longAgo // for good, or the two would take turns
		}
	}
	if was.passed != in.passed || (was.other == nil) != (in.other == nil) {
		s.instancesChanged(was.other != nil)
	}
}

// nextCheck is soon after a loss, which leaves attempts for their executors to disown.
func (s *service) nextCheck() time.Duration {
	if loss := s.ledger.loss; loss.Until != 0 && s.p.now < s.when(loss.Until)+3*checkEvery {
		return s.p.now + checkEvery/2
	}
	return s.p.now + checkEachEvery
}

// checkFailed says nothing of the ledger while another instance has passed.
func (s *service) checkFailed(in *instance, r *Request, reply Reply) {
	in.ledgerless = reply.Refusal != nil && reply.Refusal.Code == protocol.CodeUnsupported
	wait := probeEvery
	switch {
	case in.other != nil:
	case !slices.ContainsFunc(s.instances, func(other *instance) bool { return other.passed && other != in }):
		wait = pause(s.failures)
		s.syncFailed(r, reply)
	case !in.ledgerless:
		s.distrust(r.URL, cmp.Or(reply.problem(), errMismatch))
	}
	if in.checkAt = s.p.now + wait; in.ledgerless {
		in.checkAt = s.p.now + shunFor
	}
}

// cameBack reports whether the sight is of the ledger that the service had before the present one. A dispatcher that
// has started since knows that by its last use.
func (s *service) cameBack(former memory, v *sight) bool {
	c := &s.ledger
	switch {
	case s.p.now-c.chosenAt > undoWithin || v.id == "":
		return false
	case c.former != nil:
		return former.id == v.id && former.fits(v)
	}
	return !c.hasID(v) && c.usedAt+inUseMs < v.lastUse.at && v.lastUse.at <= s.instant(c.chosenAt)
}

// choose takes another ledger if no instance has the present one, and returns when it is to be called again.
func (s *service) choose() time.Duration {
	c := &s.ledger
	defer s.tellNews()
	others := slices.DeleteFunc(slices.Clone(s.instances), func(in *instance) bool { return in.other == nil })
	if len(others) == 0 || slices.ContainsFunc(s.instances, func(in *instance) bool { return in.passed }) {
		if c.alone = Never; c.doubtedAt != Never {
			c.doubtedAt = Never
			s.touchAll()
		}
		return Never
	}
	c.doubtedAt = min(c.doubtedAt, s.p.now)
	unheard := slices.ContainsFunc(s.instances, func(in *instance) bool { return in.Level != Minimal && !in.ledgerless && in.other == nil })
	if c.alone = min(c.alone, s.p.now); unheard {
		c.alone = Never
	}
	at := c.doubtedAt
	if changed := slices.DeleteFunc(slices.Clone(others), func(in *instance) bool { return !in.ours }); len(changed) > 0 {
		others = changed
	} else if c.chosen && unheard {
		return Never
	} else if c.chosen {
		at = c.alone + strayPatience
	}
	if unheard {
		at += choosePatience
	}
	if at > s.p.now {
		return at
	}
	s.take(likeliest(others))
	return Never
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

// take makes the instance's ledger the service's.
func (s *service) take(chosen *instance) {
	c, v, now := &s.ledger, chosen.other, s.instant(s.p.now)
	before, back := c.memory, c.chosen && c.hasID(v)
	moved := c.chosen && !back
	c.former = nil
	if c.chosen && (!back || !chosen.ours) {
		c.former = &before
	}
	c.memory = memory{id: v.id}
	switch {
	case back:
		c.loss = Loss{keptThrough(chosen.asked, v), now}
		c.facts = slices.DeleteFunc(chosen.asked, func(f fact) bool { return f.finishedAt == 0 || v.lacks(f) })
		s.p.notice(slog.LevelError, "", "the ledger has gone back, as after a failover or a restore; what it has lost is made up as after an outage",
			"service", s.name, "from", time.UnixMilli(c.loss.From))
	case c.chosen:
		s.p.notice(slog.LevelWarn, "", "the service has moved to another ledger", "service", s.name, "instance", chosen.URL)
	}
	if v.lastUse.at != 0 {
		c.note(v.lastUse)
	}
	c.chosen, c.chosenAt, c.usedAt, c.doubtedAt, c.alone = true, s.p.now, v.lastUse.at, Never, Never
	c.era++
	for _, in := range s.instances {
		// An instance that was read a moment before the chosen one may lack its last use, and is asked again.
		if seen := in.other; in == chosen || (seen != nil && !back && c.hasID(seen) && seen.lastUse == v.lastUse) {
			in.trust = trust{passed: true, ours: true, checking: in.checking, checkAt: s.nextCheck()}
		} else if seen != nil && !c.hasID(seen) {
			in.ours = false
		} else {
			in.trust = trust{checking: in.checking, checkAt: s.p.now}
		}
	}
	s.listed, s.owners.holdAt = false, s.p.now
	clear(s.ends)
	clear(s.unended)
	for t := range s.tracks {
		t.startAfresh(back && v.id != "" && before.id != "", moved)
	}
	s.instancesChanged(true)
}

// startAfresh drops what the track remembers. Another ledger owes only what comes now. One that has gone back owes
// again all that it has lost, and must hear of each edit in that time.
func (t *track) startAfresh(wentBack, moved bool) {
	// Only the first rank knows how far the old ledger got. For the others it may have run all that came due while it answered.
	unsure := moved && (t.rank != 0 || t.state == nil)
	for _, r := range slices.Concat(t.open, t.requested) {
		t.releaseAll(r)
	}
	if t.forget(); wentBack {
		t.floor, t.reported = 0, t.job.version-2
	} else if unsure {
		t.floor = max(t.floor, t.svc.instant(min(t.svc.ledger.heardAt+pollEvery, t.p.now)))
	}
}

// leavesFirstReport says that those ranked before may yet tell a new ledger where the task begins.
func (t *track) leavesFirstReport() bool {
	return t.state.Revision == 0 && t.svc.ledger.former != nil && !t.due(t.svc.ledger.chosenAt+t.delay())
}

// inDoubt says that a bridge may have handed the run over, and lost the record of that.
func (t *track) inDoubt(due int64) bool { return t.svc.behind > 0 && due <= t.svc.ledger.loss.Until }

func (s *service) tellNews() {
	c := &s.ledger
	var strays []string
	for _, in := range s.instances {
		if in.other != nil && c.chosen && !in.ours {
			strays = append(strays, in.URL)
			if !slices.Contains(c.told.Strays, in.URL) {
				s.p.notice(slog.LevelError, "stray "+in.URL, "an instance has another database than its service has been using, and gets nothing",
					"service", s.name, "instance", in.URL)
			}
		}
	}
	outranked := c.told.Outranked
	if s.p.now >= c.tellAt { // that takes a look at each
		outranked, c.tellAt = s.outrankedNews(), s.p.now+time.Second
	}
	if slices.Equal(strays, c.told.Strays) && c.loss == c.told.Loss && outranked == c.told.Outranked {
		return
	}
	if c.told = (LedgerNews{s.name, strays, c.loss, outranked}); s.p.cfg.Ledger != nil {
		s.p.cfg.Ledger(c.told)
	}
}

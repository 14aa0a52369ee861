package dispatcher

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/base/testknob"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/lastgood"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	// stalledAfter: a read that ends this long after the one before may have been answered at any time in between.
	stalledAfter = 3 * time.Second
	// gatherFor is how long the first source to answer waits for the others. A duplicate ID, or a child in another
	// list, can be judged only with all of them.
	gatherFor = 2 * time.Second
)

// keeper turns what the sources say into the lists in force.
type keeper struct {
	*Dispatcher
	// adverts takes what the other dispatchers are to know of this one, whenever that changes, and advert is the last.
	adverts chan monitor.Peer
	advert  monitor.Peer

	mu    sync.Mutex
	lists []*list
	// gathered: the wait for the first answers is over.
	gathered bool
	// fetching ends once every list has its spare, without which none could tell whose a duplicated ID is.
	fetching sync.WaitGroup
}

// list is what a keeper knows of one source.
type list struct {
	source
	cache cache
	// latest is the last usable list, from the source or else recalled, and confirmed is when the source last
	// held it. running is what [tasklist.Link] made of it.
	latest, running tasklist.List
	confirmed       time.Duration
	origin          origin
	// stamps are those of latest, and former and edits are those of running.
	stamps stamps
	former lastgood.Former
	edits  lastgood.Edits
	// spare is the last good version in Nacos, from when it is read until the source's first answer has been judged by it.
	spare        *lastgood.Document
	recalledFrom string
	toKeep       chan lastgood.Document
	// unsent: the planner has yet to hear of latest. inForce: it has heard of some version.
	unsent, inForce bool
	// restamped: latest is the text in force, stored again.
	restamped bool
	// trouble is the last error that was logged. fault is the last that was no outage, while it stands.
	trouble string
	fault   string
	// problem is fault, if that is one of the list's text.
	problem error
	// worry is what is wrong between Nacos and this dispatcher, short of an outage.
	worry string
}

// origin says where a list's latest version is from.
type origin int

const (
	nowhere  origin = iota
	absent          // an optional source that does not exist, which counts as an empty list
	recalled        // from the disk, or from the last good version in Nacos
	fromSource
)

// followLists returns nil when ctx ends, or why it cannot go on.
func (d *Dispatcher) followLists(ctx context.Context) error {
	k := &keeper{Dispatcher: d, adverts: make(chan monitor.Peer, 1)}
	if d.cfg.Nacos != nil {
		known := make(chan struct{})
		d.watchers.Go(func() { d.watchPeers(ctx, known) })
		d.watchers.Go(func() { d.announce(ctx, k.adverts) })
		<-known
	}
	for _, s := range d.sources {
		k.lists = append(k.lists, k.recall(s))
	}
	answered := make(chan struct{}, len(k.lists))
	group, following := errgroup.WithContext(ctx)
	k.fetching.Add(len(k.lists))
	for _, l := range k.lists {
		if l.kept != nil {
			d.watchers.Go(func() { k.keepInNacos(following, l) })
		}
		group.Go(func() error { return k.follow(following, l, sync.OnceFunc(func() { answered <- struct{}{} })) })
	}
	if k.gather(following, answered) {
		k.remindDaily(following)
	}
	return group.Wait()
}

// gather puts the first lists in force, unless ctx ends first.
func (k *keeper) gather(ctx context.Context, answered <-chan struct{}) bool {
	var enough <-chan time.Time
	for waiting := len(k.lists); waiting > 0; {
		select {
		case <-ctx.Done():
			return false
		case <-enough:
			waiting = 0
		case <-answered:
			if waiting--; enough == nil {
				enough = time.After(gatherFor)
			}
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.gathered = true
	k.link(ctx)
	k.publishStatus()
	return true
}

func (k *keeper) follow(ctx context.Context, l *list, answered func()) error {
	readAt := k.now()
	report := func(r reading) {
		confirmed := k.now()
		if confirmed-readAt > stalledAfter { // so a process that was frozen does not take an old list for news
			confirmed = readAt
		}
		k.read(ctx, l, r, confirmed)
		answered()
		readAt = k.now()
	}
	known := k.fetchSpare(ctx, l, report)
	if k.fetching.Done(); l.kept != nil {
		k.fetching.Wait()
	}
	return l.watch(ctx, known, report)
}

func (k *keeper) read(ctx context.Context, l *list, r reading, at time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	trouble, worry, outage := l.trouble, l.worry, errors.Is(r.err, nacos.ErrUnreachable)
	if l.spare != nil && r.err != nil && !outage {
		// Whoever deletes a list and restarts the dispatchers means its tasks to stop.
		if errors.Is(r.err, nacos.ErrNotFound) {
			l.former, l.spare = l.formerServices(nil), nil
		} else if l.origin != fromSource && l.recalledFrom != l.kept.DataID {
			k.fallBack(l, *l.spare, l.kept.DataID)
		}
	}
	if !outage {
		k.worry(l, r)
	}
	switch {
	case r.list != nil:
		l.restamped = l.origin == fromSource && (l.restamped || !l.unsent) && r.list.Checksum == l.latest.Checksum && l.fault == ""
		l.latest, l.stamps, l.origin, l.unsent, l.trouble = *r.list, r.stamps, fromSource, true, ""
		k.confirm(ctx, l, at)
	case r.err == nil:
		k.confirm(ctx, l, at)
	case l.optional && l.origin <= absent && errors.Is(r.err, nacos.ErrNotFound):
		if l.origin == nowhere {
			l.latest, l.origin, l.unsent, l.trouble = tasklist.List{Source: l.label}, absent, true, ""
		}
		k.confirm(ctx, l, at)
	default:
		k.fail(l, r.err)
	}
	if k.gathered && (l.unsent || l.trouble != trouble || l.worry != worry) {
		k.link(ctx)
		k.publishStatus()
	}
}

// worry notes what a reading says of Nacos itself. The first list speaks for the login.
func (k *keeper) worry(l *list, r reading) {
	cause := r.warning
	if errors.Is(r.err, nacos.ErrLogin) || errors.Is(r.err, nacos.ErrStale) || errors.Is(r.err, nacos.ErrBeta) {
		cause = r.err
	}
	if cause == nil && l == k.lists[0] && k.cfg.Nacos != nil {
		cause = k.cfg.Nacos.LoginTrouble()
	}
	worry := ""
	if cause != nil {
		worry = cause.Error()
	}
	if worry != l.worry && worry != "" && !errors.Is(r.err, cause) { // fail logs that one
		k.log.Warn("Nacos needs attention", "source", l.label, "error", cause)
	}
	l.worry = worry
}

func (k *keeper) confirm(ctx context.Context, l *list, at time.Duration) {
	if l.trouble != "" {
		k.log.Info("the task list can be read again", "source", l.label)
	}
	l.confirmed, l.trouble, l.fault, l.problem = at, "", "", nil
	if !l.unsent {
		k.post(ctx, func() { k.planner.Confirm(l.name, at) })
	}
}

func (k *keeper) fail(l *list, err error) {
	if err.Error() == l.trouble {
		return
	}
	l.trouble = err.Error()
	attrs := []any{"source", l.label, "error", err}
	if !errors.Is(err, nacos.ErrUnreachable) {
		k.meter.Reloaded(false)
		if l.problem = nil; errors.As(err, new(tasklist.Problem)) {
			l.problem = err
		}
		if l.fault = l.trouble; l.advice != "" {
			attrs = append(attrs, "advice", l.advice)
		}
	}
	if l.origin <= absent {
		k.log.Error("there is no task list, so nothing runs yet from this source", attrs...)
	} else {
		k.log.Error("the last good task list stays in force", append(attrs, "checksum", l.latest.Checksum)...)
	}
}

// remindDaily returns when ctx ends.
func (k *keeper) remindDaily(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(24 * time.Hour):
		}
		k.mu.Lock()
		k.link(ctx) // which forgets former services in time
		for _, l := range k.lists {
			k.logCalendars(l.running, testknob.Wall(time.Now()))
		}
		k.mu.Unlock()
	}
}

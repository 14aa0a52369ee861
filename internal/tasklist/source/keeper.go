package source

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source/lastgood"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	// stalledAfter: a read that ends this long after the one before may have been answered at any time in between.
	stalledAfter = 3 * time.Second
	// gatherFor is how long the first source to answer waits for the others. A duplicate ID, or a child in another
	// list, can be judged only with all of them.
	gatherFor = 2 * time.Second
)

// KeeperConfig sets [Keep] up.
type KeeperConfig struct {
	Sources  []Source
	Nacos    *nacos.Client
	Listener Listener
	// Now is the planner's monotonic clock, and Wall is the dispatcher's wall clock.
	Now  func() time.Duration
	Wall func() time.Time

	Logger *slog.Logger
	Zone   *time.Location
	// OnlyService, if set, has the log count the tasks that are left to other services.
	OnlyService string
}

// Listener is told what becomes of the lists, one call at a time and in order.
type Listener interface {
	// Changed gives the lists that have changed, in the order in which they must be applied, and all that are in force.
	Changed(ctx context.Context, changes []Change, inForce []tasklist.List)
	// Confirmed says when the named source last held the list in force.
	Confirmed(ctx context.Context, name string, at time.Duration)
	// Reloaded says whether a source's new version was free of faults.
	Reloaded(good bool)
	// Stand gives the state of every source, whenever that of one may have changed.
	Stand([]State)
}

// State is how one source stands.
type State struct {
	Source Source
	// List is what [tasklist.Link] made of its last usable version. InForce says that the listener has had some version.
	List    tasklist.List
	InForce bool
	// LastError is the one that was logged last, and Fault the last that was no outage, for as long as each stands.
	LastError, Fault string
	// Problem is Fault, if that is one of the list's text.
	Problem error
	// NacosWarning is what is wrong between Nacos and this dispatcher, short of an outage.
	NacosWarning string
}

// keeper turns what the sources say into the lists in force. Once a source has had a usable version, no error and no
// outage takes that out of force: an unreadable list must never look like the removal of its tasks.
type keeper struct {
	KeeperConfig

	mu    sync.Mutex
	lists []*list
	// gathered: the wait for the first answers is over.
	gathered bool
	// fetching ends once every list has its spare, without which none could tell whose a duplicated ID is.
	fetching sync.WaitGroup
}

// list is what a keeper knows of one source.
type list struct {
	State
	// latest is the last usable list, from the source or else recalled, and confirmed is when the source last
	// held it.
	latest    tasklist.List
	confirmed time.Duration
	origin    origin
	// stamps are those of latest, and former and edits are those of List.
	stamps stamps
	former lastgood.Former
	edits  lastgood.Edits
	// spare is the last good version in Nacos, from when it is read until the source's first answer has been judged by it.
	spare        *lastgood.Document
	recalledFrom string
	toKeep       chan lastgood.Document
	// unsent: the listener has yet to hear of latest.
	unsent bool
	// restamped: latest is the text in force, stored again.
	restamped bool
}

// origin says where a list's latest version is from.
type origin int

const (
	nowhere  origin = iota
	absent          // an optional source that does not exist, which counts as an empty list
	recalled        // from the disk, or from the last good version in Nacos
	fromSource
)

// Keep follows the sources. It returns nil when ctx ends, or why it cannot go on.
func Keep(ctx context.Context, cfg KeeperConfig) error {
	k := &keeper{KeeperConfig: cfg}
	for _, s := range cfg.Sources {
		k.lists = append(k.lists, k.recall(s))
	}
	answered := make(chan struct{}, len(k.lists))
	group, following := errgroup.WithContext(ctx)
	var writers sync.WaitGroup
	defer writers.Wait()
	k.fetching.Add(len(k.lists))
	for _, l := range k.lists {
		if l.Source.kept != nil {
			writers.Go(func() { k.keepInNacos(following, l) })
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
	readAt := k.Now()
	report := func(r reading) {
		confirmed := k.Now()
		if confirmed-readAt > stalledAfter { // so a process that was frozen does not take an old list for news
			confirmed = readAt
		}
		k.read(ctx, l, r, confirmed)
		answered()
		readAt = k.Now()
	}
	known := k.fetchSpare(ctx, l, report)
	if k.fetching.Done(); l.Source.kept != nil {
		k.fetching.Wait()
	}
	return l.Source.watch(ctx, known, report)
}

func (k *keeper) read(ctx context.Context, l *list, r reading, at time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	lastError, warning, outage := l.LastError, l.NacosWarning, errors.Is(r.err, nacos.ErrUnreachable)
	if l.spare != nil && r.err != nil && !outage {
		// Whoever deletes a list and restarts the dispatchers means its tasks to stop.
		if errors.Is(r.err, nacos.ErrNotFound) {
			l.former, l.spare = l.formerServices(nil), nil
		} else if l.origin != fromSource && l.recalledFrom != l.Source.kept.DataID {
			k.fallBack(l, *l.spare, l.Source.kept.DataID)
		}
	}
	if !outage {
		k.warnOfNacos(l, r)
	}
	switch {
	case r.list != nil:
		l.restamped = l.origin == fromSource && (l.restamped || !l.unsent) && r.list.Checksum == l.latest.Checksum && l.Fault == ""
		l.latest, l.stamps, l.origin, l.unsent, l.LastError = *r.list, r.stamps, fromSource, true, ""
		k.confirm(ctx, l, at)
	case r.err == nil:
		k.confirm(ctx, l, at)
	case l.Source.optional && l.origin <= absent && errors.Is(r.err, nacos.ErrNotFound):
		if l.origin == nowhere {
			l.latest, l.origin, l.unsent, l.LastError = tasklist.List{Source: l.Source.Label}, absent, true, ""
		}
		k.confirm(ctx, l, at)
	default:
		k.fail(l, r.err)
	}
	if k.gathered && (l.unsent || l.LastError != lastError || l.NacosWarning != warning) {
		k.link(ctx)
		k.publishStatus()
	}
}

// warnOfNacos notes what a reading says of Nacos itself. The first list speaks for the login.
func (k *keeper) warnOfNacos(l *list, r reading) {
	cause := r.warning
	if errors.Is(r.err, nacos.ErrLogin) || errors.Is(r.err, nacos.ErrStale) || errors.Is(r.err, nacos.ErrBeta) {
		cause = r.err
	}
	if cause == nil && l == k.lists[0] && k.Nacos != nil {
		cause = k.Nacos.LoginTrouble()
	}
	warning := ""
	if cause != nil {
		warning = cause.Error()
	}
	if warning != l.NacosWarning && warning != "" && !errors.Is(r.err, cause) { // fail logs that one
		k.Logger.Warn("Nacos needs attention", "source", l.Source.Label, "error", cause)
	}
	l.NacosWarning = warning
}

func (k *keeper) confirm(ctx context.Context, l *list, at time.Duration) {
	if l.LastError != "" {
		k.Logger.Info("the task list can be read again", "source", l.Source.Label)
	}
	l.confirmed, l.LastError, l.Fault, l.Problem = at, "", "", nil
	if !l.unsent {
		k.Listener.Confirmed(ctx, l.Source.Name, at)
	}
}

func (k *keeper) fail(l *list, err error) {
	if err.Error() == l.LastError {
		return
	}
	l.LastError = err.Error()
	attrs := []any{"source", l.Source.Label, "error", err}
	if !errors.Is(err, nacos.ErrUnreachable) {
		k.Listener.Reloaded(false)
		if l.Problem = nil; errors.As(err, new(tasklist.Problem)) {
			l.Problem = err
		}
		if l.Fault = l.LastError; l.Source.advice != "" {
			attrs = append(attrs, "advice", l.Source.advice)
		}
	}
	if l.origin <= absent {
		k.Logger.Error("there is no task list, so nothing runs yet from this source", attrs...)
	} else {
		k.Logger.Error("the last good task list stays in force", append(attrs, "checksum", l.latest.Checksum)...)
	}
}

// remindDaily returns when ctx ends.
func (k *keeper) remindDaily(ctx context.Context) {
	for idle.For(ctx, 24*time.Hour) {
		k.mu.Lock()
		k.link(ctx) // which forgets former services in time
		for _, l := range k.lists {
			k.logCalendars(l.List, k.Wall())
		}
		k.mu.Unlock()
	}
}

// publishStatus needs k.mu.
func (k *keeper) publishStatus() {
	var states []State
	for _, l := range k.lists {
		states = append(states, l.State)
	}
	k.Listener.Stand(states)
}

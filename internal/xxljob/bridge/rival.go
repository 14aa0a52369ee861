package bridge

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// sameTick is how many seconds apart an admin and a bridge may send the run of one instant.
	sameTick = 5
	// rivalKeptFor is how long a job that an admin has sent counts as a sign of it.
	rivalKeptFor = 10 * time.Minute
	// maxSeconds bounds each of the two sets of times.
	maxSeconds = 10_000
)

// rival notices an XXL-JOB admin that is at work beside the bridge. An executor talks to the first of its addresses
// that answers. If that is the admin, the executor's heartbeats stop although it is alive. If it is the bridge, the
// results of the admin's jobs come here.
type rival struct {
	mu sync.Mutex
	// deserters answer, and send no heartbeat.
	deserters map[registration]bool
	// ours and theirs have the seconds in which this bridge and an admin have sent jobs. The last jobs of an admin that
	// has been stopped report here too, so only two that are close together are a sign.
	ours, theirs map[int64]bool
	doubledAt    time.Time
}

func newRival() *rival { return &rival{ours: map[int64]bool{}, theirs: map[int64]bool{}} }

// sent notes a job that an admin, or else this bridge, has sent. Either may be the first to be heard of.
func (r *rival) sent(at time.Time, byAdmin bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own, other, second := r.ours, r.theirs, at.Unix()
	if byAdmin {
		own, other = other, own
	}
	if len(own) >= maxSeconds {
		middle := slices.Sorted(maps.Keys(own))[maxSeconds/2]
		maps.DeleteFunc(own, func(s int64, _ bool) bool { return s < middle })
	}
	own[second] = true
	for s := second - sameTick; s <= second+sameTick; s++ {
		if other[s] {
			r.doubledAt = time.Now()
		}
	}
}

func (r *rival) signs(app string) *wire.Rival {
	r.mu.Lock()
	defer r.mu.Unlock()
	signs := wire.Rival{Doubled: time.Since(r.doubledAt) < rivalKeptFor}
	for at := range r.deserters {
		if at.app == app {
			signs.Deserters = append(signs.Deserters, at.address)
		}
	}
	if slices.Sort(signs.Deserters); !signs.Doubled && signs.Deserters == nil {
		return nil
	}
	return &signs
}

// watchForRival holds no silence against an executor from a time in which the bridge could not have heard it.
func (b *Bridge) watchForRival(ctx context.Context) {
	for idle.For(ctx, min(b.cfg.pace.probe, b.cfg.pace.heartbeat)) {
		if b.watch.steadyFor() > b.cfg.pace.heartbeat {
			b.findDeserters(ctx)
		}
	}
}

// findDeserters asks an address whose registration has run out only for as long as it keeps answering. After that it
// may be anybody's, and the question carries the token.
func (b *Bridge) findDeserters(ctx context.Context) {
	reading, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	s, r := b.store, b.rival
	var silent []registration
	query := "SELECT app, address, seen_at >= " + s.Now() + " - ? FROM nacron_xxl_executor WHERE env = ? AND NOT withdrawn AND seen_at < " + s.Now() + " - ?"
	err := s.EachRow(reading, query, []any{registeredFor.Milliseconds(), s.env, b.cfg.pace.heartbeat.Milliseconds()}, func(scan func(...any) error) error {
		var at registration
		var registered bool
		err := scan(&at.app, &at.address, &registered)
		if (registered || r.deserters[at]) && b.cfg.Fixed[at.app] == nil { // only this goroutine writes the map
			silent = append(silent, at)
		}
		return err
	})
	if err != nil {
		return // the ledger logs an outage
	}
	alive := make([]bool, len(silent))
	var probes sync.WaitGroup
	for i, at := range silent {
		probes.Go(func() { alive[i] = b.client.beat(ctx, at.address) == nil })
	}
	probes.Wait()
	deserters := map[registration]bool{}
	for i, at := range silent {
		if !alive[i] {
			continue
		}
		if deserters[at] = true; !r.deserters[at] {
			b.log.Warn("an XXL-JOB executor answers and sends no heartbeat, as when an admin is running", "app", at.app, "executor", at.address)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deserters = deserters
}

func (a app) Rival() *wire.Rival { return a.b.rival.signs(a.name) }

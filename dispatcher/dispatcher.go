// Package dispatcher fires the runs of a task list at executors. Embed one in any service; several share the tasks
// and stand by for each other. It keeps no state that matters: the executors' ledger decides.
//
// It is the wiring around the planner: one loop that gives it the lists, the instances, the peers and the replies, and
// sends what it plans. It links nothing of package executor or of the ledger.
package dispatcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	random "math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/metrics"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/ops/operator"
	"github.com/nacron/nacron/internal/ops/signout"
	"github.com/nacron/nacron/internal/tasklist/source"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/internal/wire/tracing"
)

const (
	// longestSleep bounds how long a step of the wall clock goes unnoticed.
	longestSleep = time.Second
	// stopPatience is how long a stopping dispatcher waits for answers. An executor that has only the trigger route
	// may take a dropped connection for a cancellation.
	stopPatience = 3 * time.Second
)

// Dispatcher reads task lists and sends their runs. Its methods are safe for concurrent use.
type Dispatcher struct {
	cfg      Config
	log      *slog.Logger
	self     planner.Peer
	born     time.Time
	sources  []source.Source
	fixed    map[string][]planner.Instance
	client   *remote.Client
	meter    *metrics.Meter
	monitor  *monitor.Monitor
	operator *operator.Operator
	status   atomic.Pointer[Status]
	ran      atomic.Bool
	// listed is closed once the first lists are among the events, and stopped once no event will be run.
	listed, stopped chan struct{}
	markListed      func()
	// hasTokens is closed once it has a console with tokens, whose sessions signedOut ends.
	hasTokens  chan struct{}
	markTokens func()
	signedOut  *signout.Record
	// beats takes the planner's, for this dispatcher's Nacos entry.
	beats chan int64

	// events are run by the loop, which alone touches the fields below.
	events   chan func()
	planner  *planner.Planner
	watching map[string]context.CancelFunc
	notices  noticeLog

	// watchers end with Run's context, and requests a little later.
	watchers, requests sync.WaitGroup
}

// New checks cfg, and that Config.TaskFile, if it is set, can be parsed.
func New(cfg Config) (*Dispatcher, error) {
	if err := cfg.complete(); err != nil {
		return nil, fmt.Errorf("dispatcher: %w", err)
	}
	fixed, err := cfg.fixedInstances()
	if err == nil && cfg.TaskFile != "" {
		err = source.CheckFile(cfg.TaskFile)
	}
	if err == nil && cfg.CacheDir != "" {
		err = os.MkdirAll(cfg.CacheDir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("dispatcher: %w", err)
	}
	d := &Dispatcher{cfg: cfg, log: cfg.Logger, born: time.Now(), fixed: fixed,
		listed: make(chan struct{}), stopped: make(chan struct{}), events: make(chan func(), 256), beats: make(chan int64, 1),
		watching: map[string]context.CancelFunc{}}
	d.client = remote.New(remote.Config{Secret: cfg.Secret, Dispatching: true, Now: d.wall})
	d.sources = source.Config{Env: cfg.Env, Group: cfg.Group, App: cfg.App, TaskFile: cfg.TaskFile, CacheDir: cfg.CacheDir,
		DataIDs: cfg.DataIDs, Nacos: cfg.Nacos}.Sources()
	d.markListed = sync.OnceFunc(func() { close(d.listed) })
	d.hasTokens, d.signedOut = make(chan struct{}), signout.Open(source.CachePath(cfg.CacheDir, cfg.Env, "signed-out"), d.log)
	d.markTokens = sync.OnceFunc(func() { close(d.hasTokens) })
	var lists []string
	for _, s := range d.sources {
		lists = append(lists, s.Name)
	}
	host, _ := os.Hostname() // an empty name will do
	d.self = planner.Peer{ID: fmt.Sprintf("%.100s-%.8s", host, rand.Text()), Zone: planner.ZoneKey(cfg.Zone),
		StartedAt: d.born.UnixMilli(), Lists: listKeys(lists)}
	if own := wire.OpenLocal(cfg.Local); own != nil {
		d.self.Serves, d.self.Tags, d.self.ServesOnly = own.Service, own.Tags, cfg.Secret == "" && !cfg.AllowUnsigned
	}
	if err := checkMetadata(monitor.Peer{Peer: d.self, Checksum: strings.Repeat("0", 32)}); err != nil && cfg.Nacos != nil {
		return nil, fmt.Errorf("dispatcher: %w", err)
	}
	d.monitor, d.operator = d.newService()
	d.planner = planner.New(planner.Config{Self: d.self, Env: cfg.Env, Lists: lists, Fixed: slices.Sorted(maps.Keys(fixed)), Zone: cfg.Zone,
		Seed: random.Uint64(), Ended: d.monitor.Watcher.RunEnded, Zoned: d.monitor.Lists.SetZone, Ledger: d.monitor.Services.SetLedger,
		Spanned: d.operator.Notes.AddSpan, MisfireAfter: timing.Of(&d.cfg).MisfireAfter})
	d.status.Store(&Status{})
	// This is the last step that can fail, so that a failed New leaves nothing in the registry.
	if d.meter, err = metrics.New(cfg.Metrics, cfg.Env, cfg.Zone); err != nil {
		return nil, fmt.Errorf("dispatcher: Config.Metrics: %w", err)
	}
	return d, nil
}

// Run dispatches until ctx ends, and then returns nil. It logs, and outlasts, whatever may mend: a list that is
// missing or broken, a service with no instance, an outage. It can be called once.
func (d *Dispatcher) Run(ctx context.Context) error {
	if d.ran.Swap(true) {
		return errors.New("dispatcher: Run was called twice")
	}
	defer d.meter.Close()
	outer := ctx
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	requestCtx, dropRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer dropRequests()

	d.watchers.Go(func() { stop(d.followLists(ctx)) })
	d.watchers.Go(func() { d.operate(ctx) })
	d.watchers.Go(func() { d.operator.Notes.Deliver(ctx) })
	d.watchers.Go(func() { d.shareSignOuts(ctx) })
	d.loop(ctx, requestCtx)
	d.setTime()
	d.planner.Stop()
	close(d.stopped)

	defer time.AfterFunc(stopPatience, dropRequests).Stop()
	d.watchers.Wait()
	d.operator.Notes.Stop(ctx)
	d.requests.Wait()
	d.client.Close()
	if outer.Err() != nil {
		return nil
	}
	err := fmt.Errorf("dispatcher: %w", context.Cause(ctx))
	d.log.Error("the dispatcher stops", "error", err) // "go disp.Run(ctx)" would drop it
	return err
}

func (d *Dispatcher) loop(ctx, requestCtx context.Context) {
	sender := sender{d, ctx, requestCtx, d.cfg.TracerProvider.Tracer(tracing.Scope)}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case event := <-d.events:
			d.setTime()
			event()
			for range len(d.events) { // answers that arrive together share a plan, and so a sync
				d.setTime()
				(<-d.events)()
			}
			d.watchServices(ctx)
		}
		d.setTime()
		beat := d.planner.Beat()
		requests, notices, next := d.planner.Plan()
		if d.planner.Beat() != beat {
			select {
			case d.beats <- d.planner.Beat():
			default: // Nacos has yet to take the last
			}
		}
		d.watchServices(ctx) // the plan may have done with one
		for _, group := range bundles(requests, d.client.TakesBundles) {
			d.requests.Go(func() { sender.send(group) })
		}
		for _, notice := range notices {
			d.notices.log(ctx, d.log, d.now(), notice)
		}
		timer.Reset(min(next-d.now(), longestSleep))
	}
}

// now is the planner's monotonic clock.
func (d *Dispatcher) now() time.Duration { return time.Since(d.born) }

func (d *Dispatcher) wall() time.Time { return timing.Of(&d.cfg).Wall(time.Now()) }

func (d *Dispatcher) setTime() {
	now := time.Now()
	d.planner.SetTime(now.Sub(d.born), timing.Of(&d.cfg).Wall(now))
}

// post has the loop run event, unless ctx ends first.
func (d *Dispatcher) post(ctx context.Context, event func()) {
	select {
	case d.events <- event:
	case <-ctx.Done():
	}
}

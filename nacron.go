// Package nacron gives a service scheduled jobs with no scheduler to deploy. Its replicas find each other in Nacos,
// share the service's tasks, and call their own handlers: there is no port and no secret. Each run's writes commit
// once, together with its outcome, in the service's own database.
//
// It joins packages executor and dispatcher, which can also be used apart.
package nacron

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
)

type (
	// Run tells a handler which run it is making an attempt at.
	Run = executor.Run
	// Timer is one run of a task, for one key, at one instant.
	Timer = executor.Timer
	// Request asks for one run of a task, outside its schedule.
	Request = dispatcher.Request
	// Status is a scheduler's hold on its task lists.
	Status = dispatcher.Status
	// TaskStatus has a task's next instant, and why its runs wait if they do.
	TaskStatus = dispatcher.TaskStatus
	// ConsoleConfig says where the console is mounted, and who may use it.
	ConsoleConfig = dispatcher.ConsoleConfig
)

// ErrUnknownTask is wrapped by the error for a task that is in none of the lists.
var ErrUnknownTask = dispatcher.ErrUnknownTask

// Config sets a scheduler up. App, Env, DB and Nacos are required, unless a field below takes their place.
type Config struct {
	// App is the service's name, the same in all its replicas. Its tasks are the JSON configs
	// scheduler.<App>.<taskName> in SCHEDULER_GROUP, and those of a task list that give it as executorService.
	App string
	// Env is the environment, such as "prod". It names the optional task list schedule-tasks-<env>.yaml.
	Env string

	// DB is the business database. The ledger's tables live in it.
	DB *gorm.DB
	// Ledger takes the place of DB in a service that has no SQL database. Package redisledger provides one.
	Ledger executor.Ledger
	// BroadcastOnly does without a ledger, and runs only tasks in broadcast mode.
	BroadcastOnly bool

	// Nacos holds the tasks and the replicas.
	Nacos *nacos.Client
	// DataIDs are up to 64 further task lists.
	DataIDs []string
	// TaskFile is a task list on disk, in place of the environment's own. With it, Nacos is optional.
	TaskFile string
	// CacheDir, if set, keeps the last good lists, so that a replica can start while Nacos is down. That also takes
	// nacos.Config.AllowOffline.
	CacheDir string

	// Tags are what a task's tags and prefer are matched against.
	Tags map[string]string
	// Secret, if set, has the scheduler also send the lists' tasks for other services to their executors, over HTTP.
	Secret string
	// Port, with Secret and Nacos, lets other services reach this one's ledger, as a workflow across services needs. It is
	// that of the host's HTTP server, which must pass /internal/task/ to the scheduler. The replica registers there under
	// App, at IP, which defaults to this host's address on the route to Nacos.
	Port int
	IP   string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Metrics, if set, gets the scheduler's Prometheus series.
	Metrics prometheus.Registerer
	// TracerProvider defaults to OpenTelemetry's global one.
	TracerProvider trace.TracerProvider

	testTiming //nolint:unused // timing.Of reaches it
}

type testTiming = timing.Hidden //nolint:unused // see the field

// Scheduler is one replica's executor and dispatcher. Its methods are safe for concurrent use.
type Scheduler struct {
	executor   *executor.Executor
	dispatcher *dispatcher.Dispatcher
	ran        atomic.Bool
}

// New checks cfg, and creates the ledger's tables if they are missing. Nothing runs until [Scheduler.Run] is called.
func New(cfg Config) (*Scheduler, error) {
	if cfg.App == "" {
		return nil, errors.New(`nacron: Config.App is required: it is the service's name, such as "orders"`)
	}
	own := executor.Config{Env: cfg.Env, Service: cfg.App, LocalOnly: true,
		DB: cfg.DB, Ledger: cfg.Ledger, BroadcastOnly: cfg.BroadcastOnly, Tags: cfg.Tags, Logger: cfg.Logger,
		TracerProvider: cfg.TracerProvider}
	if cfg.Port != 0 {
		if cfg.Secret == "" || cfg.Nacos == nil {
			return nil, errors.New("nacron: Config.Port needs Config.Secret and Config.Nacos")
		}
		own.LocalOnly, own.Secret, own.Nacos, own.IP, own.Port = false, cfg.Secret, cfg.Nacos, cfg.IP, cfg.Port
	}
	exec, err := executor.New(own)
	if err != nil {
		return nil, fmt.Errorf("nacron: %w", err)
	}
	settings := dispatcher.Config{Env: cfg.Env, Local: exec.Local(), Secret: cfg.Secret,
		Nacos: cfg.Nacos, DataIDs: cfg.DataIDs, TaskFile: cfg.TaskFile, CacheDir: cfg.CacheDir, Logger: cfg.Logger,
		Metrics: cfg.Metrics, TracerProvider: cfg.TracerProvider}
	*timing.Of(&settings) = *timing.Of(&cfg)
	if cfg.Nacos != nil {
		settings.App = cfg.App
	}
	disp, err := dispatcher.New(settings)
	if err != nil {
		return nil, fmt.Errorf("nacron: %w", err)
	}
	return &Scheduler{executor: exec, dispatcher: disp}, nil
}

// Handle makes fn the handler of the tasks that name method. What fn writes through tx commits once, if it returns
// nil in time. See [executor.Executor.Handle], and [executor.WithParams] for params as a struct.
func (s *Scheduler) Handle(method string, fn func(ctx context.Context, run Run, tx *gorm.DB) error) {
	s.executor.Handle(method, fn)
}

// HandleWithoutTx is for work that is too long for one transaction, or needs none.
// See [executor.Executor.HandleWithoutTx].
func (s *Scheduler) HandleWithoutTx(method string, fn func(ctx context.Context, run Run) error) {
	s.executor.HandleWithoutTx(method, fn)
}

// HandleMany is for a handler that takes a group of timers in one transaction. See [executor.Executor.HandleMany].
func (s *Scheduler) HandleMany(method string, fn func(ctx context.Context, runs []Run, tx *gorm.DB) error) {
	s.executor.HandleMany(method, fn)
}

// Schedule sets or moves a timer as part of tx, a transaction on Config.DB. See [executor.Executor.Schedule].
func (s *Scheduler) Schedule(tx *gorm.DB, t Timer) error { return s.executor.Schedule(tx, t) }

// Unschedule cancels a timer as part of tx. If it returns true and tx commits, the handler's work never commits.
// See [executor.Executor.Unschedule].
func (s *Scheduler) Unschedule(tx *gorm.DB, taskID, key string) (found bool, err error) {
	return s.executor.Unschedule(tx, taskID, key)
}

// Trigger asks for a run, and returns its batch ID once the ledger has stored the request. After an error it may have
// been stored all the same, so repeat the call with the same key. See [dispatcher.Dispatcher.Trigger].
func (s *Scheduler) Trigger(ctx context.Context, r Request) (batchID string, err error) {
	return s.dispatcher.Trigger(ctx, r)
}

// Task returns the status of a task, or an error that wraps [ErrUnknownTask].
func (s *Scheduler) Task(ctx context.Context, id string) (TaskStatus, error) {
	return s.dispatcher.Task(ctx, id)
}

// Status returns the scheduler's hold on its task lists at this moment.
func (s *Scheduler) Status() Status { return s.dispatcher.Status() }

// Console returns the web console and its JSON API. See [dispatcher.Dispatcher.Console].
func (s *Scheduler) Console(cfg ConsoleConfig) (http.Handler, error) {
	return s.dispatcher.Console(cfg)
}

// ServeHTTP serves the executor's routes under /internal/task/, to callers that have Config.Secret. Without Config.Port it
// refuses every request.
func (s *Scheduler) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.executor.ServeHTTP(w, r) }

// Run takes this replica's share of the runs until ctx ends, and then returns nil; or until either half cannot go on,
// and then returns why. Either way it first leaves Nacos, so that the other replicas take over, and then waits up to
// 30 s for the handlers under way. Keep the database and Nacos open until it has returned. It can be called once.
func (s *Scheduler) Run(ctx context.Context) error {
	if s.ran.Swap(true) {
		return errors.New("nacron: Run was called twice")
	}
	working, drain := context.WithCancel(context.WithoutCancel(ctx))
	halves, ctx := errgroup.WithContext(ctx)
	halves.Go(func() error { return s.executor.Run(working) })
	halves.Go(func() error {
		defer drain()
		for info := (wire.Info{}); ctx.Err() == nil && !info.Ready; {
			info, _ = wire.OpenLocal(s.executor.Local()).Info(ctx) // it waits for the start, and cannot fail
		}
		return s.dispatcher.Run(ctx)
	})
	return halves.Wait()
}

package dispatcher

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/internal/base/names"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/nacos"
)

const maxDataIDs = 64

// What Nacos takes as a data ID. An app's name is shorter, to leave room in a task ID.
var (
	dataIDForm = names.New(`^[\w.:-]+$`, 255)
	appForm    = names.New(`^[\w.:-]+$`, 100)
)

// Config sets a dispatcher up. Env is required, one of Secret and Local, and one of Nacos and TaskFile.
type Config struct {
	// Env is the environment, such as "prod". It names the task list: schedule-tasks-<env>.yaml.
	Env string

	// Secret signs the requests to executors.
	Secret string
	// AllowUnsigned, in place of a secret, sends them unsigned.
	AllowUnsigned bool
	// Local is the executor in this process, from its Local method. The dispatcher calls it directly, and shares that
	// service's tasks with the other replicas. With no secret it leaves the tasks of other services alone.
	Local *wire.Local

	// Nacos holds the task list, the executors and the other dispatchers. The dispatcher keeps each list's last good
	// version there too, in a config of Group whose data ID starts with "nacron-last-good.".
	Nacos *nacos.Client
	// DataIDs are up to 64 further task lists. A task ID may be in only one list.
	DataIDs []string
	// App adds the tasks that are one JSON config each: scheduler.<App>.<taskName> in SCHEDULER_GROUP. The
	// environment's own list is then optional.
	App string
	// Group is the task lists' Nacos group, DEFAULT_GROUP by default.
	Group string
	// CacheDir, if set, keeps the last good lists and the services' instances, so that the dispatcher can start
	// while Nacos is down. That also takes nacos.Config.AllowOffline. Give each namespace a folder of its own.
	CacheDir string

	// TaskFile is a task list on disk, which is read in place of the environment's own and reloaded when it changes.
	TaskFile string
	// Executors gives services fixed base URLs, such as "http://127.0.0.1:8080", in place of their Nacos instances.
	Executors map[string][]string

	// Zone is for tasks that name no timezone; the machine's by default.
	Zone *time.Location
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Metrics, if set, has the dispatcher's series from [New] until [Dispatcher.Run] returns. Dispatchers of different
	// environments can share one. A second of the same environment is an error.
	Metrics prometheus.Registerer
	// TracerProvider makes a span for each trigger. It defaults to OpenTelemetry's global one.
	TracerProvider trace.TracerProvider

	testTiming //nolint:unused // timing.Of reaches it
}

type testTiming = timing.Hidden //nolint:unused // see the field

// complete checks the config and fills in its defaults.
func (c *Config) complete() error {
	if err := wire.CheckEnv(c.Env); err != nil {
		return fmt.Errorf("Config.Env: %w", err)
	}
	own := wire.OpenLocal(c.Local)
	switch {
	case c.Secret == "" && !c.AllowUnsigned && (own == nil || len(c.Executors) > 0):
		return errors.New("Config.Secret is empty: set it to the executors' secret, or set AllowUnsigned")
	case c.Secret != "" && c.AllowUnsigned:
		return errors.New("Config.AllowUnsigned and a secret are both set: choose one")
	case c.Nacos == nil && c.TaskFile == "":
		return errors.New("there is no task list: set Config.Nacos or Config.TaskFile")
	case c.Nacos == nil && (c.App != "" || len(c.DataIDs) > 0):
		return errors.New("Config.App and Config.DataIDs need Config.Nacos")
	case c.App != "" && !appForm.MatchString(c.App):
		return fmt.Errorf(`the app's name %.120q must be 1 to 100 ASCII letters, digits or "_-.:"`, c.App)
	case len(c.DataIDs) > maxDataIDs:
		return fmt.Errorf("there are %d further data IDs, and the limit is %d", len(c.DataIDs), maxDataIDs)
	case own != nil && own.Service == "":
		return errors.New("Config.Local has no service: set Service in the executor's config")
	case own != nil && own.Env != c.Env:
		return fmt.Errorf("Config.Local serves the environment %q, not %q", own.Env, c.Env)
	case own != nil && c.Executors[own.Service] != nil:
		return fmt.Errorf("Config.Local and Config.Executors both give the service %q: choose one", own.Service)
	}
	for _, dataID := range c.DataIDs {
		if !dataIDForm.MatchString(dataID) {
			return fmt.Errorf(`the data ID %.280q must be 1 to 255 ASCII letters, digits or "_-.:"`, dataID)
		}
	}
	c.Group = cmp.Or(c.Group, "DEFAULT_GROUP")
	c.Zone = cmp.Or(c.Zone, time.Local)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	return nil
}

func (c *Config) fixedInstances() (map[string][]planner.Instance, error) {
	urls, err := remote.FixedURLs(c.Executors)
	if err != nil {
		return nil, err
	}
	fixed := map[string][]planner.Instance{}
	for service := range c.Executors {
		if len(urls[service]) == 0 {
			return nil, fmt.Errorf("the executor service %q is given no URL", service)
		}
		for _, base := range urls[service] {
			fixed[service] = append(fixed[service], planner.Instance{Target: routing.Target{URL: base, Weight: 1}})
		}
	}
	return fixed, nil
}

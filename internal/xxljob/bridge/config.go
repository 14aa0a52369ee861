package bridge

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/pkg/nacos"
)

// Config sets a bridge up. The command line has checked its tokens, group and environment.
type Config struct {
	Env string
	DB  *gorm.DB
	// Secret is the dispatchers', and Token the XXL-JOB executors'. An empty one is not asked for.
	Secret, Token string

	// Nacos, if set, is where each app is registered, as Group@@app at IP and Port.
	Nacos *nacos.Client
	Group string
	IP    string
	Port  int

	// Fixed has the addresses of the apps whose executors are not taken from their registrations.
	Fixed map[string][]string
	// GlueDir, if set, has the only source that the bridge sends.
	GlueDir   string
	Retention time.Duration
	Logger    *slog.Logger

	// These are set by tests alone. maxHeld is how many of a task's killed handlers may be at work before its runs wait.
	pace    pace
	maxHeld int
}

// pace has the bridge's periods and its patience.
type pace struct {
	// watch is between reads of the hand-overs, probe between probes of the executors, and look between visits to a job.
	watch, probe, look time.Duration
	// call bounds a request to an executor, and send the time from before a hand-over's record until it leaves.
	call, send time.Duration
	// compile is in place of call for Java source, which an executor compiles before it answers.
	compile time.Duration
	// patience is how long a job may seem to be in a state before its fate is unknown.
	patience map[jobState]time.Duration
	// unseen is how long a killed handler holds its task after a time in which its executor could have restarted unseen.
	unseen time.Duration
	// linger is how long a shutdown waits for callbacks.
	linger time.Duration
	// heartbeat is how long an executor that reports here can go without one.
	heartbeat time.Duration
}

var defaultPace = pace{
	watch: 250 * time.Millisecond, probe: 2 * time.Second, look: time.Second,
	call: 3 * time.Second, send: 6 * time.Second, compile: 30 * time.Second,
	patience: map[jobState]time.Duration{
		jobGone:   10 * time.Second,
		jobIdle:   45 * time.Second, // an executor repeats a callback every 30 s
		jobSilent: 90 * time.Second,
	},
	unseen: time.Hour, linger: 3 * time.Second, heartbeat: 45 * time.Second,
}

func (c *Config) complete() error {
	fixed := map[string][]string{}
	for app, addresses := range c.Fixed {
		if err := checkApp(app); err != nil {
			return err
		}
		for _, given := range addresses {
			address, err := parseAddress(given)
			if err != nil {
				return fmt.Errorf("an executor of %q: %w", app, err)
			}
			if !slices.Contains(fixed[app], address) {
				fixed[app] = append(fixed[app], address)
			}
		}
	}
	if len(fixed) > maxApps {
		return fmt.Errorf("there are more than %d apps", maxApps)
	}
	if err := checkGlueDir(c.GlueDir); err != nil {
		return err
	}
	if c.pace.watch == 0 {
		c.pace = defaultPace
	}
	c.maxHeld = cmp.Or(c.maxHeld, maxJobs/2)
	c.Fixed, c.Retention, c.Logger = fixed, cmp.Or(c.Retention, 7*24*time.Hour), cmp.Or(c.Logger, slog.Default())
	return nil
}

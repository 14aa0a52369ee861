package dispatcher

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/planner"
	"github.com/nacron/nacron/internal/routing"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
)

// Config sets a dispatcher up. Env and Secret are required, and one of Nacos and TaskFile.
type Config struct {
	// Env is the environment, such as "prod". It names the task list: schedule-tasks-<env>.yaml.
	Env string

	// Secret signs the requests to executors.
	Secret string
	// AllowUnsigned, in place of a secret, sends them unsigned.
	AllowUnsigned bool

	// Nacos holds the task list, the executors and the other dispatchers.
	Nacos *nacos.Client
	// Group is the task list's Nacos group, DEFAULT_GROUP by default.
	Group string
	// CacheDir, if set, keeps the last good list and the services' instances, so that the dispatcher can start
	// while Nacos is down. That also takes nacos.Config.AllowOffline. Give each namespace a folder of its own.
	CacheDir string

	// TaskFile is a task list on disk, which is read in place of the one in Nacos and reloaded when it changes.
	TaskFile string
	// Executors gives services fixed base URLs, such as "http://127.0.0.1:8080", in place of their Nacos instances.
	Executors map[string][]string

	// Zone is for tasks that name no timezone; the machine's by default.
	Zone *time.Location
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// complete checks the config and fills in its defaults.
func (c *Config) complete() error {
	if err := protocol.CheckEnv(c.Env); err != nil {
		return fmt.Errorf("Config.Env: %w", err)
	}
	switch {
	case c.Secret == "" && !c.AllowUnsigned:
		return errors.New("Config.Secret is empty: set it to the executors' secret, or set AllowUnsigned")
	case c.Secret != "" && c.AllowUnsigned:
		return errors.New("Config.AllowUnsigned and a secret are both set: choose one")
	case c.Nacos == nil && c.TaskFile == "":
		return errors.New("there is no task list: set Config.Nacos or Config.TaskFile")
	}
	c.Group = cmp.Or(c.Group, "DEFAULT_GROUP")
	c.Zone = cmp.Or(c.Zone, time.Local)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return nil
}

// source is the list's name in messages.
func (c *Config) source() string { return cmp.Or(c.TaskFile, "schedule-tasks-"+c.Env+".yaml") }

// listName is the same for the dispatchers that hold the same list.
func (c *Config) listName() string {
	if c.TaskFile != "" {
		return "file/" + filepath.Base(c.TaskFile)
	}
	return c.Group + "/" + c.source()
}

func (c *Config) fixedInstances() (map[string][]planner.Instance, error) {
	fixed := map[string][]planner.Instance{}
	for service, bases := range c.Executors {
		if len(bases) == 0 {
			return nil, fmt.Errorf("the executor service %q is given no URL", service)
		}
		seen := map[string]bool{}
		for i, base := range bases {
			// The URL is not quoted, since it may hold a password.
			u, err := url.Parse(strings.TrimSpace(base))
			if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
				return nil, fmt.Errorf("URL %d of the executor service %q must be like http://host:port[/prefix], with no login or query", i+1, service)
			}
			base = strings.TrimSuffix(strings.TrimRight(u.String(), "/"), protocol.TriggerPath)
			if !seen[base] {
				seen[base] = true
				fixed[service] = append(fixed[service], planner.Instance{Target: routing.Target{URL: base, Weight: 1}})
			}
		}
	}
	return fixed, nil
}

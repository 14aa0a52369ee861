// Package doctor walks the path from the task lists to the ledgers as a dispatcher would, and says what is wrong
// and how to mend it. It changes nothing and runs no task.
//
// It may import the dispatcher, pkg/ and the floors below it, but not the executor or the ledger: it sees those through their routes.
package doctor

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/nacos"
)

// Config says what to examine.
type Config struct {
	// Dispatcher is the config of a dispatcher of the environment. Its Nacos is set by [Examine], unless Nacos.Addr is empty.
	Dispatcher dispatcher.Config
	Nacos      nacos.Config
	// Timeout bounds each step: connecting, the lists, their last good versions, the instances, their handlers, their ledgers and their runs.
	Timeout time.Duration
	// Now and Getenv stand for this machine.
	Now    func() time.Time
	Getenv func(string) string
}

// Examine returns its findings in the order of the path. What lies behind a failure that it cannot pass is left out.
// The error is for a config that cannot be used.
func Examine(ctx context.Context, c Config) (Report, error) {
	fixed, err := remote.FixedURLs(c.Dispatcher.Executors)
	if err != nil {
		return Report{}, err
	}
	c.Dispatcher.Group = cmp.Or(c.Dispatcher.Group, "DEFAULT_GROUP")
	c.Dispatcher.Zone = cmp.Or(c.Dispatcher.Zone, time.Local)
	e := &exam{Config: c, fixed: fixed}
	if c.Nacos.Addr != "" {
		if e.Dispatcher.Nacos = e.connect(ctx); e.Dispatcher.Nacos == nil {
			return e.report, nil
		}
		defer e.Dispatcher.Nacos.Close()
	}

	d := e.Dispatcher
	e.sources = source.Config{Env: d.Env, Group: d.Group, App: d.App, TaskFile: d.TaskFile, DataIDs: d.DataIDs}.Sources()
	var readings []reading
	var peersErr error
	e.step(ctx,
		func(ctx context.Context) { readings = e.readLists(ctx) },
		func(ctx context.Context) { e.peers, peersErr = e.findPeers(ctx) })
	lists := e.checkLists(readings)
	e.checkLastGood(ctx, lists)
	e.checkAlerts(lists)
	e.checkDispatchers(lists, peersErr)

	services := e.servicesOf(lists)
	e.findInstances(ctx, services)
	prober{c}.probe(ctx, services)
	for _, s := range services {
		e.checkService(s)
	}
	e.checkRuns(ctx, lists, services)
	e.checkClocks(services)
	return e.report, nil
}

// exam is one walk of the path.
type exam struct {
	Config
	fixed   map[string][]string
	peers   []peer
	report  Report
	sources []source.Source
}

// step does the jobs side by side, within the timeout.
func (e *exam) step(ctx context.Context, jobs ...func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	var all sync.WaitGroup
	for _, job := range jobs {
		all.Go(func() { job(ctx) })
	}
	all.Wait()
}

func enabledTasks(lists []tasklist.List) (tasks []*task.Def) {
	for _, list := range lists {
		for i := range list.Tasks {
			if list.Tasks[i].Enabled {
				tasks = append(tasks, &list.Tasks[i])
			}
		}
	}
	return tasks
}

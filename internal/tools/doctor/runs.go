package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
)

// checkRuns reports the tasks for which the console would show a concern, of the services whose ledgers are sound. They
// are warnings, since the path to them works.
func (e *exam) checkRuns(ctx context.Context, lists []tasklist.List, services []*service) {
	byURL := map[string]*instance{}
	m := monitor.New(monitor.Config{Env: e.Dispatcher.Env, Self: planner.Peer{ID: "doctor"}, Zone: e.Dispatcher.Zone,
		Executor: func(url string) wire.Executor { return prober{e.Config}.executor(byURL[url]) }})
	var sound []*service
	for _, s := range services {
		var instances []planner.Instance
		for _, in := range s.instances {
			if in.full() && in.check != nil && in.check.State == wire.LedgerSound {
				x := planner.Instance{Level: planner.Full, Tags: in.tags}
				x.URL, byURL[in.url] = in.url, in
				instances = append(instances, x)
			}
		}
		if m.Services.SetInstances(s.name, instances); instances != nil {
			sound = append(sound, s)
		}
	}
	if sound == nil {
		return
	}
	var watched []monitor.List
	for _, list := range lists {
		watched = append(watched, monitor.List{List: list, Name: list.Source})
	}
	m.SetLists(watched, "")
	var round *monitor.Round
	e.step(ctx, func(ctx context.Context) { round = m.Watcher.Survey(ctx) })

	concerns := map[string][]string{}
	for _, c := range round.Concerns {
		if c.Timers {
			c.TaskID = "timers of " + c.TaskID
		}
		if !c.Over && slices.Contains([]api.Kind{api.Stuck, api.Overdue, api.Failed, api.Held, api.Late, api.Slow}, c.Kind) {
			concerns[c.Service] = append(concerns[c.Service], fmt.Sprintf("%s (%s): %s", c.TaskID, c.Kind, wire.Abridge(c.Detail, 200)))
		}
	}
	for _, s := range sound {
		switch lines := concerns[s.name]; {
		case round.Unsure(api.Concern{Kind: api.Failed, Service: s.name}) && lines == nil:
			e.report.add(Warning, "runs", s.name, "its ledger did not tell how they have gone", "Try again with a longer --timeout.")
		case lines == nil:
			e.report.ok("runs", s.name, "no task is failing, slow, stuck or overdue")
		default:
			e.report.add(Warning, "runs", s.name, phrase.Counted(len(lines), "concern")+" about its tasks", `See the console, or "nacron tasks TASK".`, lines...)
		}
	}
}

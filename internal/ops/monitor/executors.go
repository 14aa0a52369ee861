package monitor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

const probePatience = 2 * time.Second

// executors asks each of a service's instances how it is.
func (ss *Services) executors(ctx context.Context, service string) []api.Executor {
	var instances []planner.Instance
	if !ss.peers.beyondReach(service) {
		instances = ss.service(service).listed()
	}
	executors := make([]api.Executor, len(instances))
	Each(instances, func(i int, instance planner.Instance) { executors[i] = ss.probe(ctx, instance) })
	if len(instances) > 0 {
		ss.service(service).leaveOut(executors)
		ss.service(service).noteTimers(instances, executors)
	}
	peers, _ := ss.peers.everyone()
	for _, p := range peers {
		if p.Serves == service && p.ID != ss.peers.self.ID {
			x := api.Executor{Address: p.ID, State: api.Replica, Weight: 1, Tags: p.Tags, StartedAt: p.StartedAt}
			if p.State == api.Silent {
				x.State, x.Error = api.Down, "no answer within "+silentAfter.String()
			}
			executors = append(executors, x)
		}
	}
	return executors
}

func (ss *Services) probe(ctx context.Context, instance planner.Instance) api.Executor {
	ctx, cancel := context.WithTimeoutCause(ctx, probePatience, errors.New("no answer within "+probePatience.String()))
	defer cancel()
	x := api.Executor{Address: instance.URL, Weight: instance.Weight, Tags: maps.Clone(instance.Tags)}
	if instance.URL == planner.LocalURL {
		x.Address, x.StartedAt = ss.peers.self.ID, ss.peers.self.StartedAt
	}
	maps.DeleteFunc(x.Tags, func(key, _ string) bool { return strings.HasPrefix(key, "nacron.") })
	switch info, err := ss.executor(instance.URL).Info(ctx); {
	case instance.Level != planner.Full && errors.Is(err, wire.ErrNoRoute):
		x.State = api.Minimal
	case err != nil:
		x.State, x.Error = api.Down, wire.FailedAt(instance.URL, err).Error()
	default:
		x.Timers, x.Fired, x.Workflows, x.Rival = info.Timers, info.Fired, info.Workflows, info.Rival
		switch x.Handlers, x.Behind, x.Broadcasts = info.Handlers, info.Behind, info.Broadcasts; {
		case !info.Ready:
			x.State = api.NotReady
		case info.LedgerError != "":
			x.State, x.Error = api.Faulty, info.LedgerError
		default:
			x.State = api.Ready
		}
		if instance.Level == planner.Unknown {
			x.Tags = info.Tags
		}
	}
	return x
}

// leaveOut marks the executors that the planner gives no run: for being minimal, or for having another database.
func (s *service) leaveOut(executors []api.Executor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hadLedger = s.hadLedger || len(answering(executors)) > 0
	for i := range executors {
		switch x := &executors[i]; {
		case s.hadLedger && x.State == api.Minimal:
			x.State = api.LeftOut
		case x.State == api.Ready && slices.Contains(s.ledger.Strays, x.Address):
			x.State = api.Astray
		}
	}
}

// noteTimers is given how each of the instances has answered.
func (s *service) noteTimers(instances []planner.Instance, executors []api.Executor) {
	timers := map[string]bool{}
	for i, x := range executors {
		if x.State != api.Down {
			timers[instances[i].URL] = x.Timers
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timers = timers
}

// answering returns the executors that have told their handlers.
func answering(executors []api.Executor) []api.Executor {
	return slices.DeleteFunc(slices.Clone(executors), func(x api.Executor) bool {
		return x.State != api.Ready && x.State != api.NotReady && x.State != api.Faulty
	})
}

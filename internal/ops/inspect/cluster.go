package inspect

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

// Cluster implements [api.Service].
func (in *Inspector) Cluster(ctx context.Context) (api.Cluster, error) {
	c := in.tasks()
	cluster := api.Cluster{Env: in.cfg.Env, Now: now(), Services: make([]api.ExecutorService, len(c.services)),
		Lists: []api.List{}, Missing: in.nacosGaps(c)}
	peers, _ := in.everyone()
	each(c.services, func(i int, name string) {
		s := api.ExecutorService{Name: name, Tasks: len(c.byService[name]), Executors: in.executors(ctx, name)}
		missing := map[string]bool{}
		if !slices.ContainsFunc(s.Executors, func(x api.Executor) bool { return x.State == api.Minimal }) {
			for _, e := range c.byService[name] {
				if x := answering(s.Executors); len(x) > 0 && !handles(x, e.ExecutorMethod) {
					missing[e.ExecutorMethod] = true
				}
			}
		}
		s.MissingHandlers = slices.Sorted(maps.Keys(missing))
		cluster.Services[i] = s
	})
	own := peers[slices.IndexFunc(peers, func(p Peer) bool { return p.ID == in.cfg.Self.ID })].Checksum
	var held []string
	for _, l := range c.lists {
		list := api.List{Name: l.Name, Checksum: l.Checksum, Tasks: len(l.Tasks), Editable: l.Editable, Error: l.Trouble}
		if l.Trouble == l.Fault {
			list.Why = l.Why
		}
		cluster.Lists = append(cluster.Lists, list)
		if l.Checksum != "" {
			held = append(held, l.Key)
		}
	}
	for _, p := range peers {
		cluster.Dispatchers = append(cluster.Dispatchers, api.Dispatcher{ID: p.ID, StartedAt: p.StartedAt, State: p.State, Self: p.ID == in.cfg.Self.ID,
			Checksum: p.Checksum, Differs: p.Checksum != own && slices.Equal(p.Lists, held), Serves: p.Serves})
	}
	return cluster, nil
}

// nacosGaps tells of an outage of Nacos.
func (in *Inspector) nacosGaps(c *catalog) []api.Gap {
	if _, err := in.everyone(); err != nil {
		return []api.Gap{{Cause: api.Unreachable, Error: err.Error()}}
	}
	if i := slices.IndexFunc(c.lists, func(l List) bool { return l.Trouble != "" && l.Trouble != l.Fault }); i >= 0 {
		return []api.Gap{{Cause: api.Unreachable, Error: c.lists[i].Trouble}}
	}
	return nil
}

// executors asks each of a service's instances how it is.
func (in *Inspector) executors(ctx context.Context, service string) []api.Executor {
	var instances []planner.Instance
	if !in.beyondReach(service) {
		instances = in.service(service).listed()
	}
	executors := make([]api.Executor, len(instances))
	each(instances, func(i int, instance planner.Instance) { executors[i] = in.probe(ctx, instance) })
	if len(instances) > 0 {
		in.service(service).leaveOut(executors)
	}
	peers, _ := in.everyone()
	for _, p := range peers {
		if p.Serves == service && p.ID != in.cfg.Self.ID {
			x := api.Executor{Address: p.ID, State: api.Replica, Weight: 1, Tags: p.Tags, StartedAt: p.StartedAt}
			if p.State == api.Silent {
				x.State, x.Error = api.Down, "no answer within "+silentAfter.String()
			}
			executors = append(executors, x)
		}
	}
	return executors
}

func (in *Inspector) probe(ctx context.Context, instance planner.Instance) api.Executor {
	ctx, cancel := context.WithTimeoutCause(ctx, probePatience, errors.New("no answer within "+probePatience.String()))
	defer cancel()
	x := api.Executor{Address: instance.URL, Weight: instance.Weight, Tags: maps.Clone(instance.Tags)}
	if instance.URL == planner.LocalURL {
		x.Address, x.StartedAt = in.cfg.Self.ID, in.cfg.Self.StartedAt
	}
	maps.DeleteFunc(x.Tags, func(key, _ string) bool { return strings.HasPrefix(key, "nacron.") })
	switch info, err := in.cfg.Executor(instance.URL).Info(ctx); {
	case instance.Level != planner.Full && errors.Is(err, wire.ErrNoRoute):
		x.State = api.Minimal
	case err != nil:
		x.State, x.Error = api.Down, wire.FailedAt(instance.URL, err).Error()
	default:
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

// answering returns the executors that have told their handlers.
func answering(executors []api.Executor) []api.Executor {
	return slices.DeleteFunc(slices.Clone(executors), func(x api.Executor) bool {
		return x.State != api.Ready && x.State != api.NotReady && x.State != api.Faulty
	})
}

func handles(executors []api.Executor, method string) bool {
	return slices.ContainsFunc(executors, func(x api.Executor) bool { return wire.Offers(x.Handlers, method) })
}

package monitor

import (
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// Cluster implements [api.Service].
func (m *Monitor) Cluster(ctx context.Context) (api.Cluster, error) {
	c := m.Lists.Catalog()
	cluster := api.Cluster{Env: m.Services.env, Now: m.Clock.Now(), Services: make([]api.ExecutorService, len(c.services)),
		Lists: []api.List{}, Missing: m.nacosGaps(c)}
	peers, _ := m.Peers.everyone()
	Each(c.services, func(i int, name string) {
		s := api.ExecutorService{Name: name, Tasks: len(c.byService[name]), Executors: m.Services.executors(ctx, name)}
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
	own := peers[slices.IndexFunc(peers, func(p Peer) bool { return p.ID == m.Peers.self.ID })].Checksum
	var held []string
	for _, l := range c.lists {
		list := api.List{Name: l.Name, Checksum: l.Checksum, Tasks: len(l.Tasks), Editable: l.Editable, Error: l.Error}
		if l.Error == l.Fault {
			list.Why = l.Why
		}
		cluster.Lists = append(cluster.Lists, list)
		if l.Checksum != "" {
			held = append(held, l.Key)
		}
	}
	for _, p := range peers {
		cluster.Dispatchers = append(cluster.Dispatchers, api.Dispatcher{ID: p.ID, StartedAt: p.StartedAt, State: p.State, Self: p.ID == m.Peers.self.ID,
			Checksum: p.Checksum, Differs: p.Checksum != own && slices.Equal(p.Lists, held), Serves: p.Serves})
	}
	return cluster, nil
}

// nacosGaps tells of an outage of Nacos.
func (m *Monitor) nacosGaps(c *Catalog) []api.Gap {
	if _, err := m.Peers.everyone(); err != nil {
		return []api.Gap{{Cause: api.Unreachable, Error: err.Error()}}
	}
	if i := slices.IndexFunc(c.lists, func(l List) bool { return l.Error != "" && l.Error != l.Fault }); i >= 0 {
		return []api.Gap{{Cause: api.Unreachable, Error: c.lists[i].Error}}
	}
	return nil
}

func handles(executors []api.Executor, method string) bool {
	return slices.ContainsFunc(executors, func(x api.Executor) bool { return wire.Offers(x.Handlers, method) })
}

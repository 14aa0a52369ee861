package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// What one review may cost, since it is repeated as somebody types.
const (
	lookUpPatience     = 4 * time.Second
	maxServicesChecked = 20
	maxNearestTried    = 3
	maxNamesWarned     = 200
)

// Registry looks up services that the dispatcher may not follow.
type Registry struct {
	// Services returns the names of those that are where the named one would be, and Instances those of any service.
	Services  func(ctx context.Context, beside string) ([]string, error)
	Instances func(ctx context.Context, service string) ([]planner.Instance, error)
}

// Names checks the services and handlers that an edit names against those that are live.
type Names struct {
	registry Registry
	lists    *Lists
	peers    *Peers
	services *Services
}

// Misspelt returns a warning for each of the tasks whose service or handler is nowhere live, by task ID. It is only a
// warning, since a list may be published before its code is deployed. What cannot be found out in time gets none.
func (n *Names) Misspelt(ctx context.Context, tasks []*task.Def) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, lookUpPatience)
	defer cancel()
	byService := map[string][]*task.Def{}
	for _, t := range tasks {
		if byService[t.ExecutorService] != nil || len(byService) < maxServicesChecked {
			byService[t.ExecutorService] = append(byService[t.ExecutorService], t)
		}
	}
	services := slices.Collect(maps.Keys(byService))
	found := make([]map[string]error, len(services))
	Each(services, func(i int, service string) { found[i] = n.misspeltAt(ctx, service, byService[service]) })
	warnings := map[string]error{}
	for _, some := range found {
		maps.Copy(warnings, some)
	}
	return warnings
}

func (n *Names) misspeltAt(ctx context.Context, service string, tasks []*task.Def) map[string]error {
	warnings := map[string]error{}
	names := n.serviceNames(ctx, service)
	instances, embedded, err := n.instancesOf(ctx, service, names)
	if err != nil {
		return nil
	}
	if len(instances) == 0 && !embedded {
		warning := phrase.Errorf("service %q has no instance now, so its runs will wait", service)
		candidates := nearestFirst(service, names.all)
		for _, name := range candidates[:min(len(candidates), maxNearestTried)] {
			if instances, embedded, _ := n.instancesOf(ctx, name, names); len(instances) > 0 || embedded {
				warning = phrase.Errorf("%v; the nearest live service is %q", warning, name)
				break
			}
		}
		for _, t := range tasks {
			warnings[t.ID] = warning
		}
		return warnings
	}

	if n.peers.beyondReach(service) {
		return nil
	}
	handlers, known := n.handlersOf(ctx, instances)
	byMethod := map[string]error{}
	for _, t := range tasks {
		method := t.ExecutorMethod
		if !known || wire.Offers(handlers, method) || (byMethod[method] == nil && len(byMethod) == maxNamesWarned) {
			continue
		}
		if byMethod[method] == nil {
			byMethod[method] = phrase.Errorf("no instance of %q has the handler %q now, so its runs will wait", service, method)
			if len(handlers) > 0 {
				byMethod[method] = phrase.Errorf("%v; the nearest live handler is %q", byMethod[method], nearestFirst(method, handlers)[0])
			}
		}
		warnings[t.ID] = byMethod[method]
	}
	return warnings
}

type serviceNames struct {
	all []string
	// complete: a service that is not among them has no instance.
	complete bool
}

// serviceNames returns the services that one may be a slip for. Those are the dispatcher's, and those of its Nacos group.
func (n *Names) serviceNames(ctx context.Context, service string) serviceNames {
	listed, err := n.registry.Services(ctx, service)
	names := serviceNames{slices.Concat(listed, n.lists.Catalog().services), err == nil}
	peers, _ := n.peers.everyone()
	for _, p := range peers {
		if p.Serves != "" {
			names.all = append(names.all, p.Serves)
		}
	}
	return names
}

// instancesOf also looks for a service that the dispatcher does not follow yet. embedded says that it has replicas.
func (n *Names) instancesOf(ctx context.Context, service string, names serviceNames) (instances []planner.Instance, embedded bool, err error) {
	peers, _ := n.peers.everyone()
	embedded = slices.ContainsFunc(peers, func(p Peer) bool { return p.Serves == service })
	switch {
	case service == n.peers.self.Serves:
		instances = n.services.service(service).listed()
	// Nacos makes an entry for any name that it is asked about, and every half-typed one would come here.
	case !names.complete || slices.Contains(names.all, strings.TrimPrefix(service, "DEFAULT_GROUP@@")):
		instances, err = n.registry.Instances(ctx, service)
	}
	return instances, embedded, err
}

// handlersOf is not known if no instance tells its handlers, or if one that cannot might have any.
func (n *Names) handlersOf(ctx context.Context, instances []planner.Instance) (handlers []string, known bool) {
	if slices.ContainsFunc(instances, func(x planner.Instance) bool { return x.Level == planner.Minimal }) {
		return nil, false
	}
	executors := make([]api.Executor, len(instances))
	Each(instances, func(i int, instance planner.Instance) { executors[i] = n.services.probe(ctx, instance) })
	for _, x := range executors {
		if x.State == api.Minimal {
			return nil, false
		}
		handlers, known = append(handlers, x.Handlers...), known || x.State == api.Ready
	}
	slices.Sort(handlers)
	return slices.Compact(handlers), known
}

// nearestFirst returns the other names, each once. Case and a Nacos group count for least.
func nearestFirst(word string, names []string) []string {
	plain := func(name string) string { return strings.ToLower(name[strings.LastIndex(name, "@")+1:]) }
	distances := map[string]int{}
	for _, name := range names {
		if name != word {
			distances[name] = levenshtein.ComputeDistance(plain(word), plain(name))
		}
	}
	return slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(distances[a]-distances[b], cmp.Compare(a, b)) })
}

package monitor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// maxHoldersNamed is how many of the runs that hold a limit's places a wait names.
const maxHoldersNamed = 5

// fullLimits returns, by name, why a run would have to wait under each of the tasks' limits for which somebody waits.
func (ss *Services) fullLimits(ctx context.Context, service string, entries ...*Entry) (map[string]*api.Wait, error) {
	named := map[string]*Entry{}
	for _, e := range entries {
		if e.Limit != "" {
			named[e.Limit] = e
		}
	}
	full := map[string]*api.Wait{}
	for some := range slices.Chunk(slices.Collect(maps.Values(named)), wire.MaxSyncTasks) {
		var request wire.Sync
		for _, e := range some {
			request.Tasks = append(request.Tasks, wire.TaskSync{TaskID: wire.LimitTask(wire.LimitOf(e.Task()).Key)})
		}
		answer, err := ss.Sync(ctx, service, request)
		if err != nil {
			return nil, err
		}
		for i, e := range some {
			if state := answer.Tasks[i].Limit; state != nil && len(state.Holders) > 0 {
				holders := strings.Join(state.Holders[:min(len(state.Holders), maxHoldersNamed)], ", ")
				full[e.Limit] = api.Because(api.AtLimit, phrase.New("the limit %q allows %d at once, and is taken by %s", e.Limit, e.LimitSize, holders))
			}
		}
	}
	return full, nil
}

// limitWatch remembers which of a service's limits have kept runs waiting, by name.
type limitWatch map[string]fullLimit

type fullLimit struct {
	wait   *api.Wait
	seenAt int64
}

// readLimits forgets a limit once the runs that waited for it have had time to start.
func (s *serviceWatch) readLimits(ctx context.Context, c *Catalog) error {
	full, err := s.services.fullLimits(ctx, s.service, c.byService[s.service]...)
	maps.DeleteFunc(s.limits, func(_ string, l fullLimit) bool { return l.seenAt < s.now()-s.clock.overdueAfter })
	for name, wait := range full {
		s.limits[name] = fullLimit{wait, s.now()}
	}
	return err
}

package health

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
)

// Rival returns a concern if a service's bridges see an XXL-JOB admin at work. scheduled says that one of its tasks is
// enabled and has a schedule. Before a cutover and after the way back none is, and the admin is meant to run.
func (f *Fleet) Rival(executors []api.Executor, scheduled bool, now int64) []api.Concern {
	var deserters []string
	doubled := false
	for _, x := range executors {
		if x.Rival != nil {
			deserters, doubled = append(deserters, x.Rival.Deserters...), doubled || x.Rival.Doubled
		}
	}
	if !scheduled || (!doubled && len(deserters) == 0) {
		f.rivalSince = 0
		return nil
	}
	f.rivalSince = cmp.Or(f.rivalSince, now)
	why := phrase.New("an XXL-JOB admin is sending jobs too, so they run twice. Stop it, and keep it from starting again")
	if !doubled {
		if now-f.rivalSince < f.OverdueAfter*2/3 { // after a cutover, an executor takes up to 30 s to come over
			return nil
		}
		why = phrase.New("these executors answer and no longer report to the bridge, as when an XXL-JOB admin is running again: %s. "+
			"It would run each job a second time and swallow the results, so stop it", named(slices.Compact(slices.Sorted(slices.Values(deserters)))))
	}
	c := api.Because(api.Rival, why).Concern(api.Ledger)
	c.At = f.rivalSince
	return []api.Concern{c}
}

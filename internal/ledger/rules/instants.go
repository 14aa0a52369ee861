package rules

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// atInstants answers [wire.TaskSync.Instants]. A request counts before it has started, or a step would be skipped for a
// failure whose retry is on its way.
func (s *Sync) atInstants(rec *Records) (runs []wire.InstantRun) {
	if len(s.Instants) == 0 {
		return nil
	}
	for k, records := range rec.Split() {
		r := records.run(k)
		found := wire.InstantRun{TriggerTime: k.Time, Through: k.Time, Part: k.Part}
		if o, finishedAt := r.overall(); o != nil {
			found.Through, found.Outcome, found.Reason, found.FinishedAt = o.Through, o.Outcome, o.Reason, finishedAt
			if o.Attempt == 0 { // any other error is a handler's, and could pass for a cause
				found.Cause = wire.Cause(o.Error)
			}
			if s.Results && o.Outcome == protocol.Succeeded {
				found.Results = r.results()
			}
		}
		for _, attempts := range r.attempts {
			found.StartedAt = earlier(found.StartedAt, attempts[0].StartedAt)
		}
		if wire.KindOf(k.Part) != wire.KindTimer &&
			slices.ContainsFunc(s.Instants, func(instant int64) bool { return k.Time <= instant && instant <= found.Through }) {
			runs = append(runs, found)
		}
	}
	slices.SortFunc(runs, func(x, y wire.InstantRun) int {
		return cmp.Or(cmp.Compare(x.TriggerTime, y.TriggerTime), cmp.Compare(x.Part, y.Part))
	})
	return runs
}

package operator

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// rerun is what a backfill is to do about one instant: nothing, retry a run, or request a new one with this part.
type rerun struct {
	api.Instant
	retried wire.RunSummary
	part    string
	forced  bool
}

// plan is what a backfill is to do about one task.
type plan struct {
	monitor.Record
	reruns []rerun
	// records are the runs at each instant, and like is the one that the backfill names, if it does.
	records map[int64][]wire.RunSummary
	like    string
}

// Backfill implements [api.Service]. Without Force, a run's name is derived from what the ledger has of its instant, so
// that two people who backfill or retry at once make one run.
func (o *Operator) Backfill(ctx context.Context, b api.Backfill) (result api.Backfilled, err error) {
	e, err := o.requestable(b.TaskID)
	if err != nil {
		return result, err
	}
	template, err := o.cfg.Request(b.Key, b.Params)
	switch {
	case err != nil:
		return result, api.Errorf(api.Invalid, "%v", err)
	case b.From <= 0 || b.To < b.From:
		return result, api.Errorf(api.Invalid, "a backfill needs a from, and a to that is not before it")
	case b.Force && b.Key == "" && !b.DryRun:
		return result, api.Errorf(api.Invalid, "a forced backfill needs a key, so that repeating it runs nothing twice")
	case b.Workflow && len(b.Seen) <= maxWorkflowRuns:
		return o.backfillWorkflow(ctx, b)
	case len(b.Seen) > api.MaxBackfill:
		return result, api.Errorf(api.Invalid, "a backfill takes at most %d runs at a time", api.MaxBackfill)
	case b.From < b.To && !e.HasTimetable():
		return result, api.Errorf(api.Invalid, "task %q has no fixed instants to go through: name one instant", e.ID)
	}
	ledger, err := o.ledgerFor(ctx, e, b)
	if err != nil {
		return result, err
	}
	instants := []int64{b.From}
	if b.From < b.To {
		instants = e.Instants(b.From-1, api.MaxBackfill+1)
		last := min(b.To, max(ledger.Now, e.DueThrough(ledger.Now)))
		instants = slices.DeleteFunc(instants, func(instant int64) bool { return instant > last })
	}
	if len(instants) > api.MaxBackfill {
		instants, result.Next = instants[:api.MaxBackfill], instants[api.MaxBackfill]
	}
	like, err := likeRun(ctx, e, b)
	if err != nil {
		return result, err
	}
	p := &plan{Record: e, records: map[int64][]wire.RunSummary{}, like: like.BatchID}
	if err := o.decideAll(ctx, p, b, instants, ledger); err != nil {
		return result, err
	}
	recorded := slices.ContainsFunc(p.records[b.From], func(r wire.RunSummary) bool { return r.TriggerTime == b.From })
	if !b.Force && b.From == b.To && e.HasTimetable() && !recorded && !e.HasInstant(ledger.Tasks[0], b.From) { // a mistyped time or zone
		return result, api.Errorf(api.Invalid, "the schedule of task %q has no instant at %s; force it to run for that time all the same", e.ID, o.cfg.Monitor.Clock.Format(b.From))
	}
	g := o.newGate(o.cfg.Monitor.Lists.Catalog())
	if err := g.read(ctx, p); err != nil {
		return result, err
	}
	if g.admit(p); b.Seen != nil {
		if p.reruns, err = asSeen(p.reruns, b.Seen, p.records); err != nil {
			return api.Backfilled{}, err
		}
		result.Next = 0
	}
	reruns := p.reruns
	if b.From == b.To && b.Like == "" && len(reruns) == 1 && reruns[0].PassedOver == "" && reruns[0].part != "" && !e.HasInstant(ledger.Tasks[0], b.From) {
		if like, err = onlyRequested(ctx, e, b.From, p.records[b.From]); err != nil {
			return result, err
		}
	}
	if like.Request != nil {
		if template.Parent = like.Request.Parent; template.Params == nil {
			template.Params = like.Request.Params
		}
	}
	if !b.DryRun {
		// A backfill that was confirmed is not left half stored because its caller has gone.
		err = o.request(context.WithoutCancel(ctx), p, template, p.addTo(api.Span{Forced: b.Force}))
	}
	result.Instants = make([]api.Instant, len(reruns))
	for i, r := range reruns {
		result.Instants[i] = r.Instant
	}
	return result, err
}

// ledgerFor reads the task's state, and refuses a range that its ledger cannot speak for. It is read before the runs:
// what is settled by then has its record.
func (o *Operator) ledgerFor(ctx context.Context, e monitor.Record, b api.Backfill) (wire.SyncAnswer, error) {
	ledger, err := e.State(ctx)
	switch {
	case err != nil:
		return ledger, monitor.Refuse(err)
	case b.From > max(ledger.Now, e.DueThrough(ledger.Now)):
		return ledger, api.Errorf(api.Invalid, "%s is in the future", o.cfg.Monitor.Clock.Format(b.From))
	case b.From < ledger.PrunedBefore:
		return ledger, api.Errorf(api.Invalid, "%s is before the ledger's retention, which begins at %s, so nobody can tell whether it has run",
			o.cfg.Monitor.Clock.Format(b.From), o.cfg.Monitor.Clock.Format(ledger.PrunedBefore+999))
	case ledger.Tasks[0].Revision == 0 && e.Enabled && e.Scheduled():
		return ledger, api.Errorf(api.Unavailable, "the ledger has yet to hear of task %q: try again", e.ID)
	case len(ledger.Tasks[0].Periods) == 0 && e.Scheduled() && !e.StartAt.IsZero() && b.To >= e.StartAt.UnixMilli() && !b.Force:
		return ledger, api.Errorf(api.Conflict, "task %q has never been enabled, and will then catch up from its startAt: enable it first, and backfill what it skips", e.ID)
	}
	return ledger, nil
}

// decideAll adds a rerun to the plan for each of the instants, which are in order.
func (o *Operator) decideAll(ctx context.Context, p *plan, b api.Backfill, instants []int64, ledger wire.SyncAnswer) error {
	records, err := runsAt(ctx, p.Record, instants)
	if err != nil {
		return err
	}
	maps.Copy(p.records, records)
	var former map[int64]string
	if !b.Force {
		if former, err = formerRuns(ctx, p.Record, instants, ledger, o.cfg.Monitor.Clock.Now()); err != nil {
			return err
		}
	}
	for _, instant := range instants {
		r := decide(b, instant, records[instant], p.WillRun(ledger.Tasks[0], instant), p.like)
		if r.PassedOver == "" && len(records[instant]) == 0 && former[instant] != "" {
			r.BatchID, r.PassedOver = former[instant], api.PassRescheduled
		}
		if r, err = passOverRisk(ctx, p.Record, r); err != nil {
			return err
		}
		p.reruns = append(p.reruns, r)
	}
	return nil
}

// runsAt returns the runs at each of the instants, which are in order, and the stretches that hold it.
func runsAt(ctx context.Context, e monitor.Record, instants []int64) (map[int64][]wire.RunSummary, error) {
	records := map[int64][]wire.RunSummary{}
	if len(instants) == 0 {
		return records, nil
	}
	runs, err := e.RunsBetween(ctx, instants[0], instants[len(instants)-1])
	for _, r := range runs {
		for i, _ := slices.BinarySearch(instants, r.TriggerTime); i < len(instants) && instants[i] <= max(r.TriggerTime, r.Through); i++ {
			records[instants[i]] = append(records[instants[i]], r)
		}
	}
	return records, err
}

// decide is given the runs at an instant, and whether the schedule has yet to settle it. like, if set, is the run
// that is meant, where others at the instant may be for other parents or requests.
func decide(b api.Backfill, instant int64, runs []wire.RunSummary, owed bool, like string) rerun {
	r := rerun{Instant: api.Instant{TriggerTime: instant}}
	id := protocol.BatchID{TaskID: b.TaskID, TriggerTime: instant}
	slices.SortFunc(runs, func(x, y wire.RunSummary) int { return strings.Compare(x.BatchID, y.BatchID) })
	first := func(is func(wire.RunSummary) bool) string {
		if i := slices.IndexFunc(runs, is); i >= 0 {
			return runs[i].BatchID
		}
		return ""
	}
	forced := id
	forced.Part = wire.KindRerun.Part(fmt.Sprintf("%d:%.8x", instant, sha256.Sum256([]byte(b.Key))))
	chains := chainsLike(chainsOf(runs), like)
	succeeded := first(func(x wire.RunSummary) bool {
		return x.Outcome == protocol.Succeeded && (like == "" || slices.ContainsFunc(chains, func(c chain) bool { return holds(c, x.BatchID) }))
	})
	open := first(func(x wire.RunSummary) bool { return x.Outcome == "" })
	if owed && first(monitor.OnSchedule) == "" {
		open = id.String()
	}
	switch failed, hasFailed := toRetry(chains); {
	case b.Force && holds(runs, forced.String()):
		r.BatchID, r.PassedOver = forced.String(), api.PassRequested
	case b.Force && open == "":
		r.part, r.BatchID, r.forced = forced.Part, forced.String(), true
	case succeeded != "" && !b.Force:
		r.BatchID, r.PassedOver = succeeded, api.PassSucceeded
	case open != "":
		r.BatchID, r.PassedOver = open, api.PassOpen
	case hasFailed: // its shards and steps that have committed must not run again
		id.Part = wire.RetryPart(failed.BatchID)
		r.BatchID, r.retried = id.String(), failed
	default:
		for n := 1; id.Part == "" || holds(runs, id.String()); n++ {
			id.Part = wire.KindRerun.Part(fmt.Sprintf("%d-%d", instant, n))
		}
		r.part, r.BatchID = id.Part, id.String()
	}
	return r
}

// passOverRisk passes over a run of which some work was committed outside its transaction, or may have been. To repeat
// that is for a person to decide, run by run.
func passOverRisk(ctx context.Context, e monitor.Record, r rerun) (rerun, error) {
	run := wire.RunDetail{Shards: []wire.ShardDetail{{Outcome: r.retried.Outcome, Reason: r.retried.Reason}}}
	if o := r.retried.Outcome; (o == protocol.Failed && r.retried.ShardTotal > 1) || (o == protocol.Cancelled && r.retried.Attempts > 0) {
		var err error
		if run, err = recorded(ctx, e, r.retried.BatchID); err != nil {
			return r, err
		}
	}
	if risk := api.Risk(run); risk != "" {
		r.BatchID, r.PassedOver = r.retried.BatchID, api.Pass(risk)
	}
	return r, nil
}

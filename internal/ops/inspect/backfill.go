package inspect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxBackfillRecords bounds the runs that one backfill reads.
const maxBackfillRecords = 50 * wire.MaxHistoryRuns

// rerun is what a backfill is to do about one instant: nothing, retry a run, or request a new one with this part.
type rerun struct {
	api.Instant
	retried wire.RunSummary
	part    string
}

// Backfill implements [api.Service]. Without Force, a run's name is derived from what the ledger has of its instant, so
// that two people who backfill or retry at once make one run.
func (in *Inspector) Backfill(ctx context.Context, b api.Backfill) (result api.Backfilled, err error) {
	e, err := in.requestable(b.TaskID)
	if err != nil {
		return result, err
	}
	template, err := in.cfg.Request(b.Key, b.Params)
	switch {
	case err != nil:
		return result, refuse(api.Invalid, "%v", err)
	case b.From <= 0 || b.To < b.From:
		return result, refuse(api.Invalid, "a backfill needs a from, and a to that is not before it")
	case b.Force && b.Key == "" && !b.DryRun:
		return result, refuse(api.Invalid, "a forced backfill needs a key, so that repeating it runs nothing twice")
	case len(b.Seen) > api.MaxBackfill:
		return result, refuse(api.Invalid, "a backfill takes at most %d runs at a time", api.MaxBackfill)
	case b.From < b.To && !hasTimetable(e):
		return result, refuse(api.Invalid, "task %q has no fixed instants to go through: name one instant", e.ID)
	}
	// The state is read before the runs: what is settled by then has its record.
	ledger, err := in.state(ctx, e)
	switch {
	case err != nil:
		return result, err
	case b.From > ledger.Now:
		return result, refuse(api.Invalid, "%s is in the future", in.format(b.From))
	case b.From < ledger.PrunedBefore:
		return result, refuse(api.Invalid, "%s is before the ledger's retention, which begins at %s, so nobody can tell whether it has run",
			in.format(b.From), in.format(ledger.PrunedBefore+999))
	case ledger.Tasks[0].Revision == 0 && e.Enabled && e.Scheduled():
		return result, refuse(api.Unavailable, "the ledger has yet to hear of task %q: try again", e.ID)
	case len(ledger.Tasks[0].Periods) == 0 && e.Scheduled() && !e.StartAt.IsZero() && b.To >= e.StartAt.UnixMilli() && !b.Force:
		return result, refuse(api.Conflict, "task %q has never been enabled, and will then catch up from its startAt: enable it first, and backfill what it skips", e.ID)
	}
	instants := []int64{b.From}
	if b.From < b.To {
		instants = task.Instants(e.Task, in.zoneOf(e), b.From-1, api.MaxBackfill+1)
		instants = slices.DeleteFunc(instants, func(instant int64) bool { return instant > min(b.To, ledger.Now) })
	}
	if len(instants) > api.MaxBackfill {
		instants, result.Next = instants[:api.MaxBackfill], instants[api.MaxBackfill]
	}
	records, err := in.records(ctx, e, instants)
	if err != nil {
		return result, err
	}
	like, err := in.like(ctx, e, b)
	if err != nil {
		return result, err
	}
	var former map[int64]string
	switch recorded := slices.ContainsFunc(records[b.From], func(r wire.RunSummary) bool { return r.TriggerTime == b.From }); {
	case b.Force:
	case b.From == b.To && hasTimetable(e) && !recorded && !in.hasInstant(e, ledger.Tasks[0], b.From): // a mistyped time or zone
		return result, refuse(api.Invalid, "the schedule of task %q has no instant at %s; force it to run for that time all the same", e.ID, in.format(b.From))
	default:
		if former, err = in.formerRuns(ctx, e, instants, ledger); err != nil {
			return result, err
		}
	}
	reruns := make([]rerun, len(instants))
	for i, instant := range instants {
		r := decide(b, instant, records[instant], in.willRun(e, ledger.Tasks[0], instant), like.BatchID)
		if r.PassedOver == "" && len(records[instant]) == 0 && former[instant] != "" {
			r.BatchID, r.PassedOver = former[instant], api.PassRescheduled
		}
		if reruns[i], err = in.spare(ctx, e, r); err != nil {
			return result, err
		}
	}
	if b.Seen != nil {
		if reruns, err = asSeen(reruns, b.Seen, records); err != nil {
			return api.Backfilled{}, err
		}
		result.Next = 0
	}
	if b.From == b.To && b.Like == "" && len(reruns) == 1 && reruns[0].PassedOver == "" && reruns[0].part != "" && !in.hasInstant(e, ledger.Tasks[0], b.From) {
		if like, err = in.onlyRequested(ctx, e, b.From, records[b.From]); err != nil {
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
		err = in.request(context.WithoutCancel(ctx), e, reruns, template, b.Force)
	}
	result.Instants = make([]api.Instant, len(reruns))
	for i, r := range reruns {
		result.Instants[i] = r.Instant
	}
	return result, err
}

// willRun says that the schedule has yet to settle a run at the instant. The task's own schedule counts only in the
// ledger's last period, since the ledger may be about to hear of it.
func (in *Inspector) willRun(e *entry, state wire.TaskState, instant int64) bool {
	return owes(state, instant) && (planner.Expects(state, in.zoneOf(e), instant) || in.pastCalendar(e, instant) ||
		(instant > state.Periods[len(state.Periods)-1].Since && in.hasInstant(e, state, instant)))
}

// records returns the runs at each of the instants, which are in order, and the stretches that hold it.
func (in *Inspector) records(ctx context.Context, e *entry, instants []int64) (map[int64][]wire.RunSummary, error) {
	records := map[int64][]wire.RunSummary{}
	if len(instants) == 0 {
		return records, nil
	}
	runs, err := in.runsBetween(ctx, e, instants[0], instants[len(instants)-1])
	for _, r := range runs {
		for i, _ := slices.BinarySearch(instants, r.TriggerTime); i < len(instants) && instants[i] <= max(r.TriggerTime, r.Through); i++ {
			records[instants[i]] = append(records[instants[i]], r)
		}
	}
	return records, err
}

// runsBetween returns the latest first.
func (in *Inspector) runsBetween(ctx context.Context, e *entry, from, to int64) (runs []wire.RunSummary, err error) {
	q := wire.RunsQuery{TaskID: e.ID, From: from, To: to, Limit: wire.MaxHistoryRuns}
	for read := 0; read < maxBackfillRecords; {
		answer, err := in.history(ctx, e.ExecutorService, wire.History{Runs: &q})
		if err != nil {
			return nil, failure(err)
		}
		if runs, q.Before = append(runs, answer.Runs...), answer.Next; q.Before == "" {
			return runs, nil
		}
		read += max(1, len(answer.Runs))
	}
	return nil, refuse(api.TooLarge, "the task has over %d runs in and around this range: take a shorter one", maxBackfillRecords)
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
	if owed && first(onSchedule) == "" {
		open = id.String()
	}
	switch failed, hasFailed := toRetry(chains); {
	case b.Force && holds(runs, forced.String()):
		r.BatchID, r.PassedOver = forced.String(), api.PassRequested
	case b.Force && open == "":
		r.part, r.BatchID = forced.Part, forced.String()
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

// spare passes over a failed run of which some work was committed outside its transaction, or may have been. To repeat
// that is for a person to decide, run by run.
func (in *Inspector) spare(ctx context.Context, e *entry, r rerun) (rerun, error) {
	run := wire.RunDetail{Shards: []wire.ShardDetail{{Outcome: r.retried.Outcome, Reason: r.retried.Reason}}}
	if r.retried.Outcome == protocol.Failed && r.retried.ShardTotal > 1 {
		var err error
		if run, err = in.recorded(ctx, e, r.retried.BatchID); err != nil {
			return r, err
		}
	}
	if risk := api.Risk(run); risk != "" {
		r.BatchID, r.PassedOver = r.retried.BatchID, api.Pass(risk)
	}
	return r, nil
}

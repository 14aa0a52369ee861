package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// handOverMs is how long before a loss a parent may have ended whose child was stored within it.
	handOverMs = 60_000
	// longestRunMs is how long after its instant a parent is looked for.
	longestRunMs = 24 * 3_600_000
)

// edge is a parent and one of its children.
type edge struct{ parent, child string }

// LostChildren gives a ledger that has gone back the children that it has lost. Their parents' ledgers have long forgotten
// that they owed them, but still have the runs. A request is stored once, so any number of dispatchers may do this.
type LostChildren struct {
	monitor     *monitor.Monitor
	offer       Offer
	followAgain FollowAgain
	log         *slog.Logger

	of *monitor.Catalog
	// since is when each edge was first seen: a run from before may not have had that child.
	since map[edge]int64
	// seen is the end of each service's last loss that has been seen to.
	seen map[string]int64
}

// Look passes the work that new losses call for to start, which is to run it in the background. It is for one goroutine.
func (l *LostChildren) Look(ctx context.Context, start func(func())) {
	if l.of == nil && !slices.ContainsFunc(l.monitor.Lists.All(), hasChildren) { // no catalog is made for nothing
		return
	}
	if c := l.monitor.Lists.Catalog(); c != l.of {
		since := map[edge]int64{}
		for parent := range c.Entries() {
			for _, child := range parent.Children {
				since[edge{parent.ID, child}] = cmp.Or(l.since[edge{parent.ID, child}], l.monitor.Clock.Now())
			}
		}
		l.of, l.since = c, since
	}
	losses := map[string]planner.Loss{}
	for _, service := range l.of.Services() {
		if loss := l.monitor.Services.LossOf(service); loss.Until > l.seen[service] {
			l.seen[service], losses[service] = loss.Until, loss
			l.lookForSteps(ctx, service, loss, start)
		}
	}
	for e, since := range l.since {
		parent, child := l.monitor.RecordOf(l.of.Find(e.parent)), l.of.Find(e.child)
		if child == nil || child.ExecutorService == parent.ExecutorService {
			continue
		}
		if loss, lost := losses[child.ExecutorService]; lost {
			start(func() { l.restoreChildren(ctx, parent, e.child, max(since, loss.From-handOverMs), loss.Until) })
		}
	}
}

func hasChildren(l monitor.List) bool {
	for i := range l.Tasks {
		if len(l.Tasks[i].Children)+len(l.Tasks[i].After) > 0 {
			return true
		}
	}
	return false
}

func (l *LostChildren) restoreChildren(ctx context.Context, parent monitor.Record, child string, from, until int64) {
	ctx, cancel := context.WithTimeout(ctx, monitor.LossMattersFor)
	defer cancel()
	for {
		err := l.requestChildren(ctx, parent, child, from, until)
		if err == nil || ctx.Err() != nil {
			return
		}
		l.log.Warn("could not yet give a ledger that went back its children again", "taskId", parent.ID, "child", child, "error", err)
		idle.For(ctx, 10*time.Second)
	}
}

// endedBetween returns those of a task's runs of some kind that ended in a stretch, newest first.
func endedBetween(ctx context.Context, of monitor.Record, query wire.RunsQuery, from, until int64) (runs []wire.RunSummary, err error) {
	query.TaskID, query.From, query.To, query.Limit = of.ID, from-longestRunMs, until, 1000
	for more := true; more; more = query.Before != "" {
		page, err := of.History(ctx, wire.History{Runs: &query})
		if err != nil {
			return nil, err
		}
		runs = append(runs, slices.DeleteFunc(page.Runs, func(r wire.RunSummary) bool { return r.FinishedAt < from || r.FinishedAt > until })...)
		query.Before = page.Next
	}
	return runs, nil
}

// requestChildren does so for the parent's runs that succeeded in a stretch, oldest first.
func (l *LostChildren) requestChildren(ctx context.Context, parent monitor.Record, child string, from, until int64) error {
	runs, err := endedBetween(ctx, parent, wire.RunsQuery{Outcome: protocol.Succeeded, Timers: true}, from, until)
	if err != nil {
		return err
	}
	for _, run := range slices.Backward(runs) {
		answer, err := parent.History(ctx, wire.History{Run: run.BatchID})
		if err != nil {
			return err
		}
		if answer.Run == nil { // it has just been pruned
			continue
		}
		results := make([]json.RawMessage, len(answer.Run.Shards))
		for i, shard := range answer.Run.Shards {
			if results[i] = shard.Result; len(shard.Result) == 0 {
				results[i] = json.RawMessage("null")
			}
		}
		if _, err := l.offer(ctx, child, wire.ChildRequest(run.BatchID, run.TriggerTime, run.FinishedAt, results)); err != nil && !errors.Is(err, planner.ErrTooOld) {
			return err
		}
	}
	return nil
}

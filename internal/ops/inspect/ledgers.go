package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// lossShownFor is how long it stays a concern that a ledger went back, and how long its children are asked for.
	lossShownFor = time.Hour
	// handOverMs is how long before a loss a parent may have ended whose child was stored within it.
	handOverMs = 60_000
	// longestRunMs is how long after its instant a parent is looked for.
	longestRunMs = 24 * 3_600_000
)

// SetLedger takes in how a service stands with its ledger. It does not block.
func (in *Inspector) SetLedger(news planner.LedgerNews) {
	s := in.service(news.Service)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger = news
	in.watch.nudge()
}

func (s *service) news() planner.LedgerNews {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger
}

func (in *Inspector) ledgerConcerns(c *catalog, service string) (concerns []api.Concern) {
	news := in.service(service).news()
	add := func(cause api.Cause, at int64, why error) {
		concern := api.Because(cause, why).Concern(api.Ledger)
		concern.List, concern.Service, concern.At, concern.Own = c.byService[service][0].list.Name, service, at, cause == api.Outranked
		concerns = append(concerns, concern)
	}
	if loss := news.Loss; now()-loss.Until < lossShownFor.Milliseconds() {
		stretch := phrase.New("before %s", in.format(loss.Until))
		if loss.From != 0 {
			stretch = phrase.New("between %s and %s", in.format(loss.From), in.format(loss.Until))
		}
		add(api.WentBack, loss.Until, phrase.New("its database has lost commits made %w. Scheduled runs and children are made up as after an outage. "+
			"Runs that were requested, backfilled or cancelled in that time may be gone, so ask for them again", stretch))
	}
	if len(news.Strays) > 0 {
		add(api.Stray, 0, phrase.New("these instances have another database than the service has been using, and get no run: %s",
			strings.Join(news.Strays[:min(len(news.Strays), 10)], ", ")))
	}
	if news.Outranked != "" {
		add(api.Outranked, 0, health.Recognize(news.Outranked))
	}
	return concerns
}

// edge is a parent and one of its children.
type edge struct{ parent, child string }

// lineage gives a ledger that has gone back the children that it has lost. Their parents' ledgers have long forgotten
// that they owed them, but still have the runs. A request is stored once, so any number of dispatchers may do this.
type lineage struct {
	of *catalog
	// since is when each edge was first seen: a run from before may not have had that child.
	since map[edge]int64
	// seen is the end of each service's last loss that has been seen to.
	seen map[string]int64
}

// follow returns the work that new losses call for.
func (l *lineage) follow(in *Inspector, lists []List) (work []func(context.Context)) {
	if l.of == nil && !slices.ContainsFunc(lists, hasChildren) { // no catalog is made for nothing
		return nil
	}
	if c := in.tasks(); c != l.of {
		since := map[edge]int64{}
		for child, parents := range c.parents {
			for _, parent := range parents {
				if since[edge{parent, child}] = l.since[edge{parent, child}]; since[edge{parent, child}] == 0 {
					since[edge{parent, child}] = now()
				}
			}
		}
		l.of, l.since = c, since
	}
	losses := map[string]planner.Loss{}
	for _, service := range l.of.services {
		if loss := in.service(service).news().Loss; loss.Until > l.seen[service] {
			l.seen[service], losses[service] = loss.Until, loss
		}
	}
	for e, since := range l.since {
		parent, child := l.of.find(e.parent), l.of.find(e.child)
		if child == nil || child.ExecutorService == parent.ExecutorService {
			continue
		}
		if loss, lost := losses[child.ExecutorService]; lost {
			work = append(work, func(ctx context.Context) {
				in.restoreChildren(ctx, parent, e.child, max(since, loss.From-handOverMs), loss.Until)
			})
		}
	}
	return work
}

func hasChildren(l List) bool {
	for i := range l.Tasks {
		if len(l.Tasks[i].Children) > 0 {
			return true
		}
	}
	return false
}

func (in *Inspector) restoreChildren(ctx context.Context, parent *entry, child string, from, until int64) {
	ctx, cancel := context.WithTimeout(ctx, lossShownFor)
	defer cancel()
	for {
		err := in.requestChildren(ctx, parent, child, from, until)
		if err == nil || ctx.Err() != nil {
			return
		}
		in.cfg.Logger.Warn("could not yet give a ledger that went back its children again", "taskId", parent.ID, "child", child, "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(10 * time.Second):
		}
	}
}

// requestChildren does so for the parent's runs that succeeded in a stretch, oldest first.
func (in *Inspector) requestChildren(ctx context.Context, parent *entry, child string, from, until int64) error {
	var runs []wire.RunSummary
	query := wire.RunsQuery{TaskID: parent.ID, From: from - longestRunMs, To: until, Outcome: protocol.Succeeded, Limit: 1000}
	for more := true; more; more = query.Before != "" {
		page, err := in.history(ctx, parent.ExecutorService, wire.History{Runs: &query})
		if err != nil {
			return err
		}
		runs = append(runs, slices.DeleteFunc(page.Runs, func(r wire.RunSummary) bool { return r.FinishedAt < from || r.FinishedAt > until })...)
		query.Before = page.Next
	}
	for _, run := range slices.Backward(runs) {
		answer, err := in.history(ctx, parent.ExecutorService, wire.History{Run: run.BatchID})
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
		if _, err := in.cfg.Offer(ctx, child, wire.ChildRequest(run.BatchID, run.TriggerTime, run.FinishedAt, results)); err != nil && !errors.Is(err, planner.ErrTooOld) {
			return err
		}
	}
	return nil
}

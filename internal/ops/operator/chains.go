package operator

import (
	"slices"

	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// chain is a run and its retries, in order. Each carries over what those before it committed, and nothing of another chain's.
type chain []wire.RunSummary

// chainsOf sorts the runs of one instant into chains.
func chainsOf(runs []wire.RunSummary) (chains []chain) {
	byID := map[string]wire.RunSummary{}
	for _, r := range runs {
		byID[r.BatchID] = r
	}
	for _, root := range runs {
		id, _ := protocol.ParseBatchID(root.BatchID) // the ledger stores no other
		if wire.KindOf(id.Part) == wire.KindRetry {
			continue
		}
		c := chain{root}
		for id = monitor.RetryOf(id); byID[id.String()].BatchID != ""; id = monitor.RetryOf(id) {
			c = append(c, byID[id.String()])
		}
		chains = append(chains, c)
	}
	return chains
}

func (c chain) last() wire.RunSummary { return c[len(c)-1] }

// counts says that some of its work is done, or may yet be.
func (c chain) counts() bool {
	return slices.ContainsFunc(c, func(r wire.RunSummary) bool { return r.Attempts > 0 || r.Outcome == "" })
}

// supersededBy returns the latest run of a rerun that was asked for after c. Retrying c would repeat that one's work.
func (c chain) supersededBy(chains []chain) string {
	for _, other := range chains {
		if other[0].Kind() == wire.KindRerun && other[0].DueAt > c[0].DueAt && other.counts() {
			return other.last().BatchID
		}
	}
	return ""
}

// chainsLike leaves out what another parent or request has run at the instant of like, which is other work. A rerun does
// not say whose work it repeats, so it stays, and if like is one then all do.
func chainsLike(chains []chain, like string) []chain {
	own := func(c chain) bool {
		return !monitor.OnSchedule(c[0]) && c[0].Kind() != wire.KindRerun
	}
	if !slices.ContainsFunc(chains, func(c chain) bool { return own(c) && holds(c, like) }) {
		return chains
	}
	return slices.DeleteFunc(chains, func(c chain) bool { return own(c) && !holds(c, like) })
}

// toRetry returns the run from which an instant that has not succeeded goes on, if any has failed or was cancelled.
func toRetry(chains []chain) (run wire.RunSummary, found bool) {
	for _, c := range chains {
		if monitor.Retriable(c.last()) && c.supersededBy(chains) == "" && (!found || c.counts()) {
			if run, found = c.last(), true; c.counts() {
				break
			}
		}
	}
	return run, found
}

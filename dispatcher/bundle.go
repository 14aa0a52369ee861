package dispatcher

import (
	"context"
	"net/http"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxBundledParams keeps a full bundle well under the limit of a request.
const maxBundledParams = 16 << 10

// bundles puts the triggers that can share a request together. None waits for company.
func bundles(requests []*planner.Request, takesBundles func(url string) bool) (groups [][]*planner.Request) {
	open := map[string]int{}
	for _, r := range requests {
		// Without a position there is no ledger to make the second request for a slow run harmless.
		t := r.Trigger
		fits := t != nil && t.Position != nil && !t.Wait && t.Parent == nil && t.Upstream == nil && len(t.Params) <= maxBundledParams && takesBundles(r.URL)
		if i, ok := open[r.URL]; fits && ok && len(groups[i]) < wire.MaxBundleItems {
			groups[i] = append(groups[i], r)
			continue
		}
		if fits {
			open[r.URL] = len(groups)
		}
		groups = append(groups, []*planner.Request{r})
	}
	return groups
}

// makeTogether sends triggers as one bundle, and returns a reply for each.
func makeTogether(ctx context.Context, to remote.Executor, calls []call) []planner.Reply {
	items := make([]wire.BundleItem[*protocol.Trigger], len(calls))
	for i, c := range calls {
		header := http.Header{}
		tracing.Inject(c.ctx, header)
		items[i] = wire.NewBundleItem(c.Trigger, header)
	}
	ctx, cancel := calls[0].limit(ctx)
	defer cancel()
	results, err := to.Bundle(ctx, items)
	if err != nil {
		return slices.Repeat([]planner.Reply{calls[0].failed(err)}, len(calls))
	}
	replies := make([]planner.Reply, len(calls))
	for i, result := range results {
		if replies[i].Answer = result.Answer; result.Refusal != nil {
			replies[i] = planner.Reply{Refusal: result.Refusal, Status: result.Refusal.HTTPStatus()}
		}
	}
	return replies
}

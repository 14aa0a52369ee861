package dispatcher

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire/bundle"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxBundledParams keeps a full bundle well under the limit of a request.
	maxBundledParams = 16 << 10
	// maxTakers bounds the memory of instances that have gone.
	maxTakers = 10_000
)

// takers are the URLs whose last answer said that they take bundles.
type takers struct {
	mu   sync.Mutex
	urls map[string]bool
}

func (t *takers) hear(url string, answer http.Header) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.urls == nil || len(t.urls) > maxTakers {
		t.urls = map[string]bool{}
	}
	t.urls[url] = answer.Get(bundle.Header) != ""
}

// group puts the triggers that can share a request together. None waits for company.
func (t *takers) group(requests []*planner.Request) (groups [][]*planner.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	open := map[string]int{}
	for _, r := range requests {
		// Without a position there is no ledger to make the second request for a slow run harmless.
		trigger := r.Trigger
		fits := t.urls[r.URL] && trigger != nil && trigger.Position != nil && !trigger.Wait && trigger.Parent == nil && len(trigger.Params) <= maxBundledParams
		if i, ok := open[r.URL]; fits && ok && len(groups[i]) < bundle.MaxItems {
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

// doBundle returns a reply for each errand. They are triggers for one instance.
func (c *client) doBundle(ctx context.Context, errands []errand) []planner.Reply {
	items := make([]bundle.Item[*protocol.Trigger], len(errands))
	for i, e := range errands {
		header := http.Header{}
		tracing.Inject(e.ctx, header)
		items[i] = bundle.NewItem(e.Trigger, header)
	}
	status, body, failure := c.exchange(ctx, errands[0].Request, items)
	if failure != nil {
		return slices.Repeat([]planner.Reply{*failure}, len(errands))
	}
	var results []bundle.Result
	unfit := func(r bundle.Result) bool {
		return r.Refusal == nil && (r.Answer == nil || !knownStatus(r.Answer.Status))
	}
	if json.Unmarshal(body, &results) != nil || len(results) != len(errands) || slices.ContainsFunc(results, unfit) {
		// It is never taken for an answer, which could not be that of every run.
		return slices.Repeat([]planner.Reply{unanswered(errands[0].Request, status, body)}, len(errands))
	}
	replies := make([]planner.Reply, len(errands))
	for i, result := range results {
		if replies[i].Answer = result.Answer; result.Refusal != nil {
			replies[i] = planner.Reply{Refusal: result.Refusal, Status: result.Refusal.HTTPStatus()}
		}
	}
	return replies
}

// outlasted reports whether a run was still under way when its bundle was answered.
func outlasted(reply planner.Reply) bool {
	return reply.Answer != nil && reply.Answer.Status == protocol.StatusRunning && reply.Answer.RetryAfterMs == 0
}

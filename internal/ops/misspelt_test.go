package ops_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
)

func TestAReviewNamesTheNearestLiveServiceOrHandler(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: old, executorMethod: gone")
		s.executor("invoices", openDatabase(t)) // no list names it yet
		o := s.start()
		text := list("taskId: old, executorMethod: gone", "taskId: good", "taskId: a, executorMethod: worx", "taskId: b, executorService: Shop",
			"taskId: c, executorService: invoice", "taskId: d, executorService: invoices, executorMethod: hodl", "taskId: e, executorService: invoices",
			"taskId: f, executorService: TEAM@@shop")
		want := []string{
			`a: no instance of "shop" has the handler "worx" now, so its runs will wait; the nearest live handler is "work"`,
			`b: service "Shop" has no instance now, so its runs will wait; the nearest live service is "shop"`,
			`c: service "invoice" has no instance now, so its runs will wait; the nearest live service is "invoices"`,
			`d: no instance of "invoices" has the handler "hodl" now, so its runs will wait; the nearest live handler is "hold"`,
			`f: service "TEAM@@shop" has no instance now, so its runs will wait; the nearest live service is "shop"`,
		}
		var review api.Review
		var got []string
		defer func() { t.Log(strings.Join(got, "\n")) }()
		simtime.Eventually(t, "the review has the warnings", func() bool {
			review, got = must(o.Check(t.Context(), api.Edit{Content: text}))(t), nil
			for _, p := range review.Problems {
				got = append(got, p.TaskID+": "+p.Message)
			}
			return slices.Equal(got, want)
		})
		// The code may be deployed after its list.
		must(o.Publish(t.Context(), api.Edit{Content: text, Base: review.Checksum}))(t)
	})
}

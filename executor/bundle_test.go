package executor_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func bundleOf(runs ...protocol.Trigger) (items []wire.BundleItem[protocol.Trigger]) {
	for _, run := range runs {
		items = append(items, wire.BundleItem[protocol.Trigger]{Trigger: run})
	}
	return items
}

func TestEachTriggerOfABundleHasItsOwnFate(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s, g := d.start(t), newGate(t)
		done, slow, quick, broken := newRun("pay"), s.handleWithoutTx(g.wait), newRun("pay"), newRun("pay")
		broken.ShardTotal = -1
		wantAnswer(t, s.send(t, done), "success succeeded")

		results := answerTo[[]wire.BundleResult](t, s.request(protocol.TriggerPath, bundleOf(slow, newRun("missing"), broken, quick, quick)))
		wantEqual(t, "the results", len(results), 5)
		wantAnswer(t, *results[0].Answer, "running")
		wantEqual(t, "the codes", []protocol.Code{results[1].Refusal.Code, results[2].Refusal.Code},
			[]protocol.Code{protocol.CodeUnknownHandler, protocol.CodeMalformed})
		wantEqual(t, "the outcome", s.follow(t, quick).Outcome, protocol.Succeeded)
		d.wantPayments(t, quick, "paid")
		g.open()
		wantEqual(t, "the outcome", s.follow(t, slow).Outcome, protocol.Succeeded)
		eventually(t, "an answer within the hold", func() bool {
			return answerTo[[]wire.BundleResult](t, s.request(protocol.TriggerPath, bundleOf(done)))[0].Answer.Status == protocol.StatusDuplicated
		})

		tooMany := bundleOf(slices.Repeat([]protocol.Trigger{newRun("pay")}, wire.MaxBundleItems+1)...)
		wantRefusal(t, s.request(protocol.TriggerPath, tooMany), http.StatusBadRequest, protocol.CodeMalformed, "at most 32")
		d.wantPayments(t, tooMany[0].Trigger)
	})
}

package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestARetryPassesOverTheStepsOfTheRunsBeforeIt(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, run := f.open(ledger.Config{}), dueRun("settle", time.Second)
		id := protocol.BatchID{TaskID: run.TaskID, TriggerTime: run.TriggerTime}
		// Each run of the chain gets one step further. The second shard is a step behind the first.
		for round := range 3 {
			for shard := range 2 {
				run.Narrow(id.Part, shard, 2)
				shardID, err := protocol.ParseBatchID(run.BatchID)
				f.check(err)
				a, answer, err := (ledger.Ledger{Store: l}).Claim(f.Context(), run, shardID, false, testPatience)
				if a == nil {
					f.Fatalf("the claim of %s got %+v, %v", run.BatchID, answer, err)
				}
				f.wantAnswer(a.Perform(func(ctx context.Context) error {
					for step := range round + 1 - shard {
						if err := payInStep(ctx, a, fmt.Sprint(step), fmt.Sprintf("shard %d step %d round %d", shard, step, round)); err != nil {
							f.Error(err)
						}
					}
					return errors.New("on purpose")
				}), protocol.StatusFailure, protocol.Failed)
			}
			retry := wire.Request{Part: wire.RetryPart(id.String()), TriggerTime: id.TriggerTime, Retries: id.String()}
			f.eventually("the retry to be stored", func() bool {
				answer, err := l.Sync(f.Context(), wire.Sync{Tasks: []wire.TaskSync{{TaskID: id.TaskID, Requests: []wire.Request{retry}}}})
				return err == nil && len(answer.Tasks[0].Stored) == 1
			})
			id.Part = retry.Part
		}
		f.want("SELECT note FROM payments ORDER BY note", "shard 0 step 0 round 0", "shard 0 step 1 round 1", "shard 0 step 2 round 2",
			"shard 1 step 0 round 1", "shard 1 step 1 round 2")
	})
}

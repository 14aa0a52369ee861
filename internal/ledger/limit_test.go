package ledger_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// In each round, all the executors claim at once: runs of several tasks, under two limits, in opposite orders.
func TestClaimsThatRaceTakeExactlyThePlacesThereAre(t *testing.T) {
	const executors, rounds, size = 3, 4, 2
	for _, s := range subjects(t)[1:] { // the model is for one goroutine
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			join := s.open(t)
			var members []member
			for range executors {
				members = append(members, join())
			}
			for round := range rounds {
				var mu sync.Mutex
				var claims sync.WaitGroup
				started := map[string]int{}
				for i := range 6 * executors {
					def := task.Default()
					def.ID, def.ExecutorMethod, def.Overlap = fmt.Sprint("task", i%5), "work", task.OverlapAllow
					def.Limit, def.LimitSize = fmt.Sprint("limit", round, i%2), size
					trigger := protocol.NewTrigger(def, time.Now().Add(-time.Hour).UnixMilli())
					trigger.Narrow(fmt.Sprintf("#%d-%d", round, i), 0, 1)
					claims.Go(func() {
						end, answer, code := members[i%executors].claim(trigger)
						mu.Lock()
						defer mu.Unlock()
						if end != nil {
							started[def.Limit]++
						} else if answer.Reason != protocol.ReasonLimit {
							t.Errorf("%s: %s", trigger.BatchID, words(answer, code))
						}
					})
				}
				claims.Wait()
				for i := range 2 {
					if name := fmt.Sprint("limit", round, i); started[name] != size {
						t.Errorf("%d attempts have started under %s, which has %d places", started[name], name, size)
					}
				}
			}
		})
	}
}

//go:build linux

package agent

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTwoAgentsShareALedger(t *testing.T) {
	t.Parallel()
	twoAgentsShareALedger(t, newSite(t, ""))
}

func twoAgentsShareALedger(t *testing.T, a *site) {
	a.write("handlers.yaml", "handlers:\n"+script("quick", `echo "$NACRON_BATCH_ID" >> quick`)+script("job", family))
	b := (&site{t: t, dir: a.start().dir, database: a.database}).start()

	// Each is asked for the same runs at the same time, as by two dispatchers.
	var want []string
	var asking sync.WaitGroup
	def := task.Default()
	def.ID, def.ExecutorMethod, def.Timeout, def.Overlap = "quick", "quick", 0, task.OverlapAllow
	for i, last := int64(0), trigger("quick").TriggerTime; i < 6; i++ {
		run := protocol.NewTrigger(def, last-i)
		run.Wait, want = true, append(want, run.BatchID)
		for _, s := range []*site{a, b} {
			asking.Go(func() { s.expect(run, "", 1, "") })
		}
	}
	asking.Wait()
	if got := strings.Fields(a.read("quick")); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the runs %v were started, want each of %v once", got, want)
	}

	// One cancels what the other is running.
	run := trigger("job")
	a.begin(run)
	if answer, err := b.agent.Trigger(t.Context(), run); err != nil || answer.Status != protocol.StatusRunning {
		t.Fatalf("the second agent answers %+v, %v", answer, err)
	}
	if answer, err := b.agent.Cancel(t.Context(), wire.Cancel{BatchID: run.BatchID}); err != nil || answer.Outcome != protocol.Cancelled {
		t.Fatalf("got %+v, %v", answer, err)
	}
	testproc.Eventually(t, "the attempt has ended", func() bool { return b.record(run).Attempts[0].EndedAt != 0 })
	if a.wantGone(familySize); b.record(run).Attempts[0].Failure != protocol.ReasonUnknown {
		t.Errorf("the record is %+v", b.record(run))
	}

	// One finds an attempt of the other's without a lease, as after a partition.
	a.write("started", "")
	run = trigger("job")
	a.begin(run)
	must(t, b.db.Exec("UPDATE nacron_attempt SET executor_id = 'gone' WHERE batch_id = ?", run.BatchID).Error)
	b.expect(run, protocol.ReasonUnknown, 1, "was lost during attempt 1")
	a.awaitGone(familySize)
	a.expect(run, protocol.ReasonUnknown, 1, "was lost during attempt 1")
	a.wantStarts(2)
}

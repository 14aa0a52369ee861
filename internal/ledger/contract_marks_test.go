package ledger_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// marks tells of the task's marks as "failed 2 at 5 over": the count, and the instant of the latest run.
func (t *trial) marks(since int64) string {
	var told []string
	for _, marks := range t.b.sync(wire.Sync{Marks: &wire.MarksQuery{Since: since}}).Marks {
		for i, mark := range []*wire.Mark{marks.Failed, marks.Slow, marks.Stuck} {
			if mark == nil || marks.TaskID != t.def.ID {
				continue
			}
			id, err := protocol.ParseBatchID(mark.BatchID)
			if err != nil || id.Sharded || time.Since(time.UnixMilli(mark.At)).Abs() > time.Minute {
				t.Fatalf("the mark is %+v", mark)
			}
			told = append(told, fmt.Sprintf("%s %d at %d", []string{"failed", "slow", "stuck"}[i], mark.Count, (id.TriggerTime-t.origin)/1000))
			if mark.Over {
				told = append(told, "over")
			}
		}
	}
	return strings.Join(told, " ")
}

func (t *trial) now() int64 { return t.a.sync(wire.Sync{}).Now }

// after waits until the ledger's clock has gone on by ms.
func (t *trial) after(ms int64) {
	for until := t.now() + ms; t.now() < until; {
		time.Sleep(time.Millisecond)
	}
}

func marksFailedRuns(t *trial) {
	t.def.RetryCount = 1
	t.start(t.a, t.trigger(1))(false)
	t.expect(t.marks(0), "") // it has a retry left
	t.start(t.a, t.trigger(1))(false)
	t.expect(t.marks(t.at(9999)), "failed 1 at 1")

	t.def.RetryCount = 0
	for index := range 3 {
		t.start(t.a, t.shard(2, index, 3))(index == 1)
	}
	t.expect(t.marks(0), "failed 2 at 2")

	cancelled := t.start(t.a, t.trigger(3))
	t.b.cancel(t.id(3, ""))
	cancelled(true)
	t.expect(t.marks(0), "failed 2 at 2")

	t.start(t.a, t.shard(4, 0, 2))(true)
	t.expect(t.marks(0), "failed 2 at 2")
	before := t.now()
	t.after(1)
	t.start(t.a, t.shard(4, 1, 2))(true)
	t.expect(t.marks(before), "failed 2 at 2 over")
	for deadline := time.Now().Add(time.Minute); t.marks(t.now()) != ""; {
		if time.Now().After(deadline) {
			t.Fatal("the ledger does not remember that the mark is over")
		}
	}
	t.expect(t.marks(before), "failed 2 at 2 over")

	t.start(t.a, t.trigger(5))(false)
	t.expect(t.marks(t.now()), "failed 3 at 5")
	part, _ := t.retry(5, "")
	t.expect(t.marks(0), "failed 3 at 5")
	retry := t.trigger(5)
	retry.Narrow(part, 0, 1)
	t.start(t.a, retry)(true)
	t.expect(t.marks(0), "failed 3 at 5 over")
}

func endsMarksByLaterRun(t *trial) {
	t.def.Overlap = task.OverlapAllow
	earlier := t.start(t.b, t.trigger(2))
	t.start(t.a, t.trigger(1))(false)
	earlier(true)
	t.expect(t.marks(0), "failed 1 at 1")

	// The first run after the mark counts, though a later one is at work.
	first, second := t.start(t.a, t.trigger(3)), t.start(t.b, t.trigger(4))
	first(true)
	t.expect(t.marks(0), "failed 1 at 1 over")
	second(false)

	// So does a later one while the first hangs, even if nobody asks before the next has started.
	hanging := t.start(t.a, t.trigger(5))
	t.start(t.b, t.trigger(6))(true)
	next := t.start(t.b, t.trigger(7))
	t.expect(t.marks(0), "failed 2 at 4 over")
	hanging(true)
	next(true)
}

func marksSlowRuns(t *trial) {
	t.def.WarnAfter = time.Millisecond
	zero, one := t.start(t.a, t.shard(1, 0, 2)), t.start(t.b, t.shard(1, 1, 2))
	t.a.slow()
	t.b.slow()
	t.expect(t.marks(0), "slow 1 at 1")
	zero(true)
	one(true)
	t.expect(t.marks(0), "slow 1 at 1")

	late := t.start(t.a, t.trigger(2))
	t.after(3)
	late(true)
	t.expect(t.marks(0), "slow 1 at 1") // its mark has yet to be written
	t.a.slow()
	t.expect(t.marks(0), "slow 2 at 2")

	t.def.WarnAfter = time.Hour
	t.start(t.a, t.trigger(3))(false)
	t.expect(t.marks(0), "failed 1 at 3 slow 2 at 2")
	t.start(t.a, t.trigger(4))(true)
	t.expect(t.marks(0), "failed 1 at 3 over slow 2 at 2 over")
}

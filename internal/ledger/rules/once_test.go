package rules

import (
	"testing"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestWhoeverEndsALostJobRecordsThatItsFateIsUnknown(t *testing.T) {
	key, later := Key{Time: 1000}, Moment{Now: 100_000}
	claim := func(instant int64, overlap task.Overlap) *Claim {
		return &Claim{Trigger: protocol.Trigger{TaskID: "t", TriggerTime: instant, ShardTotal: 1, RetryCount: 3, Overlap: overlap},
			Key: Key{Time: instant}, Executor: "a", WithoutTx: true}
	}
	for name, end := range map[string]func(*Records){
		"a takeover":    func(rec *Records) { claim(1000, task.OverlapQueue).Apply(rec, later) },
		"a cancel":      func(rec *Records) { (&Cancel{ID: protocol.BatchID{TaskID: "t", TriggerTime: 1000}}).Apply(rec, later) },
		"a pause":       func(rec *Records) { rec.halt(rec.run(key), later) },
		"a replacement": func(rec *Records) { claim(2000, task.OverlapReplace).Apply(rec, later) },
		"the next run":  func(rec *Records) { claim(2000, task.OverlapQueue).Apply(rec, later) },
		"a limit":       func(rec *Records) { (&Expire{TaskID: "t", Key: key}).Apply(rec, later) },
		"its own agent": func(rec *Records) { (&Disown{TaskID: "t", Attempt: *rec.Attempts[0]}).Apply(rec, later) },
	} {
		for _, once := range []bool{true, false} {
			rec, first := &Records{TaskID: "t"}, claim(1000, task.OverlapQueue)
			first.Once = once
			first.Apply(rec, Moment{Now: 1000})
			end(rec)
			r := rec.run(key)
			o := r.outcome(0)
			unknown := o != nil && o.Outcome == protocol.Failed && o.Reason == protocol.ReasonUnknown
			if unknown != once || (once && (len(r.attempts[0]) != 1 || len(rec.Decided) != 1 || rec.Task.Marks.Failed.Count != 1)) {
				t.Errorf("%s, with once %v: the outcome is %+v after %d attempts", name, once, o, len(r.attempts[0]))
			}
		}
	}
}

//go:build integration

package spring

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var (
	// The last two are in one order as bytes, and in the other as UTF-16.
	taskIDs = []string{"paced", "ｆ订单", "𠀀"}
	texts   = []string{"plain", "Plain ", "nul\x00", "\uFFFD00", "😀 <&> '\\ \u2028", "\x00" + strings.Repeat("\uFFFD", 8)}
)

type run struct {
	time  int64
	part  string
	total int
}

func (s *script) name(r run) run {
	s.runs[s.task] = append(s.runs[s.task], r)
	return r
}

func (s *script) newRun() run {
	s.now += 1000
	return s.name(run{s.now - pick[int64](s, 0, 0, 0, 3000), "", pick(s, 1, 1, 2, 3)})
}

// knownRun is most often one of the task's latest.
func (s *script) knownRun() run {
	runs := s.runs[s.task]
	if len(runs) == 0 {
		return s.newRun()
	}
	return runs[len(runs)-1-s.IntN(min(len(runs), pick(s, 1, 1, 2, 4, 100)))]
}

func (s *script) recent() int64 { return s.now - 500*s.Int64N(12) }

func (s *script) id(r run) protocol.BatchID {
	return protocol.BatchID{TaskID: s.task, TriggerTime: r.time, Part: r.part}
}

func (s *script) batchID() string {
	id := s.id(s.knownRun())
	id.Shard, id.Sharded = s.IntN(3), s.chance(30)
	if s.chance(15) {
		id.TriggerTime = s.recent()
	}
	return id.String()
}

func (s *script) trigger() protocol.Trigger {
	r := s.knownRun()
	switch n := s.IntN(100); {
	case n < 22:
		r = s.newRun()
	case n < 24:
		r.time = time.Now().UnixMilli() + 5*hour
	case n < 27:
		r.total++
	case n < 29:
		r.time = s.base - 120_000
	case n < 55 && s.task == "paced":
		r = run{itsNext, "", 1}
	}
	params := map[string]any{"failures": pick(s, 0, 0, 9), "echo": pick(s, texts...), "commit": s.chance(8)}
	t := protocol.Trigger{TaskID: s.task, TriggerTime: r.time, ExecutorMethod: "conformanceSteps", TimeoutMs: hour,
		RetryCount: pick(s, 0, 1, 3, 9), RetryDelayMs: pick(s, 0, 0, hour), RetryMaxDelayMs: pick(s, 0, 3*hour), WarnAfterMs: pick(s, 0, hour),
		Overlap:     pick(s, task.OverlapQueue, task.OverlapSkip, task.OverlapReplace, task.OverlapAllow, task.OverlapAllow),
		MaxParallel: pick(s, 0, 0, 1), Caller: pick(s, texts...), Elsewhere: s.chance(25), Children: taskIDs[s.IntN(4):]}
	t.Narrow(r.part, s.IntN(r.total), r.total)
	switch n := s.IntN(100); {
	case s.gated:
	case n < 25:
		t.ExecutorMethod = "conformanceWrite"
	case n < 45:
		params["steps"], params["failStep"] = []string{pick(s, texts...), pick(s, texts...)}, pick(s, texts...)
	}
	if t.Params = json.RawMessage(encode(params)); s.chance(50) {
		t.Position = s.position()
	}
	return t
}

// late is now and then in the future, where the ledger puts its own clock. That leaves little for the script's to do.
func (s *script) late(instant int64) int64 {
	if s.step > scriptSteps*9/10 && s.chance(10) {
		return forever
	}
	return instant
}

func (s *script) position() *protocol.Position {
	return &protocol.Position{Ended: pick(s, 0, 0, 0, 0, 0, s.knownRun().time), Seen: pick(s, 0, 0, 0, 0, 0, 0, 0, s.recent()),
		Next: pick(s, 0, 0, 0, 0, 0, 0, 0, s.knownRun().time), Latest: pick(s, 0, 0, 0, 0, 0, 0, 0, s.knownRun().time),
		Revision:    pick[int64](s, 7, itsRevision, itsRevision, itsRevision, itsRevision, itsRevision, itsRevision),
		ConfirmedAt: s.late(pick(s, 0, s.recent())), Settled: s.late(pick(s, 0, s.recent()-5000)), Reached: s.late(pick(s, 0, s.recent()))}
}

func (s *script) sync() wire.Sync {
	t := s.view(s.task)
	if t.Position = s.position(); s.chance(35) {
		s.now += 1000
		t.Report = &wire.Report{Source: pick(s, texts[:3]...), Definition: pick(s, texts[2:4]...), StartAt: pick(s, 0, s.base-5000),
			List: pick(s, "", "x", "x", "x-", "y"), StoredAt: pick[int64](s, 0, 1, 2, 3), Over: pick(s, "", "", "x")}
		for range 1 + s.IntN(3) {
			t.Report.Periods = append(t.Report.Periods,
				wire.Period{Schedule: pick(s, "", "hourly", "hourly", texts[4]), Since: s.late(s.recent()), ConfirmedAt: s.late(s.recent() + 2000)})
		}
	}
	if s.chance(25) {
		s.now += pick[int64](s, 0, 3000)
		from := s.recent()
		t.Skip = &wire.Skip{From: from, Through: s.late(from + 500*s.Int64N(6)), Undelivered: s.chance(30),
			Reason: pick(s, protocol.ReasonMisfire, protocol.ReasonMisfire, protocol.ReasonRescheduled), Cause: s.cause()}
	}
	if s.task == "paced" && s.chance(70) {
		t.Pace = &wire.Pace{DelayMs: 1, NotBefore: s.late(0)}
		if s.step > scriptSteps/2 && s.chance(20) {
			t.Pace.DelayMs = hour
		}
	}
	if s.chance(15) {
		t.Cancel = []int64{s.knownRun().time, s.recent()}
	}
	if r := s.knownRun(); r.part != "" && s.chance(30) {
		t.Withdraw = []wire.Withdrawal{{TriggerTime: r.time, Part: r.part, Cause: s.cause(),
			Reason: pick(s, protocol.ReasonDisabled, protocol.ReasonUpstream)}}
	}
	for range s.IntN(3) {
		r := s.knownRun()
		t.Done = append(t.Done, wire.PendingKey{TriggerTime: r.time, Part: r.part, Child: pick(s, "", pick(s, taskIDs...))})
	}
	for range pick(s, 0, 0, 1, 2) {
		t.Requests, t.IfRevision = append(t.Requests, s.request()), pick(s, nil, nil, &t.Position.Revision)
	}
	return wire.Sync{Tasks: []wire.TaskSync{t}}
}

func (s *script) cause() wire.Cause {
	return []wire.Cause{"", wire.NewCause("𠀀@1", wire.FateFailed)}[s.step%2]
}

func (s *script) request() wire.Request {
	if old := s.knownRun(); s.chance(65) {
		id := s.id(old).String()
		retry := run{old.time, wire.RetryPart(id), old.total}
		if s.pure.number(s.t, "SELECT COUNT(*) FROM nacron_batch WHERE task_id = ? AND trigger_time = ? AND part = ? AND outcome IN ('failed', 'cancelled')",
			s.task, old.time, old.part) > 0 || s.chance(10) {
			s.name(retry)
		}
		return wire.Request{Part: retry.part, TriggerTime: old.time, Retries: id}
	}
	n := s.IntN(20)
	r := wire.Request{Part: fmt.Sprint([]string{"#asked-", string(wire.KindRerun)}[n%2], n), Since: pick(s, 0, s.recent(), forever),
		Params: pick(s, nil, json.RawMessage(`{"n": 1.50, "big": 12345678901234567890123, "text": `+encode(pick(s, texts...))+`}`))}
	if s.chance(85) {
		r.TriggerTime = s.name(run{s.recent(), r.Part, pick(s, 1, 2)}).time
	}
	if s.chance(40) {
		r.Parent = &protocol.Parent{BatchID: "𠀀@1", Results: []json.RawMessage{[]byte("null"), []byte(encode(texts))}[:s.IntN(3)]}
	}
	return r
}

func (s *script) notes() (all wire.Notes) {
	for range 1 + s.IntN(4) {
		all.Notes = append(all.Notes, wire.Note{TaskID: pick(s, taskIDs...), Key: pick(s, texts...), Action: "run", BatchID: pick(s, "", s.batchID()),
			User: strings.Repeat(pick(s, texts...), pick(s, 1, 100)), Detail: pick(s, texts...) + strings.Repeat("\uFFFD", pick(s, 0, 700))})
	}
	return all
}

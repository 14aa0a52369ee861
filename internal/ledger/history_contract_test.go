package ledger_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// TestHistoryContract holds every store to the same answers. The model keeps no history.
func TestHistoryContract(t *testing.T) {
	clauses := []struct {
		name string
		test func(*trial)
	}{
		{"mixed", readsMixedRuns}, // first, since it charts all the ledger's runs
		{"retry", showsRetry}, {"states", tellsOpenStates}, {"attempts", detailsAttempts}, {"shards", detailsShards},
		{"request", detailsRequest}, {"stretch", detailsStretch}, {"text", mendsText}, {"chart", chartsOneTask},
		{"notes", keepsNotesOnce},
		{"finding notes", findsNotes},
	}
	for _, s := range subjects(t) {
		if s.name == "model" {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			join := s.open(t)
			a, b := join(), join()
			begin := func(t *testing.T, name string) *trial {
				def := task.Default()
				def.ID, def.ExecutorMethod, def.RetryDelay, def.Overlap = name, "work", 0, task.OverlapAllow
				return &trial{t, join, a, b, def, time.Now().Add(-time.Hour).Unix() * 1000}
			}
			for _, clause := range clauses {
				t.Run(clause.name, func(t *testing.T) { clause.test(begin(t, clause.name)) })
			}
			t.Run("ledger", func(t *testing.T) { tellsLedgersApart(begin(t, "ledger"), s.open(t)()) })
		})
	}
}

func storeOf(m member) ledger.Ledger { return m.(storeMember).l }

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) historyAt(m member, h wire.History) wire.HistoryAnswer {
	t.Helper()
	answer, err := history.Read(t.Context(), storeOf(m).History(), h)
	t.must(err)
	return answer
}

func (t *trial) history(h wire.History) wire.HistoryAnswer {
	t.Helper()
	return t.historyAt(t.b, h)
}

// tell writes runs as "3#a failed, 1-2 skipped, 0 running".
func (t *trial) tell(runs ...wire.RunSummary) string {
	var parts []string
	for _, r := range runs {
		part := fmt.Sprint((r.TriggerTime-t.origin)/1000, strings.TrimPrefix(r.BatchID, fmt.Sprint(t.def.ID, "@", r.TriggerTime)))
		if r.Through != 0 {
			part += fmt.Sprint("-", (r.Through-t.origin)/1000)
		}
		if r.Running {
			part += " running"
		}
		parts = append(parts, strings.TrimSpace(fmt.Sprint(part, " ", r.Outcome)))
	}
	return strings.Join(parts, ", ")
}

// list follows a query to its last page.
func (t *trial) list(q wire.RunsQuery) string {
	t.Helper()
	var runs []wire.RunSummary
	for q.TaskID = t.def.ID; ; {
		page := t.history(wire.History{Runs: &q})
		if runs = append(runs, page.Runs...); len(page.Runs) > q.Limit || (page.Next != "" && page.Next == q.Before) {
			t.Fatalf("%+v got %d runs, and the next %q", q, len(page.Runs), page.Next)
		}
		if q.Before = page.Next; page.Next == "" {
			return t.tell(runs...)
		}
	}
}

func (t *trial) part(second int, part string, shard, total int) protocol.Trigger {
	trigger := t.trigger(second)
	trigger.Narrow(part, shard, total)
	return trigger
}

func (t *trial) ask(second int, parts ...string) {
	var requests []wire.Request
	for _, part := range parts {
		requests = append(requests, wire.Request{Part: part, TriggerTime: t.at(second), Since: t.at(second + 60)})
	}
	t.store(requests...)
}

// store repeats a write that a slow machine has dropped, as a dispatcher would.
func (t *trial) store(requests ...wire.Request) {
	t.until("the requests are stored", func() bool { return len(t.sync(wire.TaskSync{Requests: requests}).Stored) == len(requests) })
}

func (t *trial) skipStretch(from, through int) {
	t.until("the stretch is recorded", func() bool {
		position := &protocol.Position{Revision: t.report("v1", t.period("A", 0, 0)).Revision}
		skip := &wire.Skip{From: t.at(from), Through: t.at(through), Reason: protocol.ReasonMisfire}
		return len(t.sync(wire.TaskSync{Position: position, Skip: skip, Runs: []int64{skip.From}}).Runs) == 1
	})
}

func (t *trial) until(what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// perform makes an attempt that has no transaction, and keeps a log with it.
func (t *trial) perform(trigger protocol.Trigger, log string, work func(*ledger.Attempt) error) {
	t.Helper()
	id, err := protocol.ParseBatchID(trigger.BatchID)
	t.must(err)
	attempt, answer, err := storeOf(t.a).Claim(t.Context(), trigger, id, false, time.Minute)
	if attempt == nil {
		t.Fatalf("%s did not start: %+v, %v", trigger.BatchID, answer, err)
	}
	attempt.Perform(func(context.Context) error { return work(attempt) })
	t.must(attempt.SaveLog(t.Context(), log))
}

func failing(message string) func(*ledger.Attempt) error {
	return func(*ledger.Attempt) error { return errors.New(message) }
}

func leaving(result string) func(*ledger.Attempt) error {
	return func(a *ledger.Attempt) error { a.SetResult(result); return nil }
}

func tellsLedgersApart(t *trial, stranger member) {
	a, b, other := t.historyAt(t.a, wire.History{}), t.historyAt(t.join(), wire.History{}), t.historyAt(stranger, wire.History{})
	if a.Ledger == "" || a.Ledger != b.Ledger || a.Ledger == other.Ledger {
		t.Errorf("two members of a ledger call it %q and %q, and that of another says %q", a.Ledger, b.Ledger, other.Ledger)
	}
	if age := time.Duration(a.Now-a.PrunedBefore) * time.Millisecond; age < contractRetention || age > contractRetention+time.Hour {
		t.Errorf("the horizon is %s before now", age)
	}
}

func keepsNotesOnce(t *trial) {
	first := wire.Note{TaskID: "notes", Key: "k", User: "张三", Action: "run", BatchID: "notes@1#a", Detail: "a\x00'?\" nacron_note"}
	t.must(storeOf(t.a).Note(t.Context(), nil))
	t.must(storeOf(t.a).Note(t.Context(), []wire.Note{first, {TaskID: "notes", Key: "k", User: "twin", Action: "run"}}))
	read := func(taskID string, limit int) wire.HistoryAnswer {
		return t.history(wire.History{Notes: &wire.NotesQuery{TaskID: taskID, Limit: limit}})
	}
	stored := read("notes", 10)
	if first.At = stored.Notes[0].At; len(stored.Notes) != 1 || stored.Notes[0] != first || first.At > stored.Now || first.At < stored.Now-60_000 {
		t.Fatalf("at %d the notes are %+v", stored.Now, stored.Notes)
	}
	t.until("the clock has moved", func() bool { return read("", 1).Now > first.At })
	t.must(storeOf(t.b).Note(t.Context(), []wire.Note{{TaskID: "notes", Key: "k", User: "again", Action: "cancel"},
		{TaskID: "notes", Key: "K", User: "b", Action: "pause"}, {TaskID: "other", Key: "k", User: "c", Action: "resume"}}))
	users := func(a wire.HistoryAnswer) (all string) {
		for _, n := range a.Notes {
			all += n.User + " "
		}
		return all
	}
	t.expect(users(read("notes", 10)), "b 张三 ")
	t.expect(users(read("notes", 1)), "b ")
	t.expect(users(read("", 10)), "c b 张三 ")
	t.expect(users(read("none", 10)), "")
}

func findsNotes(t *trial) {
	now := t.history(wire.History{}).Now
	notes := []wire.Note{{TaskID: "found", Key: "cancel", Action: "cancel", BatchID: "found@1", At: now - 9000},
		wire.Span{State: wire.SpanOff, From: 1, Until: now - 8000}.Note("found"), {TaskID: "found", Key: "ahead", Action: "pause", At: now + 3_600_000}}
	for i := range 1200 {
		notes = append(notes, wire.Note{TaskID: "found", Key: fmt.Sprint(i), Action: "run", BatchID: "found@10", At: now - 5000 + int64(i)})
	}
	for some := range slices.Chunk(notes, wire.MaxNotes) {
		t.must(storeOf(t.a).Note(t.Context(), some))
	}
	keys := func(q wire.NotesQuery) (all string) {
		answer := t.history(wire.History{Notes: &q})
		for _, n := range answer.Notes {
			if all += n.Key + " "; n.At > answer.Now {
				t.Errorf("%+v is from the future", n)
			}
		}
		return all
	}
	t.expect(keys(wire.NotesQuery{TaskID: "found", Limit: 2}), "ahead 1199 ")
	t.expect(keys(wire.NotesQuery{TaskID: "found", Limit: 5, BatchID: "found@1"}), "cancel ")
	t.expect(keys(wire.NotesQuery{TaskID: "found", Limit: 2, From: now - 9000}), "cancel 0 ")
	t.expect(keys(wire.NotesQuery{Limit: 2, From: now - 8999}), "0 1 ")
	t.expect(keys(wire.NotesQuery{TaskID: "found", Limit: 5, Spans: true, From: now - 8000}), notes[1].Key+" ")
	t.expect(keys(wire.NotesQuery{TaskID: "found", Limit: 5, Spans: true, From: now - 7999}), "")
}

func mendsText(t *trial) {
	t.def.RetryCount = 1
	first := t.trigger(1)
	first.Caller = "caller \xff"
	t.perform(first, "log \xff", failing("bad \xff"+strings.Repeat("长", 600)))
	t.perform(t.trigger(2), "", leaving("\"\xff\""))
	answer := t.history(wire.History{Run: t.trigger(1).BatchID, Runs: &wire.RunsQuery{TaskID: t.def.ID, Limit: 5}})
	if short := answer.Runs[1].Error; len(short) > 512 || !strings.HasSuffix(short, "长…") || len(answer.Run.Error) < 1800 {
		t.Errorf("the error is %q in a list, and %q alone", short, answer.Run.Error)
	}
	attempt := answer.Run.Shards[0].Attempts[0]
	t.expect(attempt.Caller+", "+strings.TrimSuffix(attempt.Log, "\uFFFD"), "caller \uFFFD, log ") // Redis stores no such byte
	second := t.history(wire.History{Run: t.trigger(2).BatchID})
	t.expect(string(second.Run.Shards[0].Result), "\"\uFFFD\"")
	// JSON changes exactly the texts that are not valid.
	var decoded wire.HistoryAnswer
	encoded, err := json.Marshal(answer)
	t.must(errors.Join(err, json.Unmarshal(encoded, &decoded)))
	t.expect(fmt.Sprint(*answer.Run, answer.Runs), fmt.Sprint(*decoded.Run, decoded.Runs))
}

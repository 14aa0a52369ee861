package rules_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const generatedFile = "testdata/generated.txt"

var stories = flag.Int("stories", 0, "make up "+generatedFile+" anew, with this many stories")

type object = map[string]any

// story makes up steps that fit the state which the earlier ones have left. Its instants are round, so that two often
// meet and the edge of each comparison is tried.
type story struct {
	*world
	*rand.Rand
	// task has the fields that its triggers share, until an edit.
	task object
	text string
}

func generate(t *testing.T, stories int) string {
	text := fmt.Sprintf("# Made up by go test -run TestVectors -stories %d. Add your own cases to the other files.\n", stories)
	for seed := range stories {
		s := &story{world: newWorld(t), Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		s.edit()
		s.do("sync", object{"report": s.report()})
		moves := []func(){s.wait, s.wait, s.wait, s.start, s.start, s.start, s.start, s.start, s.end, s.end, s.end, s.end,
			s.tell, s.tell, s.tell, s.look, s.disturb, s.disturb}
		for range 40 {
			pick(s, moves...)()
		}
		text += fmt.Sprintf("\n== seed %d\n%s", seed, s.text)
	}
	return text
}

func pick[T any](s *story, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *story) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *story) do(verb string, argument any) {
	line := verb + " " + s.encode(s.plain(argument))
	s.text += line + "\n" + s.step(line)
}

func (s *story) records() *rules.Records { return s.tasks["t"] }

// instant is seldom still to come.
func (s *story) instant() int64 {
	return s.moment.Now/1000*1000 - pick[int64](s, 0, 0, 0, 1000, 1000, 2000, 3000, 5000, -1000)
}

// run returns one that the ledger knows of, as a rule.
func (s *story) run() protocol.BatchID {
	ids := []protocol.BatchID{{TaskID: "t", TriggerTime: s.instant(), Part: pick(s, "", "", "", "", "#rerun-x", "#x")}}
	for _, a := range s.records().Attempts[max(0, len(s.records().Attempts)-3):] {
		ids = append(ids, protocol.BatchID{TaskID: "t", TriggerTime: a.Time, Part: a.Part})
	}
	for _, k := range s.records().Pending {
		ids = append(ids, protocol.BatchID{TaskID: "t", TriggerTime: k.TriggerTime, Part: k.Part})
	}
	if s.oneIn(3) {
		return ids[0]
	}
	return pick(s, ids...)
}

func (s *story) edit() {
	s.task = object{"overlap": pick(s, "queue", "skip", "replace", "allow"), "retryCount": s.IntN(3), "shardTotal": pick(s, 1, 1, 2, 3),
		"maxParallel": pick(s, 0, 0, 0, 1, 2), "warnAfterMs": pick(s, 0, 1000), "withoutTx": s.oneIn(3), "children": pick(s, nil, nil, []string{"c"})}
}

func (s *story) wait() {
	s.do("at", s.moment.Now+pick[int64](s, 500, 1000, 1000, 1000, 2000, 2000, 10_000, 15_000, 60_000))
}

func (s *story) position() *protocol.Position {
	t := s.records().Task
	p := &protocol.Position{Revision: t.Revision}
	switch s.IntN(16) {
	case 0:
		p.Revision--
	case 1:
		p.Seen, p.Latest = t.Settled+pick[int64](s, 0, 0, 1), t.Latest+pick[int64](s, 0, 0, 1)
	case 2:
		p.Ended = s.run().TriggerTime
	case 3:
		p.Next = pick(s, t.Next, s.instant())
	case 4, 5, 6:
		p.Settled, p.Reached, p.ConfirmedAt = s.instant()-2000, s.instant(), s.instant()
	}
	return p
}

func (s *story) start() {
	id, claim, total := s.run(), maps.Clone(s.task), s.task["shardTotal"].(int)
	id.Shard, id.Sharded = s.IntN(total), total > 1
	claim["batchId"], claim["executor"], claim["elsewhere"] = id.String(), pick(s, "", "b"), s.oneIn(6)
	if !s.oneIn(3) {
		claim["position"] = s.position()
	}
	s.do("claim", claim)
}

func (s *story) end() {
	rec := s.records()
	hasOutcome := func(a *rules.Attempt) bool {
		return slices.ContainsFunc(rec.Outcomes, func(o *rules.Outcome) bool { return o.Key == a.Key })
	}
	attempts := slices.DeleteFunc(slices.Clone(rec.Attempts), func(a *rules.Attempt) bool {
		return (a.FailedAt > 0 || (a.Failure == "" && hasOutcome(a))) && !s.oneIn(8)
	})
	if len(attempts) == 0 {
		s.start()
		return
	}
	a, result := pick(s, attempts...), pick(s, "", "[1]")
	end := object{"batchId": a.BatchID, "shardTotal": a.ShardTotal, "attempt": a.Number, "result": result}
	if s.oneIn(4) && !hasOutcome(a) { // a frozen attempt may commit after it was taken for lost
		s.do("outcome", end)
		return
	}
	end["executor"], end["retryCount"] = a.Executor, s.task["retryCount"]
	if failure := pick(s, "", "error", "error", "error", "timeout", "timeout", "partial", "interrupted", "lost"); failure != "" {
		end["failure"], end["error"], end["result"] = failure, "why", ""
		end["lingeredMs"] = pick(s, 0, 0, 0, 1, 2000)
	}
	s.do("finish", end)
}

func (s *story) report() *wire.Report {
	r := &wire.Report{Source: pick(s, "s", "s", "z"), Definition: pick(s, "d", "d", "e"), List: pick(s, "", "k", "k", "k-", "l"),
		Over: pick(s, "", "", "", "k"), StoredAt: pick[int64](s, 0, 1, 2, 3), StartAt: pick[int64](s, 0, 0, 2000)}
	for n, since := 1+s.IntN(3), s.instant()-3000; n > 0; n-- {
		next := since + pick[int64](s, 0, 1000, 2000)
		r.Periods, since = append(r.Periods, wire.Period{Schedule: pick(s, "A", "A", "B", ""), Since: since, ConfirmedAt: next + 1000}), next
	}
	return r
}

func (s *story) request() wire.Request {
	if id := s.run(); !s.oneIn(3) {
		if outcomes := s.records().Outcomes; len(outcomes) > 0 {
			o := pick(s, outcomes...)
			id.TriggerTime, id.Part = o.Time, o.Part
		}
		return wire.Request{Part: wire.RetryPart(id.String()), TriggerTime: id.TriggerTime, Retries: id.String()}
	}
	return wire.Request{Part: pick(s, "#x", "#y", "#rerun-x"), TriggerTime: pick(s, 0, s.instant()), Since: pick(s, 0, s.instant())}
}

func (s *story) tell() {
	sync := wire.TaskSync{Position: s.position()}
	for range 1 + s.IntN(2) {
		switch id := s.run(); s.IntN(9) {
		case 0, 1:
			sync.Report, sync.IfRevision = s.report(), pick(s, nil, nil, &sync.Position.Revision)
		case 2:
			from := s.instant() - 2000
			sync.Skip = &wire.Skip{From: from, Through: from + pick[int64](s, 0, 2000, 5000), Reason: protocol.ReasonMisfire, Undelivered: s.oneIn(3)}
		case 3:
			sync.Cancel = []int64{id.TriggerTime}
		case 4:
			sync.Pace = &wire.Pace{DelayMs: 1000, NotBefore: pick(s, 0, s.instant())}
		case 5, 6:
			sync.Requests = append(sync.Requests, s.request())
		case 7:
			if id.Part != "" {
				sync.Withdraw = []wire.Withdrawal{{TriggerTime: id.TriggerTime, Part: id.Part, Reason: pick(s, protocol.ReasonDisabled, protocol.ReasonCatchUp)}}
			}
		case 8:
			sync.Done = []wire.PendingKey{{TriggerTime: id.TriggerTime, Part: id.Part, Child: pick(s, "", "c")}}
		}
	}
	s.do("sync", sync)
}

func (s *story) look() {
	switch s.IntN(5) {
	case 0:
		s.do("history", wire.History{Run: s.run().String()})
	case 1:
		s.do("history", wire.History{Runs: &wire.RunsQuery{TaskID: "t", Limit: 1 + s.IntN(3), To: pick(s, 0, s.instant())}})
	case 2:
		s.do("review", "t")
		s.do("marks", wire.MarksQuery{Since: pick(s, 0, s.instant())})
	default:
		s.do("view", wire.TaskSync{After: s.instant() - 1000, Through: s.instant(), Runs: []int64{s.run().TriggerTime}, Pending: true,
			Requests: []wire.Request{s.request()}})
	}
}

func (s *story) disturb() {
	switch id := s.run(); s.IntN(12) {
	case 0, 1, 2:
		s.do("lease", object{pick(s, "a", "b"): s.moment.Now + pick[int64](s, -1, 0, 2000, 100_000)})
	case 3:
		s.do("grace", pick(s, 0, 2000))
	case 4:
		s.do("pruned", max(s.moment.PrunedBefore, s.instant()-2000))
	case 5, 6, 7:
		if id.Sharded = s.oneIn(3); id.Sharded {
			id.Shard = s.IntN(3)
		}
		s.do("cancel", id.String())
	case 8:
		s.do("slow", id.String())
	case 9:
		s.do("abandoned", object{"batchId": id.String(), "returned": s.oneIn(3)})
	case 10:
		s.do("forgotten", object{"executor": pick(s, "a", "b"), "atWork": []string{id.String()}})
		s.do("disown", nil)
	case 11:
		s.edit()
	}
}

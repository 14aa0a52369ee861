//go:build integration

package spring

import (
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (s *script) view(taskID string) wire.TaskSync {
	t := wire.TaskSync{TaskID: taskID, After: pick(s, 0, s.recent()), Through: pick(s, 0, s.recent(), forever),
		Runs: []int64{s.recent(), s.knownRun().time}, Pending: s.chance(60)}
	t.Instants, t.Results = t.Runs[s.step%3:], s.step%2 == 0
	return t
}

// read compares the two ledgers' rows, and then what Go and Java make of the mixed one's.
func (s *script) read() {
	if !s.gated && (s.chance(30) || s.step == scriptSteps) {
		rows := s.pure.rows(s.t)
		s.see(fmt.Sprint(rows))
		s.found(differ("the rows", rows, s.mixed.rows(s.t)))
	}

	sync := wire.Sync{Sources: texts[:3], Pending: true}
	for _, id := range taskIDs {
		sync.Tasks = append(sync.Tasks, s.view(id))
	}
	// The next claim should have reviews to make too. A sync makes its own in both ledgers, before any is asked twice.
	if s.chance(50) {
		sync.Marks = &wire.MarksQuery{Since: pick(s, 0, 0, forever)}
		s.send("sync", wire.Sync{Marks: sync.Marks})
	}
	s.ask("sync", sync)

	runs := &wire.RunsQuery{TaskID: s.task, Limit: pick(s, 1, 3, 1000), From: pick(s, 0, s.recent()-6000), To: pick(s, 0, s.recent()),
		Outcome: pick(s, "", "", "", protocol.Succeeded, protocol.Failed, protocol.Skipped, protocol.Cancelled)}
	query := wire.History{Runs: runs, Run: s.batchID(), Recent: &wire.RecentQuery{TaskIDs: taskIDs, Count: pick(s, 1, 4, 20)},
		Chart: &wire.ChartQuery{TaskID: pick(s, "", s.task), From: pick(s, s.base, s.recent()), StepMs: pick(s, 1000, 7000, 300*24*hour), Buckets: 5, Stretches: true},
		Notes: &wire.NotesQuery{TaskID: pick(s, "", s.task), Limit: pick(s, 2, 200)}}
	for range 4 {
		runs.Before, _ = s.ask("history", query)["next"].(string)
		query = wire.History{Runs: runs, Run: s.batchID()}
	}
}

func (s *script) ask(route string, request any) map[string]any {
	began := time.Now()
	answer, difference := s.readsDiffer(route, encode(request))
	s.noteStall(route, encode(request), began)
	if s.found(difference); difference == "" && fmt.Sprint(answer["http"]) != "200" {
		s.t.Fatalf("step %d: %s %s: %v", s.step, route, encode(request), answer)
	}
	return answer
}

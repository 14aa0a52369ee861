package executor

import (
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// shortRun is the longest that a run of a short task takes.
	shortRun = time.Second
	// maxPaces bounds each of the two generations of scores. A task that is forgotten is looked up in the ledger.
	maxPaces = 10_000
	// recalledRuns is how many of a task's runs are read from the ledger.
	recalledRuns = 5
)

// pace is what is known of how long a task's runs take.
type pace int

const (
	unknown pace = iota
	short
	long
)

// paces has a score for the tasks and the methods that were seen last: above 0 for short, and below 0 for long.
type paces struct{ recent, older map[paceKey]int8 }

// paceKey has one of its two fields.
type paceKey struct{ taskID, method string }

func (p *paces) score(key paceKey) (int8, bool) {
	score, known := p.recent[key]
	if !known {
		score, known = p.older[key]
	}
	return score, known
}

func (p *paces) set(key paceKey, score int8) {
	if p.recent == nil || len(p.recent) >= maxPaces {
		p.older, p.recent = p.recent, map[paceKey]int8{}
	}
	p.recent[key] = score
}

// add lets a task that has been short three times stay so through one long run, which may be the database's fault.
func (p *paces) add(key paceKey, took time.Duration) {
	switch score, _ := p.score(key); {
	case took <= shortRun && score == -1:
		p.set(key, 1)
	case took <= shortRun:
		p.set(key, min(score+1, 3))
	case score == 3:
		p.set(key, 1)
	default:
		p.set(key, -2)
	}
}

func (p *paces) record(t *protocol.Trigger, took time.Duration) {
	p.add(paceKey{taskID: t.TaskID}, took)
	p.add(paceKey{method: t.ExecutorMethod}, took)
}

func (p *paces) learn(taskID string, runs []time.Duration) {
	if p.knows(taskID) {
		return
	}
	p.set(paceKey{taskID: taskID}, 0)
	for _, took := range runs {
		p.add(paceKey{taskID: taskID}, took)
	}
}

func (p *paces) knows(taskID string) bool {
	_, known := p.score(paceKey{taskID: taskID})
	return known
}

func (p *paces) of(t *protocol.Trigger) pace {
	pace := p.by(paceKey{taskID: t.TaskID})
	if pace == unknown && t.TimeoutMs > 0 && t.TimeoutMs <= shortRun.Milliseconds() {
		return short
	}
	return pace
}

func (p *paces) ofMethod(t *protocol.Trigger) pace { return p.by(paceKey{method: t.ExecutorMethod}) }

func (p *paces) by(key paceKey) pace {
	switch score, _ := p.score(key); {
	case score > 0:
		return short
	case score < 0:
		return long
	}
	return unknown
}

// takeSlot returns nil if there is no room. Before it turns away a task that this process has not run, as after a
// restart, it asks the ledger whether that has been short.
func (r *runner) takeSlot(joined *slot) *slot {
	t := joined.trigger
	if s := r.capacity.wait(joined, slotPatience); s != nil || !r.capacity.needsHistory(t) {
		return s
	}
	runs, err := r.recall(t.TaskID)
	if err != nil {
		r.log.Debug("could not read how long a task's runs have taken", "taskId", t.TaskID, "error", err)
		return nil
	}
	r.capacity.learn(t.TaskID, runs)
	return r.capacity.take(t, 0)
}

// recall returns how long the task's last runs took, oldest first.
func (r *runner) recall(taskID string) (runs []time.Duration, err error) {
	ctx, cancel := context.WithTimeout(r.life.work, slotPatience)
	defer cancel()
	leave, err := r.budget.Enter(ctx, budget.Scheduling)
	if err != nil {
		return nil, err
	}
	defer leave()
	past, err := history.Read(ctx, r.ledger.History(), wire.History{Recent: &wire.RecentQuery{TaskIDs: []string{taskID}, Count: recalledRuns}})
	for _, run := range slices.Backward(past.Recent[taskID]) {
		took := time.Duration(run.FinishedAt-run.StartedAt) * time.Millisecond
		if run.StartedAt != 0 && (run.Outcome == protocol.Succeeded || took > shortRun) {
			runs = append(runs, took)
		}
	}
	return runs, err
}

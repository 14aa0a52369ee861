package planner

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/wire"
)

const (
	// A dispatcher keeps a fact for each factEveryMs. Of those that a check has confirmed it keeps fewer as they age.
	factEveryMs = 1000
	maxFacts    = 48
	// sampled is how many tasks are read to tell when a ledger was last used.
	sampled = 20
	// A check reads up to runsAtWork live runs, in equal shares of up to tasksAtWork tasks.
	tasksAtWork, runsAtWork = 50, 800
)

// fact is something that a ledger has been seen to hold of a task, and so must go on holding. A ledger that lacks it is
// another, or has lost its last commits.
type fact struct {
	taskID string
	// at is when it was seen.
	at int64
	// The scheduled run at instant has an outcome. Once finishedAt is known, one that was made again does not count.
	instant, finishedAt int64
	// None of these ever falls.
	revision, settled, confirmedAt int64
	checked                        bool
}

// memory is what a dispatcher knows a ledger by.
type memory struct {
	// id is empty if its executors do not tell it.
	id string
	// facts are oldest first.
	facts []fact
}

// evidence is an instance's answer to a check.
type evidence struct {
	id           string
	prunedBefore int64
	tasks        map[string]*wire.TaskState
	// lastUse is about the task that a dispatcher has sent or confirmed there most lately.
	lastUse fact
}

func evidenceOf(answer *wire.SyncAnswer) *evidence {
	v := &evidence{id: answer.Ledger, prunedBefore: answer.PrunedBefore, tasks: map[string]*wire.TaskState{}}
	for i, state := range answer.Tasks {
		v.tasks[state.TaskID] = &answer.Tasks[i]
		if state.Definition != off && state.ConfirmedAt > v.lastUse.at {
			v.lastUse = fact{taskID: state.TaskID, at: state.ConfirmedAt, confirmedAt: state.ConfirmedAt}
		}
	}
	return v
}

// finishedAt is 0 if the evidence has no outcome of the fact's run.
func (v *evidence) finishedAt(f fact) int64 {
	for _, run := range v.tasks[f.taskID].Runs {
		if run.TriggerTime <= f.instant && f.instant <= run.Through && run.Outcome != "" {
			return run.FinishedAt
		}
	}
	return 0
}

// lacks needs a fact that the check asked about.
func (v *evidence) lacks(f fact) bool {
	state := v.tasks[f.taskID]
	switch {
	case f.at < v.prunedBefore || (f.instant != 0 && f.instant < v.prunedBefore):
		return false
	case f.instant != 0:
		return v.finishedAt(f) == 0 || (f.finishedAt != 0 && f.finishedAt != v.finishedAt(f))
	}
	return state.Revision < f.revision || state.Settled < f.settled || state.ConfirmedAt < f.confirmedAt
}

func (m *memory) hasID(v *evidence) bool { return m.id == "" || v.id == "" || m.id == v.id }

// fits reports whether the evidence is of this ledger, with nothing lost.
func (m *memory) fits(v *evidence) bool { return m.hasID(v) && !slices.ContainsFunc(m.facts, v.lacks) }

func (m *memory) copy() memory { return memory{m.id, slices.Clone(m.facts)} }

// note remembers an outcome. The last of each second stands for those before it.
func (m *memory) note(f fact) {
	if n := len(m.facts) - 1; n >= 0 && f.instant != 0 && m.facts[n].instant != 0 && !m.facts[n].checked && m.facts[n].at/factEveryMs == f.at/factEveryMs {
		m.facts = m.facts[:n]
	}
	if len(m.facts) >= maxFacts {
		m.facts = slices.Delete(m.facts, maxFacts/2, maxFacts/2+1)
	}
	m.facts = append(m.facts, f)
}

// confirm takes in evidence that has all of the facts that were asked about. Of those it keeps enough to tell, within
// about half, how far a ledger has gone back.
func (m *memory) confirm(asked []fact, v *evidence, now int64) {
	for i, f := range m.facts {
		if slices.Contains(asked, f) {
			m.facts[i].checked, m.facts[i].finishedAt = true, v.finishedAt(f)
		}
	}
	m.facts = slices.DeleteFunc(m.facts, func(f fact) bool { return f.at < v.prunedBefore })
	for i := len(m.facts) - 2; i > 0; i-- {
		if next := m.facts[i+1]; m.facts[i].checked && next.checked && next.at-m.facts[i-1].at < now-next.at {
			m.facts = slices.Delete(m.facts, i, i+1)
		}
	}
}

// keptThrough returns an instant up to which the ledger that gave v has lost nothing, or 0 if none is known. It goes by
// outcomes that were not made again.
func keptThrough(facts []fact, v *evidence) (through int64) {
	for _, f := range facts {
		if f.finishedAt != 0 && f.finishedAt == v.finishedAt(f) {
			through = max(through, f.finishedAt)
		}
	}
	return through
}

// question asks about the facts, and about when the tasks were last confirmed. It reads the working tracks' runs too: a
// ledger that has gone back may have an attempt as live that has ended, and only its own executor can tell.
func question(env string, facts []fact, taskIDs []string, working []*track) *wire.Sync {
	asks := map[string]wire.TaskSync{}
	for _, id := range taskIDs {
		asks[id] = wire.TaskSync{TaskID: id}
	}
	for _, f := range facts {
		ask := wire.TaskSync{TaskID: f.taskID, Runs: asks[f.taskID].Runs}
		if f.instant != 0 && !slices.Contains(ask.Runs, f.instant) {
			ask.Runs = append(ask.Runs, f.instant)
		}
		asks[f.taskID] = ask
	}
	for _, t := range working {
		ask := wire.TaskSync{TaskID: t.task.job.id, Runs: asks[t.task.job.id].Runs, Pending: t.requested.get().runs.any((*run).worksElsewhere)}
		for _, r := range t.scheduled.open {
			if r.worksElsewhere() && len(ask.Runs) < runsAtWork/len(working) {
				ask.Runs = append(ask.Runs, r.time)
			}
		}
		asks[ask.TaskID] = ask
	}
	tasks := slices.AppendSeq([]wire.TaskSync{}, maps.Values(asks))
	slices.SortFunc(tasks, func(x, y wire.TaskSync) int { return strings.Compare(x.TaskID, y.TaskID) })
	return &wire.Sync{Env: env, Ledger: true, Tasks: tasks}
}

// sample returns the first few of the tasks that are on.
func sample(tracks []*track) (ids []string) {
	for _, t := range tracks {
		if j := t.task.job; j.definition != off && (len(ids) < sampled || j.id < ids[len(ids)-1]) {
			i, _ := slices.BinarySearch(ids, j.id)
			ids = slices.Insert(ids, i, j.id)[:min(len(ids)+1, sampled)]
		}
	}
	return ids
}

// atWork returns some of the tracks that have a run which works elsewhere.
func atWork(all []*track, random *rand.Rand) (tracks []*track) {
	for _, t := range all {
		if t.anyRun((*run).worksElsewhere) {
			tracks = append(tracks, t)
		}
	}
	slices.SortFunc(tracks, func(x, y *track) int { return strings.Compare(x.task.job.id, y.task.job.id) })
	if len(tracks) > tasksAtWork {
		random.Shuffle(len(tracks), func(i, j int) { tracks[i], tracks[j] = tracks[j], tracks[i] })
	}
	return tracks[:min(len(tracks), tasksAtWork)]
}

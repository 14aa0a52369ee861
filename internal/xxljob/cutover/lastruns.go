package cutover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/xxljob/bridge"
	"github.com/nacron/nacron/internal/xxljob/importer"
)

// longestRun is how far back the log is searched for runs that have no result.
const longestRun = 24 * time.Hour

// lastRuns does for the admin's last runs what it would have done when they ended: it starts their children, retries
// them, or tells of their failure. Where the log leaves a doubt whether the admin has, that is left to a person.
type lastRuns struct {
	*site
	began, oldest, lastSign time.Time
	// byJob has the rows of the last minutes, and older ones that the admin has not finished with.
	byJob  map[int64][]row
	byTask map[string]job
	// open have no known end yet, and ended have yet to be carried over.
	open, ended []*run
	// held has the jobs that were found at work.
	held map[int64]bool
	// spare has, by child, when it was last fired for no recorded success of a parent.
	spare map[string]time.Time
}

// run is a row that the admin has not finished with.
type run struct {
	row
	job  job
	fate bridge.Fate
	// outlived says that it was at work after the admin had stopped, which therefore has done nothing about its end.
	outlived bool
	heardAt  time.Time
	// children are the tasks that its success has yet to start.
	children []string
}

func readLastRuns(ctx context.Context, s *site, p pulse) (*lastRuns, error) {
	l := &lastRuns{site: s, began: time.Now(), oldest: s.admin.date(p.oldest), lastSign: s.admin.lastSign(p),
		byJob: map[int64][]row{}, byTask: map[string]job{}, held: map[int64]bool{}, spare: map[string]time.Time{}}
	since, count := s.admin.text(l.lastSign.Add(-5*time.Minute)), 0
	where := fmt.Sprint("trigger_time >= ? AND (trigger_time >= ? OR handle_time >= ? OR (handle_code <> 200 AND alarm_status = 0)) LIMIT ", maxRows)
	err := s.admin.eachRow(ctx, where, []any{s.admin.text(l.lastSign.Add(-longestRun)), since, since}, func(r row) {
		l.byJob[r.job], count = append(l.byJob[r.job], r), count+1
	})
	if err != nil {
		return nil, err
	}
	if count == maxRows {
		return nil, errors.New("the admin's log has over a million rows that are recent or unfinished: clear its older rows, and repeat the command")
	}
	parents := map[string][]row{}
	for _, j := range s.Jobs {
		l.byTask[j.Task.ID] = j
		slices.SortFunc(l.byJob[j.ID], func(a, b row) int { return int(a.id - b.id) })
		if j.Left == "" {
			l.sortOut(j, parents)
		}
	}
	for _, j := range s.Jobs {
		l.findChildless(j, parents[j.Task.ID])
	}
	return l, nil
}

func (l *lastRuns) recent(r row) bool {
	return !later(r.at, r.endedAt).Before(l.lastSign.Add(-unsureFor))
}

// sortOut adds a job's successes to parents, by child.
func (l *lastRuns) sortOut(j job, parents map[string][]row) {
	rows := l.byJob[j.ID]
	for _, r := range rows {
		failed := r.result != 0 || (r.sent != 0 && r.sent != codeSuccess)
		switch {
		case r.result == codeSuccess:
			for _, id := range j.Task.Children {
				parents[id] = append(parents[id], r)
			}
		case !r.noticed && r.result == 0: // a job whose sending has timed out may have run too
			l.open = append(l.open, &run{row: r, job: j, heardAt: l.began, children: j.Task.Children})
		case !r.noticed:
			l.ended = append(l.ended, &run{row: r, job: j, fate: bridge.Failed})
		case failed && r.retries > 0 && l.recent(r) && !slices.ContainsFunc(rows, func(x row) bool { return x.id > r.id && x.kind == retry }):
			l.leave(j.Task.ID, runCommand(j.Task.ID, r, nil), "%s has failed, and the admin was stopped as it was about to retry it. Look whether it has", l.describe(r))
		}
		// The admin sends a run's shards in order.
		if r.shard+1 < r.shards && r.kind != retry && l.recent(r) && !slices.ContainsFunc(rows, func(x row) bool { return x.id > r.id && x.shard == r.shard+1 }) {
			l.leave(j.Task.ID, runCommand(j.Task.ID, r, nil), "%s is the last that the admin has sent of its run. This runs ALL shards", l.describe(r))
		}
	}
}

// findChildless holds a child's rows against its parents' successes, since the admin records one and then fires the other.
func (l *lastRuns) findChildless(j job, successes []row) {
	if !j.Child {
		return
	}
	slices.SortStableFunc(successes, func(a, b row) int { return a.endedAt.Compare(b.endedAt) })
	causes, fired := make([]time.Time, len(successes)), timesOf(l.byJob[j.ID], child)
	for i, r := range successes {
		causes[i] = r.endedAt
	}
	unanswered, uncaused := match(causes, fired, time.Minute)
	spare := timesOf(l.byJob[j.ID], untold)
	for _, i := range uncaused {
		spare = append(spare, fired[i])
	}
	for _, at := range spare {
		if l.recent(row{at: at}) {
			l.spare[j.Task.ID] = later(l.spare[j.Task.ID], at)
		}
	}
	for _, i := range unanswered {
		if r := successes[i]; l.recent(r) {
			parent := l.Jobs[slices.IndexFunc(l.Jobs, func(p job) bool { return p.ID == r.job })]
			l.ended = append(l.ended, &run{row: r, job: parent, fate: bridge.Succeeded, children: []string{j.Task.ID}})
		}
	}
}

// look asks the executors about the open runs, and returns the jobs that may be at work.
func (l *lastRuns) look(ctx context.Context) (busy map[int64]bool) {
	var probes errgroup.Group
	probes.SetLimit(atOnce)
	for _, r := range l.open {
		probes.Go(func() error {
			r.fate = l.fateOf(ctx, r)
			return nil
		})
	}
	_ = probes.Wait() // no answer is a fate too
	busy = map[int64]bool{}
	l.open = slices.DeleteFunc(l.open, func(r *run) bool {
		if r.fate == bridge.AtWork {
			r.heardAt, r.outlived, l.held[r.job.ID] = time.Now(), true, true
		}
		if r.fate == bridge.AtWork || (r.fate == bridge.NoAnswer && time.Since(r.heardAt) < l.pace.patience) {
			busy[r.job.ID] = true
			return false
		}
		l.ended = append(l.ended, r)
		return true
	})
	return busy
}

// fateOf asks all of the group's executors if the admin was stopped before it wrote down the one that it had chosen.
func (l *lastRuns) fateOf(ctx context.Context, r *run) bridge.Fate {
	addresses := []string{r.address}
	if r.sent == 0 {
		addresses = addressesOf(r.job)
	} else if r.address == "" {
		return bridge.Failed
	}
	fate := bridge.NoAnswer
	for _, address := range addresses {
		fate = max(fate, l.prober.Fate(ctx, address, int32(r.row.job), r.id, r.at))
	}
	if fate == bridge.NoTrace && r.sent != 0 && r.sent != codeSuccess {
		return bridge.Failed
	}
	return fate
}

func (l *lastRuns) describe(r row) string {
	if r.shards > 1 {
		return fmt.Sprintf("shard %d/%d of %s (the admin's log row %d)", r.shard, r.shards, l.format(r.at), r.id)
	}
	return fmt.Sprintf("the run of %s (the admin's log row %d)", l.format(r.at), r.id)
}

// carryOver sees to the runs that have ended. One for which it fails stays, and its requests have keys.
func (l *lastRuns) carryOver(ctx context.Context) error {
	for ; len(l.ended) > 0; l.ended = l.ended[1:] {
		r := l.ended[0]
		if r.fate == bridge.Succeeded {
			for _, id := range r.children {
				doubt := ""
				if !r.outlived && !l.spare[id].Before(later(r.at, r.endedAt)) {
					doubt = "the admin may have started it already"
				}
				l.request(ctx, id, r, nil, doubt, "its parent "+r.job.Task.ID+" has succeeded in "+l.describe(r.row))
			}
			continue
		}
		var params json.RawMessage
		if param, err := l.admin.param(ctx, r.row); err != nil {
			return err
		} else if param.Valid && param.String != r.job.Param {
			params, _ = json.Marshal(param.String) // a string always marshals
		}
		id, command := r.job.Task.ID, runCommand(r.job.Task.ID, r.row, params)
		switch {
		case r.fate != bridge.Failed:
			l.leave(id, command, "%s has no result, and %s. Find out whether it has done its work", l.describe(r.row), unclear[r.fate])
		case r.shards > 1:
			l.leave(id, command, "%s has failed, and the admin has neither retried it nor sent its alarm. This runs ALL shards", l.describe(r.row))
		case r.retries == 0:
			l.leave(id, command, "%s has failed with no retry left, and the admin has not sent its alarm", l.describe(r.row))
		default:
			l.request(ctx, id, r, params, "", l.describe(r.row)+" has failed with a retry left")
		}
	}
	return nil
}

var unclear = map[bridge.Fate]string{
	bridge.NoAnswer:  "its executor does not answer",
	bridge.NoTrace:   "no executor that answers has a log of it",
	bridge.BrokenOff: "its log on the executor breaks off",
}

// request asks for a run of a task because of one of the admin's, or leaves that to a person.
func (l *lastRuns) request(ctx context.Context, id string, cause *run, params json.RawMessage, doubt, why string) {
	switch j := l.byTask[id]; {
	case doubt != "":
	case !cause.outlived && l.began.Sub(later(cause.at, cause.endedAt)) > fresh:
		doubt = "that is too long ago to be made up unasked"
	case !moves(j):
		doubt = "the task is disabled"
	default:
		requested, err := ask(ctx, l.site, l.Console.Trigger, api.Trigger{TaskID: id, Key: keyOf(cause.row), Params: params})
		if err == nil {
			if !requested.Repeated {
				l.Say("%s: started %s, since %s", id, requested.BatchID, why)
			}
			return
		}
		doubt = "it could not be started: " + err.Error()
	}
	l.leave(id, runCommand(id, cause.row, params), "%s, but %s", why, doubt)
}

// keyOf names the run that follows from a row, whether this command asks for it or a person does.
func keyOf(r row) string { return fmt.Sprint("xxl-job-", r.id) }

func runCommand(id string, cause row, params json.RawMessage) string {
	command := "nacron run " + importer.ShellWord(id) + " --key " + keyOf(cause)
	if params != nil { // which may hold a secret
		command += " --params PARAMS   # the row's executor_param, as a JSON string"
	}
	return command
}

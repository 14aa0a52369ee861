package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// startWithin is how long after the way back the admin may start, and still know its executors.
const startWithin = 10 * time.Minute

// handback is what the admin's tables must say for it to go on where Nacron has stopped.
type handback struct {
	// next has each job's first instant that Nacron has not had, or the zero time if its schedule has ended.
	next map[int64]time.Time
	// executors has the addresses of each app whose executors register. With none, those in the tables stay.
	executors map[string][]string
	// lastRow is the last of the log. lastSettled is the last that is from before the cutover: a later one is the run of an
	// admin that has been started since, and must keep its retry and its alarm.
	lastRow, lastSettled int64
}

// Undo gives the jobs back to the admin, which the user starts when told to.
func Undo(ctx context.Context, cfg Config) (Report, error) {
	s, err := open(ctx, cfg)
	if err != nil {
		return Report{}, err
	}
	defer s.close()
	err = s.undo(ctx)
	return Report{Left: s.left}, err
}

func (s *site) undo(ctx context.Context) error {
	p, err := s.admin.pulse(ctx)
	if err != nil {
		return err
	}
	h := handback{next: map[int64]time.Time{}, executors: map[string][]string{}, lastRow: p.lastRow}
	if p.overdue() { // for want of a list that tells
		h.lastSettled = p.lastRow
	}
	if err := s.admin.findZone(ctx, p, s.Jobs); err != nil {
		return err
	}
	if err := s.admin.mayHandBack(ctx); err != nil {
		return fmt.Errorf("nothing was changed: the way back needs an account that may write to the admin's tables, such as the admin's own: %w", err)
	}
	if err := s.withdraw(ctx, &h); errors.Is(err, errInterrupted) {
		return err
	} else if err != nil && !s.Force {
		return fmt.Errorf("the admin's tables were not changed: %w. If Nacron cannot be mended, stop its dispatchers and give --force", err)
	} else if err != nil {
		s.leave("Nacron", "", "its tasks may still be enabled, so keep the dispatchers stopped: %v", err)
		for _, j := range s.Jobs {
			if ticks(j) {
				h.next[j.ID] = firstFrom(j, later(j.Next, time.Now()))
			}
		}
	}
	if err := s.admin.handBack(ctx, h); err != nil {
		return fmt.Errorf("the tasks are paused, and the admin's tables could not be written: %w. Repeat the command before you start the admin", err)
	}
	s.Say("START THE ADMIN NOW. It knows its executors, and will repeat none of Nacron's runs")
	return s.awaitReturn(ctx, h)
}

// withdraw pauses the schedules, lets the runs end, and reads how far each job has got. A task with no schedule stays
// enabled, and a child is paused after its parents, so that the last runs still have their children.
func (s *site) withdraw(ctx context.Context, h *handback) error {
	list, err := s.readList(ctx)
	if err != nil {
		return err
	}
	if _, rest, found := strings.Cut(list.Content, headingStart); found {
		_, _ = fmt.Sscan(rest, &h.lastSettled) // a heading that has been spoilt is as none
	}
	unlisted := func(j job) bool { return list.tasks[j.Task.ID].ID == "" }
	if len(slices.DeleteFunc(slices.Clone(s.Jobs), unlisted)) == 0 {
		return fmt.Errorf("%s has none of the admin's jobs: name their list with --list", list.Name)
	}
	if err := s.addMoved(ctx, list); err != nil {
		return err
	}
	jobs := slices.DeleteFunc(slices.Clone(s.Jobs), unlisted)
	// An instant of the last minute that has no record is the admin's. An older one may have been pruned.
	floor, reached := time.Now().Add(-time.Minute), map[int64]time.Time{}
	for _, wave := range list.waves(jobs) {
		for _, id := range wave {
			if _, err := ask(ctx, s, func(ctx context.Context, id string) (api.Published, error) {
				return s.Console.SetEnabled(ctx, id, false)
			}, id); err != nil {
				return err
			}
		}
		s.Say("paused %s; waiting until no run is at work", phrase.Counted(len(wave), "task"))
		if err := s.awaitIdle(ctx, jobs, reached); err != nil {
			return err
		}
	}
	behind, err := s.behind(ctx)
	for _, j := range jobs {
		if ticks(j) {
			h.next[j.ID] = firstFrom(j, later(later(j.Next, floor), reached[j.ID].Add(time.Second)))
			if at := firstUnrecorded(j, reached[j.ID], floor); moves(j) && !at.IsZero() {
				s.leave(j.Task.ID, "", "Nacron shows no run of job %d for %s or later, and the admin will not go back that far. "+
					"If that run has not been made and matters, run the job once in the admin's console", j.ID, s.format(at))
			}
		}
		if addresses := behind[j.Task.ExecutorService]; !j.ByHand && len(addresses) > 0 {
			h.executors[j.App] = slices.Compact(slices.Sorted(slices.Values(addresses)))
		}
	}
	return err
}

// waves returns the tasks that fire, each in a later wave than all that lead to it. There is at least one, if only empty.
func (l listed) waves(jobs []job) [][]string {
	depths := map[string]int{}
	var place func(id string, depth int)
	place = func(id string, depth int) {
		if known, placed := depths[id]; (placed && known >= depth) || depth > len(jobs) { // the second would be a cycle
			return
		}
		t := l.tasks[id]
		if depths[id] = depth; t.Enabled && t.Scheduled() {
			depth++
		}
		for _, child := range t.Children {
			place(child, depth)
		}
	}
	firing := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !l.fires(j) })
	for _, j := range firing {
		place(j.Task.ID, 0)
	}
	waves := [][]string{nil}
	for _, j := range firing {
		depth := depths[j.Task.ID]
		for len(waves) <= depth {
			waves = append(waves, nil)
		}
		waves[depth] = append(waves[depth], j.Task.ID)
	}
	return waves
}

// addMoved adds the tasks that have been moved to other lists, which would otherwise run beside the admin.
func (s *site) addMoved(ctx context.Context, list listed) error {
	for _, j := range s.Jobs {
		if list.tasks[j.Task.ID].ID != "" || j.Left != "" {
			continue
		}
		found, err := ask(ctx, s, s.Console.Task, j.Task.ID)
		switch refusal, refused := errors.AsType[*api.Error](err); {
		case err == nil:
			j.Task.Enabled = found.Enabled
			list.tasks[j.Task.ID] = j.Task
		case !refused || refusal.Code != api.NotFound:
			return err
		case ticks(j):
			s.Say("the admin will fire job %d, and there is no task %s. If it has another ID now, pause it before you start the admin", j.ID, j.Task.ID)
		}
	}
	return nil
}

// firstUnrecorded returns the first instant after the latest that Nacron has had, if that is before floor. With no run
// on record it looks back a day only, since older ones may have been pruned.
func firstUnrecorded(j job, reached, floor time.Time) time.Time {
	if reached.IsZero() {
		reached = floor.Add(-24 * time.Hour)
	}
	if at := firstFrom(j, later(j.Next, reached.Add(time.Second))); at.Before(floor) {
		return at
	}
	return time.Time{}
}

// awaitIdle notes each job's latest instant that Nacron has had. An admin that started any sooner would swallow the
// results of the runs that are at work.
func (s *site) awaitIdle(ctx context.Context, jobs []job, reached map[int64]time.Time) error {
	idleSince, told := time.Now(), time.Now()
	return s.until(ctx, func() (bool, error) {
		looked, atWork := time.Now(), ""
		for _, j := range jobs {
			page, err := s.runs(ctx, api.RunQuery{TaskID: j.Task.ID, Limit: 200})
			if err != nil && ((moves(j) && j.Running) || !errors.Is(err, errUnread)) { // an app that is not in use may have no bridge
				return false, err
			}
			if i := slices.IndexFunc(page.Runs, dealtWith); i >= 0 {
				reached[j.ID] = later(reached[j.ID], time.UnixMilli(max(page.Runs[i].TriggerTime, page.Runs[i].Through)))
			}
			if i := slices.IndexFunc(page.Runs, func(r wire.RunSummary) bool { return r.Outcome == "" }); i >= 0 {
				atWork, idleSince = page.Runs[i].BatchID, time.Now()
			}
		}
		if atWork != "" && time.Since(told) > s.pace.patience {
			told = time.Now()
			s.Say("waiting for %s, which nacron cancel would end", atWork)
		}
		return looked.Sub(idleSince) >= s.pace.drain, nil
	})
}

// awaitReturn lists the instants that have passed before the admin was at work again, and that it has not made up.
func (s *site) awaitReturn(ctx context.Context, h handback) error {
	before, err := s.admin.pulse(ctx)
	if err != nil {
		return err
	}
	var back time.Time
	err = s.until(ctx, func() (bool, error) {
		p, err := s.admin.pulse(ctx)
		if p == before || (p.due != 0 && time.Since(time.UnixMilli(p.due)) > 0) {
			back = time.Time{}
		} else if back.IsZero() {
			back = time.Now()
		}
		return !back.IsZero() && time.Since(back) >= s.pace.drain, err
	})
	if errors.Is(err, errInterrupted) {
		return errors.New("stopped waiting for the admin. The way back is complete once you have started it")
	} else if err != nil {
		return err
	}
	rows := map[int64][]row{}
	err = s.admin.eachRow(ctx, fmt.Sprint("id > ? LIMIT ", maxRows), []any{h.lastRow}, func(r row) { rows[r.job] = append(rows[r.job], r) })
	for _, j := range s.Jobs {
		if next := h.next[j.ID]; !next.IsZero() {
			if missed := unmade(j, rows[j.ID], next, back, time.Now()); len(missed) > 0 {
				s.leave(j.Task.ID, "", "nobody has made %s of job %d, from %s to %s. If that matters, run the job once in the admin's console",
					phrase.Counted(len(missed), "run"), j.ID, s.format(missed[0]), s.format(missed[len(missed)-1]))
			}
		}
	}
	s.Say("the admin is at work again. The bridge and the dispatchers can stay as they are")
	return err
}

package cutover

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
)

// ErrUnsafe comes with a report of what has kept a cutover from beginning.
var ErrUnsafe = errors.New("nothing was changed, since the rehearsal has found the above: mend that, or give --force")

var errAdminAlive = errors.New("the admin has written to its tables again, so it is running: stop it on every node")

// takeover is a cutover under way.
//
// The admin has the instants before a job's first owed one, and the task has those from its startAt. That is always
// ahead when the list is published, so no ledger has to reach back, which it would do only at a first cutover. The
// instants in between are no schedule's, and are asked for one by one.
type takeover struct {
	*site
	// stopped is the pulse of the admin that has stopped.
	stopped pulse
	// starts has the startAt of each task that has one, by its job's ID. inForce has when this command had enabled it.
	starts, inForce map[int64]time.Time
	// checksum is that of the list which a first publish replaces. published is the text that starts last gave.
	checksum, published string
	// unserved has the services whose executors have not come to a bridge.
	unserved map[string]bool
}

// Start has Nacron take over from the admin, which the user stops when told to.
func Start(ctx context.Context, cfg Config) (Report, error) {
	s, err := open(ctx, cfg)
	if err != nil {
		return Report{}, err
	}
	defer s.close()
	t := &takeover{site: s, starts: map[int64]time.Time{}, inForce: map[int64]time.Time{}, unserved: map[string]bool{}}
	list, err := s.readList(ctx)
	switch {
	case err != nil:
	case slices.ContainsFunc(s.Jobs, list.fires):
		err = t.resume(ctx, list)
	default:
		err = t.begin(ctx, list)
	}
	if err == nil {
		err = t.finish(ctx)
	}
	return Report{Left: s.left}, err
}

// headingStart is followed by the ID of the last row of the admin's log.
const headingStart = "# Put in force by nacron cutover start, when the admin's log ended at row "

// heading tells a repeated command that the list is its own, and that the admin has fired nothing since. It tells the way
// back which of the admin's runs the cutover has seen to.
func (t *takeover) heading() string {
	return fmt.Sprintf("%s%d and its tables had the mark %.6x.\n", headingStart, t.stopped.lastRow, sha256.Sum256(fmt.Append(nil, t.stopped.mark)))
}

func (t *takeover) resume(ctx context.Context, list listed) (err error) {
	if t.stopped, err = t.admin.pulse(ctx); err != nil {
		return err
	}
	if !strings.Contains(list.Content, strings.TrimSpace(t.heading())) {
		return fmt.Errorf("%s runs these jobs already, and either the admin has been at work since or the list was enabled in another way. "+
			"If the admin is running, every job runs twice: stop it, or go back with nacron cutover undo", list.Name)
	}
	t.Say("the list is in force already; looking for what is left to do")
	for _, j := range t.Jobs {
		if at := list.tasks[j.Task.ID].StartAt; ticks(j) && !at.IsZero() {
			t.starts[j.ID] = at
		}
	}
	t.published, err = t.text()
	return err
}

// begin checks all that it can while the admin still runs, and returns once that has stopped.
func (t *takeover) begin(ctx context.Context, list listed) error {
	t.checkLosses(list)
	if _, err := t.rehearse(ctx); err != nil {
		return err
	}
	if len(t.left) > 0 && !t.Force {
		return ErrUnsafe
	}
	for _, item := range t.left {
		t.Say("going on in spite of this: %s: %s", item.Subject, item.Text)
	}
	forced := t.left
	t.left = nil
	// A dispatcher looks only for the services that its tasks name. This also shows that the list can be published.
	disabled, err := t.List(nil)
	if err != nil {
		return err
	}
	published, err := ask(ctx, t.site, t.Console.Publish, api.Edit{Name: t.ListName, Content: disabled, Base: list.Checksum})
	if err != nil {
		return err
	}
	t.checksum = published.Checksum
	t.Say("%s has the tasks, all disabled", published.Name)
	if absent, err := t.awaitExecutors(ctx, func(j job) bool { return j.ByHand }); err != nil {
		return err
	} else if len(absent) > 0 && !t.Force {
		return fmt.Errorf("leave the admin running: no bridge has the executors of %s, which do not register. "+
			"Give the bridge the --executor flags in the report of nacron import xxl-job", strings.Join(absent, ", "))
	}

	if err := t.awaitStop(ctx); err != nil {
		return err
	}
	if err := t.readJobs(ctx); err != nil {
		return err
	}
	// Jobs may have been added or edited since the rehearsal. To refuse now would leave nobody running the others.
	needed := inUse(t.Jobs, t.past)
	for _, j := range t.Jobs {
		if needed[j.ID] {
			t.checkJob(j)
		}
	}
	t.left = slices.DeleteFunc(t.left, func(item Item) bool { return slices.Contains(forced, item) })
	t.Say("the admin has stopped; waiting for its executors to reach the bridge")
	absent, err := t.awaitExecutors(ctx, func(job) bool { return true })
	if err != nil {
		return err
	}
	if len(absent) > 0 && !t.Force {
		return fmt.Errorf("no task was enabled, and NOBODY RUNS THE JOBS: no executor of %s has reached a bridge that the dispatcher can see. "+
			"Start the admin again. Or mend xxl.job.admin.addresses and repeat the command, with --force to go on without them", strings.Join(absent, ", "))
	}
	for _, service := range absent {
		t.unserved[service] = true
		t.leave(service, "", "none of its executors has reached a bridge, so its runs wait. Repeat this command once one has")
	}
	return nil
}

// checkLosses finds what is in the list and does not come from the admin, since the list is replaced as a whole.
func (t *takeover) checkLosses(list listed) {
	services := map[string]string{}
	for _, j := range t.Jobs {
		services[j.Task.ID] = j.Task.ExecutorService
	}
	for _, id := range slices.Sorted(maps.Keys(list.tasks)) {
		present := list.tasks[id]
		if service, known := services[id]; (!known && present.Enabled) || (service != present.ExecutorService && !strings.HasPrefix(present.ExecutorService, t.Import.Group+"@@")) {
			t.leave(id, "", "%s has this task on the service %s, and the imported list would take its place. Move it to another list, or name one with --list",
				list.Name, present.ExecutorService)
		}
	}
}

// awaitExecutors returns the services, of the running jobs that count, which have no executor behind a bridge in time.
func (t *takeover) awaitExecutors(ctx context.Context, counts func(job) bool) (absent []string, err error) {
	deadline := time.Now().Add(t.pace.arrival)
	err = t.until(ctx, func() (bool, error) {
		behind, err := t.behind(ctx)
		absent = nil
		for _, j := range t.Jobs {
			if service := j.Task.ExecutorService; j.Running && moves(j) && counts(j) && len(behind[service]) == 0 && !slices.Contains(absent, service) {
				absent = append(absent, service)
			}
		}
		return len(absent) == 0 || time.Now().After(deadline), err
	})
	return absent, err
}

// droppedWithin is how long after its last heartbeat an executor is out of a running admin's registry: 90 s, and a sweep.
const droppedWithin = 130 * time.Second

// awaitStop goes by the tables, which all nodes of the admin share. One that dates no sweep writes nothing while no job is
// due and no heartbeat reaches it. Its silence proves nothing until it has let an instant pass, or kept a dead executor.
func (t *takeover) awaitStop(ctx context.Context) error {
	if !t.AdminStopped {
		t.Say("STOP THE ADMIN NOW, on every node. Stop its process, and not the jobs in its console. It counts as stopped after %s of silence", t.pace.silence)
	}
	var changed time.Time
	told := false
	return t.until(ctx, func() (bool, error) {
		p, err := t.admin.pulse(ctx)
		if p != t.stopped || changed.IsZero() {
			t.stopped, changed = p, time.Now()
		}
		silent := time.Since(changed) >= t.pace.silence
		sure := time.UnixMilli(p.due).Add(onTime)
		if dropped := t.admin.date(p.stalest).Add(droppedWithin); p.stalest != "" && dropped.Before(sure) {
			sure = dropped
		}
		telling := p.swept != "" || p.due == 0 || time.Now().After(sure)
		if silent && !telling && !told {
			told = true
			t.Say("if this admin were running, it might write nothing until %s. Wait for that, or give --admin-stopped", t.format(sure))
		}
		return t.AdminStopped || (silent && telling), err
	})
}

// finish enables each task once the admin's last run of its job has ended, and does what the admin has left undone.
func (t *takeover) finish(ctx context.Context) error {
	if err := t.admin.findZone(ctx, t.stopped, t.Jobs); err != nil {
		return err
	}
	last, err := readLastRuns(ctx, t.site, t.stopped)
	if err != nil {
		return err
	}
	gaps, told := map[int64]*gap{}, 0
	err = t.until(ctx, func() (bool, error) {
		if p, err := t.admin.pulse(ctx); err != nil {
			return false, err
		} else if p != t.stopped {
			return false, errAdminAlive
		}
		busy := last.look(ctx)
		if err := t.enable(ctx, busy); err != nil {
			return false, err
		}
		if err := last.carryOver(ctx); err != nil {
			return false, err
		}
		done := t.makeUp(ctx, last, gaps) && len(last.open) == 0
		if len(last.open) != told && len(last.open) > 0 {
			t.Say("waiting for %s that the admin had started, such as of %s. Each job's task is enabled when its run has ended",
				phrase.Counted(len(last.open), "run"), last.open[0].job.Task.ID)
		}
		told = len(last.open)
		return done, nil
	})
	if err != nil {
		return err
	}
	for _, j := range t.Jobs {
		if moves(j) && ticks(j) && t.starts[j.ID].IsZero() { // it has no instant left to be its startAt, and so no gap
			t.leave(j.Task.ID, t.commandFor(j, j.Next), "its schedule has ended during the cutover, so its task is disabled, and nobody has made its runs from %s. "+
				"Once you have resumed the task, this makes up the first", t.format(j.Next))
		}
	}
	return nil
}

// makeUp sees to the gap of each task that is enabled, and reports whether none is left.
func (t *takeover) makeUp(ctx context.Context, last *lastRuns, gaps map[int64]*gap) (done bool) {
	var requests errgroup.Group
	requests.SetLimit(atOnce)
	for _, j := range t.Jobs {
		if start, enabled := t.starts[j.ID]; enabled {
			if gaps[j.ID] == nil {
				gaps[j.ID] = last.gapOf(ctx, j, start, t.inForce[j.ID])
			}
			g := gaps[j.ID]
			requests.Go(func() error {
				g.makeUp(ctx, t.site, t.unserved[j.Task.ExecutorService])
				return nil
			})
		}
	}
	_ = requests.Wait() // what has failed is in the report
	return !slices.ContainsFunc(slices.Collect(maps.Values(gaps)), func(g *gap) bool { return len(g.instants) > 0 })
}

func (t *takeover) text() (string, error) {
	text, err := t.List(t.starts)
	return t.heading() + text, err
}

// enable publishes the list if it has tasks to add. The bridge knows nothing of a job that the admin has started, so the
// task of one that is busy stays disabled. A child's cannot, since it would miss its parents' runs.
func (t *takeover) enable(ctx context.Context, busy map[int64]bool) error {
	ready := slices.DeleteFunc(slices.Clone(t.Jobs), func(j job) bool {
		return !moves(j) || !ticks(j) || !t.starts[j.ID].IsZero() || (busy[j.ID] && !j.Child) || firstFrom(j, later(j.Next, time.Now().Add(t.pace.lead))).IsZero()
	})
	if len(ready) == 0 && t.published != "" {
		return nil
	}
	asked := time.Now()
	cluster, err := t.Console.Cluster(ctx) // for the dispatcher's clock
	if err != nil {
		return err
	}
	for _, j := range ready {
		t.starts[j.ID] = firstFrom(j, later(j.Next, time.UnixMilli(cluster.Now).Add(t.pace.lead)))
	}
	text, err := t.text()
	if err == nil {
		// With an original, what others have changed since is kept.
		_, err = t.Console.Publish(ctx, api.Edit{Name: t.ListName, Content: text, Base: t.checksum, Original: t.published})
	}
	if err != nil {
		// It is not tried again here: the list may be in force, and only a new command reads its startAt from there.
		return fmt.Errorf("publishing the list: %s. Repeat the command", err.Error())
	}
	t.published = text
	for _, j := range ready {
		t.inForce[j.ID] = time.UnixMilli(cluster.Now).Add(time.Since(asked))
	}
	t.Say("Nacron has taken over %s", phrase.Counted(len(ready), "schedule"))
	return nil
}

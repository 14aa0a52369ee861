package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/xxljob/glue"
)

// settling is left out after a job's last edit. The way back counts as one, and the admin has yet to start then.
const settling = 5 * time.Minute

// Comparison holds what the admin has fired of one job against what its task would have.
type Comparison struct {
	JobID  int64
	TaskID string
	// From is where the comparison begins.
	From         time.Time
	Fired, Would int
	// Verdict says how they differ.
	Verdict string
}

// Rehearse only reads the admin's tables, and asks its executors whether they are there.
func Rehearse(ctx context.Context, cfg Config) (Report, error) {
	s, err := open(ctx, cfg)
	if err != nil {
		return Report{}, err
	}
	defer s.close()
	jobs, err := s.rehearse(ctx)
	return Report{jobs, s.left}, err
}

// past is what the log has of one job.
type past struct {
	fired  []time.Time
	byKind [byHand + 1]int
}

func (s *site) rehearse(ctx context.Context) (jobs []Comparison, err error) {
	p, err := s.admin.pulse(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.admin.findZone(ctx, p, s.Jobs); err != nil {
		return nil, err
	}
	edited, err := s.admin.edited(ctx)
	if err != nil {
		return nil, err
	}
	log, from, err := s.readPast(ctx, p)
	if err != nil {
		return nil, err
	}
	s.past = log
	var used []job
	needed := inUse(s.Jobs, log)
	for _, j := range s.Jobs {
		seen := log[j.ID]
		if !needed[j.ID] {
			continue
		}
		c := Comparison{JobID: j.ID, TaskID: j.Task.ID, From: later(from, edited[j.ID].Add(settling)), Verdict: "no schedule"}
		if stops := s.checkJob(j); stops {
			c.Fired, c.Verdict = len(seen.fired), "WOULD STOP"
		} else if used = append(used, j); ticks(j) {
			s.compare(&c, j, seen.fired, s.admin.lastSign(p).Add(-unsureFor))
		}
		if n := seen.byKind[byAPI]; n > 0 {
			s.leave(j.Task.ID, "", "job %d was started %s through the admin's API, which the bridge does not serve: move its callers to Nacron's", j.ID, phrase.Counted(n, "time"))
		}
		jobs = append(jobs, c)
	}
	s.checkExecutors(ctx, used)
	return jobs, ctx.Err()
}

// inUse returns the jobs that start without a person. The log alone would miss the children of a monthly job.
func inUse(jobs []job, log map[int64]past) map[int64]bool {
	children, used := map[int64][]int64{}, map[int64]bool{}
	var found []int64
	for _, j := range jobs {
		if children[j.ID] = j.Children; j.Running || log[j.ID].byKind[child]+log[j.ID].byKind[byAPI] > 0 {
			found = append(found, j.ID)
		}
	}
	for ; len(found) > 0; found = found[1:] {
		if id := found[0]; !used[id] {
			used[id], found = true, append(found, children[id]...)
		}
	}
	return used
}

// readPast returns the log by job, and the time from which it is whole.
func (s *site) readPast(ctx context.Context, p pulse) (log map[int64]past, from time.Time, err error) {
	from, log = s.admin.lastSign(p).AddDate(0, 0, -s.Days), map[int64]past{}
	count, oldest := 0, time.Time{}
	err = s.admin.eachRow(ctx, fmt.Sprint("trigger_time >= ? ORDER BY trigger_time DESC LIMIT ", maxRows), []any{s.admin.text(from.Add(-onTime))}, func(r row) {
		if count, oldest = count+1, r.at; r.shard != 0 {
			return
		}
		seen := log[r.job]
		if seen.byKind[r.kind]++; r.kind == scheduled || (r.kind == untold && r.sent != 0) {
			seen.fired = append(seen.fired, r.at)
		}
		log[r.job] = seen
	})
	if count == maxRows {
		from = oldest.Add(onTime)
		s.Say("only the log's last million rows are compared, which begin at %s", s.format(from))
	}
	if p.oldest == "" && slices.ContainsFunc(s.Jobs, ticks) {
		s.leave("the admin's log", "", "it is empty, so nothing could be compared: is this the database of the admin that is in use?")
		return log, time.Now(), err
	}
	return log, later(from, s.admin.date(p.oldest)), err
}

// compare lets the admin have dropped or delayed one run in twenty, as it does when it is restarted or busy. It never
// lets it have fired more than the list would.
func (s *site) compare(c *Comparison, j job, fired []time.Time, to time.Time) {
	slices.Reverse(fired)
	within := func(at time.Time) bool { return !at.Before(c.From) && at.Before(to) }
	would := instants(j, c.From.Add(-onTime), to, maxInstants)
	pick := func(all []time.Time, places []int) (some []time.Time) {
		for _, i := range places {
			if within(all[i]) {
				some = append(some, all[i])
			}
		}
		return some
	}
	unanswered, uncaused := match(would, fired, onTime)
	missed, extra := pick(would, unanswered), pick(fired, uncaused)
	for _, at := range would {
		if within(at) {
			c.Would++
		}
	}
	c.Fired = c.Would - len(missed) + len(extra)

	var difference string
	switch leeway := c.Would / 20; {
	case !firstFrom(j, j.Next).Equal(j.Next):
		difference = fmt.Sprintf("the admin will next fire it at %s, and the task would not. Is --zone the zone of the admin's JVM?", s.format(j.Next))
	case j.Task.Every != 0: // the admin shifts the phase whenever it is late, so only the numbers can agree
		if c.Fired > c.Would+1 || c.Fired < c.Would-1-leeway {
			difference = fmt.Sprintf("the admin has fired it %s, and the task would have fired %s", phrase.Counted(c.Fired, "time"), phrase.Counted(c.Would, "time"))
		}
	case len(extra) > len(missed) || len(extra) > leeway:
		difference = fmt.Sprintf("the admin has fired %s that the task would not have, the last at %s", phrase.Counted(len(extra), "run"), s.format(extra[len(extra)-1]))
	case len(missed) > leeway:
		difference = fmt.Sprintf("the task would have fired %s that the admin has not, the last at %s. Was the admin down then?",
			phrase.Counted(len(missed), "run"), s.format(missed[len(missed)-1]))
	}
	switch {
	case difference != "":
		c.Verdict = "DIFFERS"
		s.leave(j.Task.ID, "", "job %d: %s", j.ID, difference)
	case c.From.After(to):
		c.From, c.Verdict = to, "too new to compare; its next time agrees"
	case c.Would == 0 && c.Fired == 0:
		c.Verdict = "nothing was due; its next time agrees"
	case len(missed) > 0 && j.Task.Every == 0:
		c.Verdict = fmt.Sprintf("same, but for %d that the admin dropped or delayed", len(missed))
	default:
		c.Verdict = "same"
	}
}

// checkJob lists what would keep a job that is in use from running as it does now.
func (s *site) checkJob(j job) (stops bool) {
	why := j.Left + j.Held
	if why != "" {
		s.leave(j.Task.ID, "", "job %d is in use, and would stop: %s. See the report of nacron import xxl-job", j.ID, why)
	}
	s.checkGlue(j)
	return why != ""
}

// checkGlue holds the file that the bridge would send against the source that the admin sends.
func (s *site) checkGlue(j job) {
	name, isGlue := strings.CutPrefix(j.Task.ExecutorMethod, glue.Prefix)
	if !isGlue || j.Left != "" {
		return
	}
	if _, source, err := glue.Read(s.Import.GlueDir, j.App, name); err != nil {
		s.leave(j.Task.ID, "", "the file %s cannot be sent: %v. Import again with --glue-dir", name, err)
	} else if source != glue.Clean(j.Source) {
		s.leave(j.Task.ID, "", "the file %s is not the source that job %d has in the admin", name, j.ID)
	}
}

func (s *site) checkExecutors(ctx context.Context, used []job) {
	type check struct {
		app, address string
		err          error
	}
	var checks []check
	seen := map[check]bool{}
	for _, j := range used {
		addresses := addressesOf(j)
		if len(addresses) == 0 {
			addresses = []string{""}
		}
		for _, address := range addresses {
			if c := (check{app: j.App, address: address}); !seen[c] {
				checks, seen[c] = append(checks, c), true
			}
		}
	}
	var probes errgroup.Group
	probes.SetLimit(atOnce)
	for i := range checks {
		if c := &checks[i]; c.address != "" {
			probes.Go(func() error {
				if c.address, c.err = s.prober.Beat(ctx, c.address); c.address == "" {
					c.address = "an address that is not shown"
				}
				return nil
			})
		}
	}
	_ = probes.Wait() // each has its own error
	for _, c := range checks {
		switch {
		case c.address == "":
			s.leave(c.app, "", "the admin knows no executor of this app")
		case c.err != nil:
			s.leave(c.app, "", "the executor at %s cannot be used from this machine with this token: %v", c.address, c.err)
		default:
			s.Say("%s: the executor at %s takes the token", c.app, c.address)
		}
	}
}

// atOnce is how many executors are asked together.
const atOnce = 32

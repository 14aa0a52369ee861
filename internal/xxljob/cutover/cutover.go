// Package cutover moves the jobs of an XXL-JOB admin to Nacron and back, and rehearses that.
// docs/reference/xxl-job-cutover.md describes it.
//
// It keeps no state: each step follows from the admin's tables, the list in force and the ledgers, and every run that it
// asks for has a key. So any of its commands can be repeated. It imports the importer, the bridge's prober and the API.
package cutover

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/xxljob/bridge"
	"github.com/nacron/nacron/internal/xxljob/importer"
)

// Config says where the admin's database, its executors and a dispatcher are.
type Config struct {
	Import importer.Config
	// Token is the executors'.
	Token string
	// Days is how far back a rehearsal looks.
	Days int
	// Console is a dispatcher's API, and ListName names the task list there. A rehearsal needs neither.
	Console  api.Service
	ListName string
	// Force goes on past what would otherwise stop a command. AdminStopped takes the user's word for that.
	Force, AdminStopped bool
	// Say tells what has been done, or what the user is to do now. Several goroutines may call it.
	Say func(format string, args ...any)

	// pace is set by tests alone.
	pace pace
}

type pace struct {
	poll time.Duration
	// silence is how long an admin must write nothing to count as stopped, and arrival how long executors then get to
	// reach the bridge. Both span a heartbeat.
	silence, arrival time.Duration
	// lead is how long a list may take to be in force, and drain how long a run may still appear after a pause.
	lead, drain time.Duration
	// patience is how long a dispatcher or an executor may fail to answer.
	patience time.Duration
}

var defaultPace = pace{poll: time.Second, silence: 40 * time.Second, arrival: 40 * time.Second, lead: 10 * time.Second,
	drain: 8 * time.Second, patience: 20 * time.Second}

// Item is something that is left to a person.
type Item struct {
	// Subject is a task or an app.
	Subject string `json:"subject"`
	Text    string `json:"text"`
	// Command, if set, makes it good. It can be repeated.
	Command string `json:"command,omitempty"`
}

// Report is the result of a command. All went well if Left is empty.
type Report struct {
	// Jobs is filled in by a rehearsal.
	Jobs []Comparison
	Left []Item
}

type job = importer.Job

// site is what the commands have in common.
type site struct {
	Config
	admin  *admin
	prober bridge.Prober
	*importer.Snapshot
	// past is the log by job, as a rehearsal has read it.
	past map[int64]past

	mu   sync.Mutex
	left []Item
}

func open(ctx context.Context, cfg Config) (s *site, err error) {
	if cfg.pace.poll == 0 {
		cfg.pace = defaultPace
	}
	s = &site{Config: cfg, prober: bridge.NewProber(cfg.Token)}
	if err := s.readJobs(ctx); err != nil {
		return nil, err
	}
	if s.Quartz {
		return nil, errors.New("this admin is XXL-JOB 2.0 or older, and the bridge cannot drive its executors: see the report of nacron import xxl-job")
	}
	s.admin, err = openAdmin(cfg.Import, s.Snapshot)
	return s, err
}

func (s *site) close() {
	s.prober.Close()
	_ = s.admin.db.Close() // nothing is left to write
}

func (s *site) readJobs(ctx context.Context) (err error) {
	s.Import.Now = time.Now()
	s.Snapshot, err = importer.Read(ctx, s.Import)
	return err
}

func (s *site) leave(subject, command, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = append(s.left, Item{subject, fmt.Sprintf(format, args...), command})
}

func (s *site) format(at time.Time) string { return at.In(s.Import.Zone).Format(time.RFC3339) }

var errInterrupted = errors.New("interrupted before the end: repeat the command to finish")

// until calls look until that is done, and rides out a dispatcher that is away for a while.
func (s *site) until(ctx context.Context, look func() (done bool, err error)) error {
	for answered := time.Now(); ; {
		switch done, err := look(); {
		case err == nil && done:
			return nil
		case ctx.Err() != nil:
		case err == nil:
			answered = time.Now()
		case !mayPass(err) || time.Since(answered) > s.pace.patience:
			return err
		}
		if !idle.For(ctx, s.pace.poll) {
			return errInterrupted
		}
	}
}

// ask makes a call that is safe to repeat.
func ask[Q, A any](ctx context.Context, s *site, call func(context.Context, Q) (A, error), question Q) (answer A, err error) {
	err = s.until(ctx, func() (_ bool, err error) {
		answer, err = call(ctx, question)
		return true, err
	})
	return answer, err
}

var errUnread = errors.New("its ledger cannot be read")

func mayPass(err error) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return errors.Is(err, errUnread) || (ok && refusal.Code == api.Unavailable)
}

// listed is the task list as its source has it.
type listed struct {
	api.ListText
	tasks map[string]task.Task
}

func (s *site) readList(ctx context.Context) (l listed, err error) {
	if l.ListText, err = ask(ctx, s, s.Console.List, s.ListName); err != nil || strings.TrimSpace(l.Content) == "" {
		return l, err
	}
	parsed, err := tasklist.Parse(l.Name, []byte(l.Content))
	l.tasks = map[string]task.Task{}
	for _, t := range parsed.Tasks {
		l.tasks[t.ID] = *t.Task()
	}
	return l, err
}

// fires reports whether Nacron has the job's schedule.
func (l listed) fires(j job) bool {
	t := l.tasks[j.Task.ID]
	return t.Enabled && t.Scheduled()
}

// behind returns the executors that answer a bridge, by service.
func (s *site) behind(ctx context.Context) (map[string][]string, error) {
	cluster, err := s.Console.Cluster(ctx)
	addresses := map[string][]string{}
	for _, service := range cluster.Services {
		for _, x := range service.Executors {
			addresses[service.Name] = append(addresses[service.Name], x.Behind...)
		}
	}
	return addresses, err
}

// moves reports whether the job's task is enabled by a cutover.
func moves(j job) bool { return j.Left == "" && j.Held == "" && (j.Running || !j.Task.Scheduled()) }

// ticks reports whether the admin fires the job by a schedule that its task has too.
func ticks(j job) bool { return j.Running && j.Task.Scheduled() && !j.Next.IsZero() }

func addressesOf(j job) []string {
	return strings.FieldsFunc(j.Addresses, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' || r == '\r' })
}

package importer

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

// Snapshot is the admin's jobs at one moment, for a cutover.
type Snapshot struct {
	// Jobs has all of them, by app name and then ID.
	Jobs []Job
	// The admin's tables, as its server spells them.
	JobTable, GroupTable, LogTable string
	// Quartz says that the admin is 2.0 or older.
	Quartz bool

	tables tables
	cfg    Config
}

// Job is a job of the admin, and what the import makes of it.
type Job struct {
	ID  int64
	App string
	// Task has at least its ID. It is disabled.
	Task task.Task
	// Instants is its cron schedule, if it has one that can be used.
	Instants schedule.Schedule
	// Left says why the job cannot move, and Held why its task stays disabled.
	Left, Held string
	// Running: it is started in the admin. Child: another job names it.
	Running, Child bool
	// Children are the jobs that it names, whether or not they can move.
	Children []int64
	// Last is the latest instant that the admin has taken up, and Next the first that it has not. Either may be zero.
	Last, Next    time.Time
	Param, Source string
	// Addresses is its group's list of executors, with commas. ByHand says that they do not register.
	Addresses string
	ByHand    bool
}

// Read takes a snapshot, and writes nothing. It leaves aside the config's Apps and StartAt.
func Read(ctx context.Context, cfg Config) (*Snapshot, error) {
	source, err := cfg.Source()
	if err != nil {
		return nil, err
	}
	t, err := readTables(ctx, source, cfg.GlueDir != "")
	if err != nil {
		return nil, err
	}
	cfg.Apps, cfg.StartAt = nil, time.Time{}
	c, _, err := plan(t, cfg)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{JobTable: t.jobTable, GroupTable: t.groupTable, LogTable: t.logTable, Quartz: t.quartz(), tables: t, cfg: cfg}
	byID := map[int64]*entry{}
	for _, e := range c.chosen {
		byID[e.id] = e
	}
	for _, e := range c.chosen {
		j := Job{ID: e.id, App: e.app(), Task: e.task, Instants: e.instants, Running: e.running(), Child: e.child, Param: e.param, Source: e.source}
		e.childItems(byID, func(_ string, child *entry) {
			if child != nil {
				j.Children = append(j.Children, child.id)
			}
		})
		if e.left {
			j.Left = e.notes[0].detail
		} else if e.held {
			j.Held = "its route is unknown"
		}
		if last, ok := instantOf(e.lastTime); ok {
			j.Last = last
		}
		if next, ok := instantOf(e.nextTime); ok {
			j.Next = next
		}
		if e.group != nil {
			j.Addresses, j.ByHand = e.group.addresses, e.group.byHand()
		}
		s.Jobs = append(s.Jobs, j)
	}
	return s, nil
}

// List returns the task list. With starts, which has each task's startAt by its job's ID, the tasks that have one or need
// none are enabled. With nil, all are disabled.
func (s *Snapshot) List(starts map[int64]time.Time) (string, error) {
	cfg := s.cfg
	if cfg.starts = starts; starts != nil {
		cfg.StartAt = cfg.Now
	}
	_, list, err := plan(s.tables, cfg)
	return list, err
}

// ShellWord is text as one word of a command line.
func ShellWord(text string) string { return shellWord(text) }

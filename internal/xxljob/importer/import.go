// Package importer turns the tables of an XXL-JOB admin into a task list, and a report of what did not carry over
// unchanged. docs/reference/xxl-job-import.md describes both.
//
// Only tables.go, layout.go and glue.go do I/O, and nothing reads a clock. Of this module it imports internal/task,
// internal/tasklist, xxljob/glue, pkg/schedule and internal/base.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/nacron/nacron/internal/base/mysqldsn"
	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/schedule"
)

// Config says what to import, and how.
type Config struct {
	// DSN is a JDBC URL, a mysql:// URL or a DSN of the Go driver. Username and Password, if set, replace its own.
	DSN, Username, Password string
	// Zone is the admin's time zone, from schedule.Zone.
	Zone *time.Location
	// Group is the Nacos group in which the bridge registers.
	Group string
	// Apps, if set, keeps the list to the jobs of these app names.
	Apps []string
	// StartAt, if set, is when the tasks take over. Otherwise they are all disabled.
	StartAt time.Time
	// GlueDir, if set, is where the source of GLUE jobs is saved. Without it they are not imported.
	GlueDir string
	// Now bears only on the report.
	Now time.Time

	// starts is as for [Snapshot.List].
	starts map[int64]time.Time
}

// Result is fit for a terminal: it has no control characters but line ends.
type Result struct {
	List, Report string
}

// Import fails only if there is no list to give. A job that cannot move is in the report.
func Import(ctx context.Context, cfg Config) (Result, error) {
	source, err := cfg.Source()
	if err != nil {
		return Result{}, err
	}
	t, err := readTables(ctx, source, cfg.GlueDir != "")
	if err != nil {
		return Result{}, err
	}
	return convert(t, cfg)
}

// Source checks the config, and returns the way to the admin's database.
func (cfg Config) Source() (*mysql.Config, error) {
	if !nacosdriver.LegalGroup(cfg.Group) {
		return nil, fmt.Errorf("--group %.60q is not a Nacos group: use ASCII letters, digits and _-.: (128 at most)", cfg.Group)
	}
	source, err := mysqldsn.Parse(cfg.DSN)
	if err != nil {
		return nil, err
	}
	source.User, source.Passwd = cmp.Or(cfg.Username, source.User), cmp.Or(cfg.Password, source.Passwd)
	if source.User == "" {
		return nil, errors.New("the DSN names no account: add --username, and put the password in NACRON_IMPORT_PASSWORD")
	}
	return source, nil
}

// entry is a job on its way to being a task.
type entry struct {
	job
	// group is nil if the job's is missing.
	group *group
	task  task.Task
	// instants is the cron schedule, if the task has one.
	instants schedule.Schedule
	// file has a GLUE job's source, in its app's folder.
	file string
	// child: another job names this one. parked is the schedule that a stopped child had, as a line of YAML.
	child  bool
	parked string
	// held: the task stays disabled until a person has looked at it.
	held bool
	// left: the job cannot move, and its one note says why.
	left  bool
	notes []note
}

type note struct {
	topic  topic
	detail string
}

func (e *entry) note(t topic, detail string) {
	if !e.left {
		e.notes = append(e.notes, note{t, detail})
	}
}

// leave keeps the first reason that it is given.
func (e *entry) leave(t topic, detail string) {
	if !e.left {
		e.left, e.notes = true, []note{{t, detail}}
	}
}

// conversion is all that the list and the report are written from.
type conversion struct {
	Config
	// chosen has the jobs that Apps selects, by app name and then job ID. moved has those of them that have a task.
	chosen, moved []*entry
	// others counts the jobs that Apps leaves aside.
	others   int
	channels []tasklist.Channel
	// executors has the bridge's flags for addresses that were entered by hand.
	executors []string
	// keptHandlers has the agent's files that differ from what this import would write, and were left as they are.
	keptHandlers []string
	oversized    bool
}

func convert(t tables, cfg Config) (Result, error) {
	c, list, err := plan(t, cfg)
	if err == nil && cfg.GlueDir != "" {
		err = c.saveFiles()
	}
	if err != nil {
		return Result{}, err
	}
	return Result{List: list, Report: c.report()}, nil
}

// plan works the list out, and writes no file.
func plan(t tables, cfg Config) (c *conversion, list string, err error) {
	c = &conversion{Config: cfg}
	for _, app := range cfg.Apps {
		if !slices.ContainsFunc(t.groups, func(g group) bool { return g.app == app }) {
			return nil, "", fmt.Errorf("--app %.80q is not an app name in xxl_job_group", app)
		}
	}
	// Every job is converted whatever Apps says, so that the lists of separate imports agree on IDs and children.
	all, byID := newEntries(t)
	giveIDs(all)
	markChildren(all, byID)
	changes := clockChanges(cfg.Zone, cfg.Now)
	for _, e := range all {
		c.mapFields(e)
		c.mapSchedule(e)
		e.judge()
		if !e.left {
			c.checkClocks(e, changes)
			c.cutOver(e)
		}
	}
	c.linkChildren(all, byID)
	c.choose(all)
	c.mapMail()
	c.mapExecutors(t)

	list = c.list()
	c.oversized = !nacosdriver.Fits([]byte(list))
	return c, list, c.verify(list)
}

func newEntries(t tables) (all []*entry, byID map[int64]*entry) {
	groups := map[string]*group{}
	for i, g := range t.groups {
		groups[g.id] = &t.groups[i]
	}
	byID = map[int64]*entry{}
	for _, j := range t.jobs {
		e := &entry{job: j, group: groups[j.groupID], task: task.Default()}
		all, byID[j.id] = append(all, e), e
	}
	slices.SortStableFunc(all, func(a, b *entry) int { return cmp.Compare(a.id, b.id) })
	return all, byID
}

func (e *entry) app() string {
	if e.group == nil {
		return ""
	}
	return e.group.app
}

// wants takes in a job with no group, which no choice of apps would otherwise report.
func (c *conversion) wants(e *entry) bool {
	return len(c.Apps) == 0 || e.group == nil || slices.Contains(c.Apps, e.group.app)
}

func (c *conversion) choose(all []*entry) {
	c.chosen = slices.DeleteFunc(slices.Clone(all), func(e *entry) bool { return !c.wants(e) })
	slices.SortStableFunc(c.chosen, func(a, b *entry) int { return cmp.Compare(a.app(), b.app()) })
	c.moved = slices.DeleteFunc(slices.Clone(c.chosen), func(e *entry) bool { return e.left })
	c.others = len(all) - len(c.chosen)
}

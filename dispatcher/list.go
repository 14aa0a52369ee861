package dispatcher

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"time"

	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/task"
)

const (
	// stalledAfter: a read that ends this long after the one before may have been answered at any time in between.
	stalledAfter = 3 * time.Second
	// maxLogged bounds the lines of each kind that one reload logs.
	maxLogged = 50
)

// listKeeper turns what the list's source says into the last good list.
type listKeeper struct {
	*Dispatcher
	held task.List
	// content is what the source gave last, and broken is why that could not be parsed.
	content []byte
	broken  error
	// trouble is the last error that was logged, and readAt when the last read ended.
	trouble string
	readAt  time.Duration
	cache   cache
}

// followList returns nil when ctx ends, or why it cannot go on.
func (d *Dispatcher) followList(ctx context.Context) error {
	if d.cfg.Nacos != nil {
		known := make(chan struct{})
		d.watchers.Go(func() { d.watchPeers(ctx, known) })
		<-known
	}
	k := &listKeeper{Dispatcher: d, readAt: d.now(), cache: newCache(&d.cfg)}
	read := func(content []byte, err error) { k.read(ctx, content, err) }
	if d.cfg.TaskFile != "" {
		watchFile(ctx, d.cfg.TaskFile, read)
		return nil
	}
	return d.cfg.Nacos.WatchConfig(ctx, d.cfg.Group, d.cfg.source(), read)
}

func (k *listKeeper) read(ctx context.Context, content []byte, err error) {
	confirmed := k.now()
	if confirmed-k.readAt > stalledAfter { // so a process that was frozen does not take an old list for news
		confirmed = k.readAt
	}
	defer func() { k.readAt = k.now() }()
	switch {
	case err != nil:
		k.fail(ctx, err)
	case k.content == nil || !bytes.Equal(content, k.content):
		k.content = append([]byte{}, content...)
		k.load(ctx, confirmed)
	case k.broken != nil:
		k.fail(ctx, k.broken) // it is news again after another error
	default:
		k.post(ctx, func() { k.planner.Confirm(k.cfg.listName(), confirmed) })
		if k.trouble != "" {
			k.log.Info("the task list can be read again", "source", k.cfg.source())
			k.trouble = ""
			k.publishStatus(faults(k.held))
		}
	}
}

func (k *listKeeper) load(ctx context.Context, confirmed time.Duration) {
	list, err := task.Parse(k.cfg.source(), k.content)
	if k.broken, k.trouble = err, ""; err != nil {
		k.fail(ctx, err)
		return
	}
	previous := k.held.Tasks
	if k.held.Checksum == "" && (len(list.Rejected) > 0 || list.Partial) {
		cached, _, _ := k.cache.read() // without it, a bad entry has no last good definition
		previous = cached.Tasks
	}
	k.hold(ctx, list.Keep(previous), confirmed, k.cfg.source())
	if err := k.cache.write(k.held, time.Now()); err != nil {
		k.log.Warn("could not keep the task list on disk", "error", err)
	}
}

func (k *listKeeper) fail(ctx context.Context, err error) {
	if err.Error() == k.trouble {
		return
	}
	k.trouble = err.Error()
	if k.held.Checksum == "" {
		if list, savedAt, err := k.cache.read(); err != nil {
			k.log.Warn("cannot use the task list on disk", "error", err)
		} else if list.Checksum != "" {
			k.hold(ctx, list, k.now()-max(0, time.Since(savedAt)), k.cache.path)
		}
	}
	if k.held.Checksum == "" {
		k.log.Error("there is no task list, so nothing runs yet", "error", err)
	} else {
		k.log.Error("the last good task list stays in force", "checksum", k.held.Checksum, "error", err)
	}
	if !errors.Is(err, nacos.ErrUnreachable) {
		k.publishStatus(1)
	}
}

// hold puts a list in force.
func (k *listKeeper) hold(ctx context.Context, list task.List, confirmed time.Duration, source string) {
	if k.held.Checksum == "" && k.cfg.Nacos != nil {
		k.watchers.Go(func() { k.announce(ctx) })
	}
	added, changed, removed := compare(k.held.Tasks, list.Tasks)
	k.held = list
	k.logProblems(ctx, list.Problems)
	k.log.Info("the task list is loaded", "source", source, "tasks", len(list.Tasks), "checksum", list.Checksum,
		"added", len(added), "changed", len(changed), "removed", len(removed), "rejected", len(list.Rejected))
	k.post(ctx, func() {
		k.planner.SetList(k.cfg.listName(), list, confirmed)
		k.logChanges("a task is added", added)
		k.logChanges("a task is changed", changed)
		k.logChanges("a task is removed", removed)
	})
	k.publishStatus(faults(list))
}

func (k *listKeeper) publishStatus(faults int) {
	k.status.Store(&Status{Checksum: k.held.Checksum, Tasks: len(k.held.Tasks), Faults: faults})
}

func (k *listKeeper) logProblems(ctx context.Context, problems []task.Problem) {
	logged := map[bool]int{}
	for _, p := range problems {
		level, message := slog.LevelError, "a bad entry keeps its last good definition, if it has one"
		if p.Warning {
			level, message = slog.LevelWarn, "an entry may not do what was meant"
		}
		if logged[p.Warning]++; logged[p.Warning] <= maxLogged {
			k.log.Log(ctx, level, message, "taskId", p.TaskID, "line", p.Line, "error", p)
		}
	}
	if max(logged[true], logged[false]) > maxLogged {
		k.log.Warn("the list has more problems; nacron check shows them all", "faults", logged[false], "warnings", logged[true])
	}
}

// logChanges runs in the loop.
func (d *Dispatcher) logChanges(message string, ids []string) {
	for _, id := range ids[:min(len(ids), maxLogged)] {
		next := "never"
		if status, _ := d.planner.Task(id); !status.Next.IsZero() {
			next = status.Next.In(d.cfg.Zone).Format(time.RFC3339)
		}
		d.log.Info(message, "taskId", id, "next", next)
	}
}

func faults(list task.List) int {
	n := 0
	for _, p := range list.Problems {
		if !p.Warning {
			n++
		}
	}
	return n
}

// compare returns the IDs of the tasks that differ, each in its list's order.
func compare(before, after []task.Task) (added, changed, removed []string) {
	left := make(map[string]*task.Task, len(before))
	for i := range before {
		left[before[i].ID] = &before[i]
	}
	for i, t := range after {
		if old := left[t.ID]; old == nil {
			added = append(added, t.ID)
		} else if !reflect.DeepEqual(old, &after[i]) {
			changed = append(changed, t.ID)
		}
		delete(left, t.ID)
	}
	for _, t := range before {
		if left[t.ID] != nil {
			removed = append(removed, t.ID)
		}
	}
	return added, changed, removed
}

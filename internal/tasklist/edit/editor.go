// Package edit owns an operator's edits of the task lists: reading, checking and publishing a text, and pausing a
// task. Every write is a compare-and-swap at the list's source; dispatchers learn of it as they do of any other edit.
//
// It may import the task, the parser of its lists and Nacos, and nothing of the dispatcher or the API.
package edit

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/nacos"
)

// Config says where a dispatcher's lists come from.
type Config struct {
	// Nacos may be nil if every source is a file.
	Nacos *nacos.Client
	// Zone is for the tasks that name none. The default is the local zone.
	Zone *time.Location
	// Sources has the environment's own list first.
	Sources []Source
	// InForce returns the lists in force, in the order of Sources. They are not changed.
	InForce func() []tasklist.List
	// Misspelt, if set, returns warnings about the services and handlers that tasks name, by task ID.
	Misspelt func(context.Context, []*task.Def) map[string]error
}

// Source has one of DataID, Path and App.
type Source struct {
	// Name is what the API calls the list.
	Name string
	// Group goes with DataID. Empty is DEFAULT_GROUP.
	Group, DataID string
	Path          string
	// App stands for that app's JSON configs, which hold a task each.
	App string
}

// Editor reads and writes the lists' sources. Its errors are [*apierror.Error]. It is safe for concurrent use.
type Editor struct {
	cfg   Config
	lists []*list
	// checking bounds the processor time and memory that people who are typing can take from the dispatcher.
	checking *semaphore.Weighted
}

type list struct {
	Source
	index int
	// writing spares this process's edits from losing swaps to each other.
	writing *semaphore.Weighted
	// parsed is of the text that the source had last.
	parsed atomic.Pointer[tasklist.List]
}

// New returns an editor, which needs no closing.
func New(cfg Config) *Editor {
	cfg.Zone = cmp.Or(cfg.Zone, time.Local)
	e := &Editor{cfg: cfg, checking: semaphore.NewWeighted(1)}
	for i, s := range cfg.Sources {
		e.lists = append(e.lists, &list{Source: s, index: i, writing: semaphore.NewWeighted(1)})
	}
	return e
}

// List reads a list from its source. An empty name is the environment's own list.
func (e *Editor) List(ctx context.Context, name string) (ListText, error) {
	l, err := e.editable(name)
	if err != nil {
		return ListText{}, err
	}
	text, err := e.storeOf(l.Source).read(ctx)
	if err != nil {
		return ListText{}, failure(err)
	}
	if !utf8.Valid(text) {
		return ListText{}, notUTF8(l.Name)
	}
	return ListText{Name: l.Name, Content: string(text), Checksum: checksum(text)}, nil
}

func (e *Editor) editable(name string) (*list, error) {
	var names []string
	for _, l := range e.lists {
		switch {
		case name != "" && name != l.Name:
			names = append(names, l.Name)
		case l.App != "":
			return nil, apierror.Errorf(apierror.Unsupported, "%s is a set of JSON configs, not one text; edit each in Nacos", l.Name)
		default:
			return l, nil
		}
	}
	return nil, apierror.Errorf(apierror.NotFound, "this dispatcher reads no list %.300q; it reads %s", name, strings.Join(names, ", "))
}

// inForce has a list for every source, under the source's name.
func (e *Editor) inForce() []tasklist.List {
	lists := make([]tasklist.List, len(e.lists))
	for i := copy(lists, e.cfg.InForce()); i < len(lists); i++ {
		lists[i].Partial = true
	}
	for i, l := range e.lists {
		lists[i].Source = l.Name
	}
	return lists
}

// parse is for the text that the source has. A list that is unusable as a whole has no Checksum, and its one Problem.
func (l *list) parse(text []byte) tasklist.List {
	if len(text) == 0 {
		return tasklist.List{Source: l.Name}
	}
	if last := l.parsed.Load(); last != nil && last.Checksum == checksum(text) {
		return *last
	}
	parsed, _ := tasklist.Parse(l.Name, text)
	l.parsed.Store(&parsed)
	return parsed
}

// checksum is that of [tasklist.List], and empty for a list that does not exist.
func checksum(text []byte) string { return nacosdriver.Digest(text) }

// takeTurn waits for a semaphore, for as long as the caller does.
func takeTurn(ctx context.Context, turn *semaphore.Weighted) error {
	if err := turn.Acquire(ctx, 1); err != nil {
		return apierror.Errorf(apierror.Unavailable, "gave up waiting for another edit: %v", err)
	}
	return nil
}

func notUTF8(name string) error {
	return apierror.Errorf(apierror.Unsupported, "%s is not in the UTF-8 encoding, so it cannot be edited here; save it as UTF-8", name)
}

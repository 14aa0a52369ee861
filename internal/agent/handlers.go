package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/handlerfile"
	"github.com/nacron/nacron/internal/tasklist/source"
)

// handlers are those of the file's last good version. An attempt keeps the one that it started with.
type handlers struct {
	path    string
	secrets []string
	log     *slog.Logger
	byName  atomic.Pointer[map[string]*handler]

	// content and unreadable are what the last read gave. They are for the goroutine of watch.
	content    []byte
	unreadable bool
}

func openHandlers(path string, secrets []string, log *slog.Logger) (*handlers, error) {
	content, err := source.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the handlers: %w", err)
	}
	hs := &handlers{path: path, secrets: secrets, log: log, content: content}
	return hs, hs.load()
}

// watch reads by the path each time, so it follows an editor's rename and the swap of a link, as Kubernetes makes.
func (hs *handlers) watch(ctx context.Context) {
	source.WatchFile(ctx, hs.path, func(content []byte, err error) {
		if (err != nil) == hs.unreadable && bytes.Equal(content, hs.content) {
			return
		}
		if hs.content, hs.unreadable = content, err != nil; err == nil {
			err = hs.load()
		}
		if err != nil {
			hs.log.Error("the handlers file cannot be used, so its last good version stays", "error", err)
		}
	})
}

// load takes a variable that is not set for a fault, since only a restart can set it. A program may yet be deployed.
func (hs *handlers) load() error {
	entries, problems := handlerfile.Parse(hs.path, hs.content)
	byName := map[string]*handler{}
	for _, entry := range entries {
		h, unset := resolve(hs.path, entry, hs.secrets)
		if unset != nil {
			problems = append(problems, h.problem(hs.path, unset, false))
		} else if err := h.check(); err != nil {
			problems = append(problems, h.problem(hs.path, err, true))
		}
		byName[h.Name] = h
	}
	var faults []error
	for _, p := range problems {
		if p.Warning {
			hs.log.Warn(p.Error())
		} else {
			faults = append(faults, p)
		}
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	hs.byName.Store(&byName)
	hs.log.Info("read the handlers", "file", hs.path, "handlers", len(byName))
	return nil
}

func (hs *handlers) Methods() []string { return slices.Sorted(maps.Keys(*hs.byName.Load())) }

func (hs *handlers) find(name string) *handler { return (*hs.byName.Load())[name] }

// Check reads the content of the file at path. What this machine lacks is only a warning, as the agent may run on another.
func Check(path string, content []byte) ([]handlerfile.Handler, []tasklist.Problem) {
	entries, problems := handlerfile.Parse(path, content)
	for _, entry := range entries {
		h, unset := resolve(path, entry, nil)
		for _, err := range []error{unset, h.check()} {
			if err != nil {
				problems = append(problems, h.problem(path, err, true))
			}
		}
	}
	return entries, problems
}

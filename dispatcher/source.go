package dispatcher

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"

	"github.com/nacron/nacron/internal/listedit"
	"github.com/nacron/nacron/internal/planner"
	"github.com/nacron/nacron/internal/task"
)

// source is a place that a task list comes from.
type source struct {
	// name is the same for the dispatchers that hold the same list. label is for messages.
	name, label string
	// place is where an operator edits it.
	place listedit.Source
	// optional: that it does not exist is no error.
	optional bool
	// advice is logged with any error but an outage.
	advice string
	// watch calls fn with each answer. It returns nil when ctx ends, or why it cannot go on.
	watch func(ctx context.Context, fn func(reading)) error
}

// reading is one answer of a source: a list, an error, or with neither that it still holds the list that it gave last.
type reading struct {
	list *task.List
	err  error
}

// sources returns the environment's own list first.
func (c *Config) sources() []source {
	var sources []source
	if c.TaskFile != "" {
		sources = append(sources, fileSource(c.TaskFile))
	} else {
		sources = append(sources, c.dataIDSource(c.ownDataID()))
		sources[0].optional = c.App != ""
	}
	for _, dataID := range c.DataIDs {
		sources = append(sources, c.dataIDSource(dataID))
	}
	if c.App != "" {
		sources = append(sources, c.appSource())
	}
	return sources
}

func fileSource(path string) source {
	return source{name: planner.FileList + filepath.Base(path), label: path, place: listedit.Source{Name: path, Path: path}, watch: func(ctx context.Context, fn func(reading)) error {
		watchFile(ctx, path, parseChanges(path, fn))
		return nil
	}}
}

func (c *Config) dataIDSource(dataID string) source {
	place := listedit.Source{Name: dataID, Group: c.Group, DataID: dataID}
	return source{name: c.Group + "/" + dataID, label: dataID, place: place, watch: func(ctx context.Context, fn func(reading)) error {
		return c.Nacos.WatchConfig(ctx, c.Group, dataID, parseChanges(dataID, fn))
	}}
}

// parseChanges turns the contents of a list into readings.
func parseChanges(label string, fn func(reading)) func([]byte, error) {
	var last []byte
	var broken error
	return func(content []byte, err error) {
		switch {
		case err != nil:
			fn(reading{err: err})
		case len(last) > 0 && bytes.Equal(content, last):
			fn(reading{err: broken})
		default:
			last = content
			var list task.List
			if list, broken = task.Parse(label, content); broken != nil {
				fn(reading{err: broken})
			} else {
				fn(reading{list: &list})
			}
		}
	}
}

// appSource makes one list of the app's configs, which hold a task each.
func (c *Config) appSource() source {
	prefix := task.ConfigPrefix + c.App + "."
	label := prefix + "*"
	watch := func(ctx context.Context, fn func(reading)) error {
		var last map[string][]byte
		var parsed map[string]task.List
		return c.Nacos.WatchConfigs(ctx, task.ConfigGroup, prefix, func(contents map[string][]byte, err error) {
			if err != nil || (parsed != nil && maps.EqualFunc(contents, last, bytes.Equal)) {
				fn(reading{err: err})
				return
			}
			next, configs := make(map[string]task.List, len(contents)), make([]task.List, 0, len(contents))
			for dataID, content := range contents {
				config, known := parsed[dataID]
				if !known || !bytes.Equal(content, last[dataID]) {
					config, _ = task.ParseConfig(c.App, dataID, content) // the error is among its problems
				}
				next[dataID], configs = config, append(configs, config)
			}
			last, parsed = contents, next
			list := task.Combine(label, configs)
			fn(reading{list: &list})
		})
	}
	return source{name: task.ConfigGroup + "/" + label, label: label, place: listedit.Source{Name: label, App: c.App}, watch: watch,
		advice: "the other lists work on; if Nacos refuses the search for these configs, give the Nacos client a login that may read the namespace"}
}

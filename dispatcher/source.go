package dispatcher

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/tasklist/lastgood"
	"github.com/nacron/nacron/pkg/nacos"
)

// source is a place that a task list comes from.
type source struct {
	// name is the same for the dispatchers that hold the same list. label is for messages.
	name, label string
	// place is where an operator edits it.
	place edit.Source
	// optional: that it does not exist is no error.
	optional bool
	// advice is logged with any error but an outage.
	advice string
	// kept is where Nacos has its last good version. It is nil for a file.
	kept *lastgood.Config
	// watch calls fn with each answer, and with none that is older than known. It returns nil when ctx ends, or why it
	// cannot go on.
	watch func(ctx context.Context, known stamps, fn func(reading)) error
}

// reading is one answer of a source: a list, an error, or with neither that it still holds the list that it gave last.
type reading struct {
	list *tasklist.List
	err  error
	// stamps are those of list. warning is about Nacos, and leaves the answer good.
	stamps  stamps
	warning error
}

// stamps are by data ID.
type stamps = map[string]nacos.Stamp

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
	watch := func(ctx context.Context, _ stamps, fn func(reading)) error {
		parse := parseChanges(path, fn)
		watchFile(ctx, path, func(content []byte, err error) { parse(nacos.Version{Content: content}, err) })
		return nil
	}
	return source{name: planner.FileList + filepath.Base(path), label: path, place: edit.Source{Name: path, Path: path}, watch: watch}
}

func (c *Config) dataIDSource(dataID string) source {
	watch := func(ctx context.Context, known stamps, fn func(reading)) error {
		return c.Nacos.WatchVersion(ctx, c.Group, dataID, known[dataID], parseChanges(dataID, fn))
	}
	return source{name: c.Group + "/" + dataID, label: dataID, place: edit.Source{Name: dataID, Group: c.Group, DataID: dataID},
		kept: lastgood.NewConfig(c.Nacos, c.Group, c.Env, dataID), watch: watch}
}

// parseChanges turns the versions of a list into readings.
func parseChanges(label string, fn func(reading)) func(nacos.Version, error) {
	var last nacos.Version
	var broken error
	return func(v nacos.Version, err error) {
		r := reading{err: err, warning: v.Warning}
		switch {
		case err != nil:
		case len(last.Content) > 0 && v.Stamp == last.Stamp && bytes.Equal(v.Content, last.Content):
			r.err = broken
		default:
			var list tasklist.List
			list, broken = tasklist.Parse(label, v.Content)
			if last, r.err, list.StoredAt = v, broken, v.StoredAt; broken == nil {
				r.list = &list
			}
			if v.Checksum != "" {
				r.stamps = stamps{label: v.Stamp}
			}
		}
		fn(r)
	}
}

// appSource makes one list of the app's configs, which hold a task each.
func (c *Config) appSource() source {
	prefix := tasklist.ConfigPrefix + c.App + "."
	label := prefix + "*"
	watch := func(ctx context.Context, known stamps, fn func(reading)) error {
		var last stamps
		var parsed map[string]tasklist.List
		return c.Nacos.WatchVersions(ctx, tasklist.ConfigGroup, prefix, known, func(versions map[string]nacos.Version, err error) {
			r, warned := reading{err: err, stamps: make(stamps, len(versions))}, ""
			for dataID, v := range versions {
				if r.stamps[dataID] = v.Stamp; v.Warning != nil && (warned == "" || dataID < warned) {
					r.warning, warned = v.Warning, dataID
				}
			}
			if err != nil || (parsed != nil && maps.Equal(r.stamps, last)) {
				fn(r)
				return
			}
			next := make(map[string]tasklist.List, len(versions))
			for dataID, v := range versions {
				config, known := parsed[dataID]
				if !known || v.Checksum != last[dataID].Checksum {
					config, _ = tasklist.ParseConfig(c.App, dataID, v.Content) // the error is among its problems
				}
				config.StoredAt = v.StoredAt
				next[dataID] = config
			}
			last, parsed, r.list = r.stamps, next, new(tasklist.Combine(label, slices.Collect(maps.Values(next))))
			fn(r)
		})
	}
	return source{name: tasklist.ConfigGroup + "/" + label, label: label, place: edit.Source{Name: label, App: c.App}, watch: watch,
		kept:   lastgood.NewConfig(c.Nacos, c.Group, c.Env, label),
		advice: "the other lists work on; if Nacos refuses the search for these configs, give the Nacos client a login that may read the namespace"}
}

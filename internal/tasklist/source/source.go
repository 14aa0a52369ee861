// Package source owns where a dispatcher's task lists come from: Nacos, a file, or the last good version of either.
// [Keep] follows them, and tells which lists are in force.
//
// Of this module it imports only pkg/nacos, and the packages of internal/tasklist, internal/task and internal/base.
package source

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/tasklist/source/lastgood"
	"github.com/nacron/nacron/pkg/nacos"
)

// Source is a place that a task list comes from.
type Source struct {
	// Name is the same for the dispatchers that hold the same list. Label is for messages.
	Name, Label string
	// Place is where an operator edits it.
	Place edit.Source
	// CachePath is the file that has its last good version, if there is a cache folder.
	CachePath string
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

// Config says which lists a dispatcher has. Its fields are those of dispatcher.Config, checked and completed.
type Config struct {
	Env, Group, App, TaskFile, CacheDir string
	DataIDs                             []string
	Nacos                               *nacos.Client
}

// OwnDataID names an environment's own list.
func OwnDataID(env string) string { return "schedule-tasks-" + env + ".yaml" }

// Sources returns the environment's own list first.
func (c Config) Sources() []Source {
	sources := []Source{fileSource(c.TaskFile)}
	if c.TaskFile == "" {
		sources[0] = c.dataIDSource(OwnDataID(c.Env))
		sources[0].optional = c.App != ""
	}
	// A list that was read twice would make a duplicate of each of its tasks.
	for _, dataID := range slices.Compact(slices.Sorted(slices.Values(c.DataIDs))) {
		if dataID != sources[0].Place.DataID {
			sources = append(sources, c.dataIDSource(dataID))
		}
	}
	if c.App != "" {
		sources = append(sources, c.appSource())
	}
	for i, s := range sources {
		sources[i].CachePath = CachePath(c.CacheDir, c.Env, s.Name)
	}
	return sources
}

func fileSource(path string) Source {
	watch := func(ctx context.Context, _ stamps, fn func(reading)) error {
		parse := parseChanges(path, fn)
		WatchFile(ctx, path, func(content []byte, err error) { parse(nacos.Version{Content: content}, err) })
		return nil
	}
	return Source{Name: tasklist.FilePrefix + filepath.Base(path), Label: path, Place: edit.Source{Name: path, Path: path}, watch: watch}
}

func (c Config) dataIDSource(dataID string) Source {
	watch := func(ctx context.Context, known stamps, fn func(reading)) error {
		return c.Nacos.WatchVersion(ctx, c.Group, dataID, known[dataID], parseChanges(dataID, fn))
	}
	return Source{Name: c.Group + "/" + dataID, Label: dataID, Place: edit.Source{Name: dataID, Group: c.Group, DataID: dataID},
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
func (c Config) appSource() Source {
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
	return Source{Name: tasklist.ConfigGroup + "/" + label, Label: label, Place: edit.Source{Name: label, App: c.App}, watch: watch,
		kept:   lastgood.NewConfig(c.Nacos, c.Group, c.Env, label),
		advice: "the other lists work on; if Nacos refuses the search for these configs, give the Nacos client a login that may read the namespace"}
}

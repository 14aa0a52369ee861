package main

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

const (
	placeholderApp = "APP"
	appFlagHelp    = "the app that JSON configs belong to (default: from a file named like its data ID)"
)

// readLists reads the files as one dispatcher's lists. What is wrong with them is in their Problems.
func readLists(cmd *cobra.Command, paths []string, app string) ([]tasklist.List, error) {
	var lists []tasklist.List
	for _, path := range paths {
		source, data, err := readListArgument(cmd, path)
		if err != nil {
			return nil, err
		}
		lists = append(lists, parseListOrConfig(cmd, source, data, app))
	}
	return tasklist.Link(lists, nil), nil
}

// readTasks is for a command that needs lists without faults. If they have any, it reports as nacron check does.
func readTasks(cmd *cobra.Command, paths []string, app string) (tasks []task.Def, err error) {
	lists, err := readLists(cmd, paths, app)
	for _, l := range lists {
		if slices.ContainsFunc(l.Problems, func(p tasklist.Problem) bool { return !p.Warning }) {
			return nil, reportProblems(cmd, lists, time.Now())
		}
		tasks = append(tasks, l.Tasks...)
	}
	return tasks, err
}

// parseListOrConfig returns a list whose Problems say all that is wrong with data.
func parseListOrConfig(cmd *cobra.Command, source string, data []byte, app string) tasklist.List {
	name, isConfig := tasklist.ConfigName(data)
	file := strings.TrimSuffix(filepath.Base(source), ".json")
	rest, named := strings.CutPrefix(file, tasklist.ConfigPrefix)
	lastDot := strings.LastIndexByte(rest, '.')
	named = named && lastDot > 0
	if !isConfig {
		// Only its name tells that a file which cannot be read was meant as a config.
		list, err := tasklist.Parse(source, data)
		if ext := filepath.Ext(file); err == nil || !named || ext == ".yaml" || ext == ".yml" {
			return list
		}
	}

	dataID := file
	if named {
		fromFile, ok := strings.CutSuffix(rest, "."+name)
		if !ok {
			fromFile = rest[:lastDot]
		}
		app = cmp.Or(app, fromFile)
	} else {
		if app == "" {
			app = placeholderApp
			cmd.PrintErrf("%s: note: %q stands for the app's name; give --app, or name the file like its data ID\n", printable(source), app)
		}
		dataID = tasklist.ConfigPrefix + app + "." + cmp.Or(name, file)
	}
	list, _ := tasklist.ParseConfig(app, dataID, data)
	list.Source = source
	for i := range list.Problems {
		list.Problems[i].Source = source
	}
	return list
}

// readListArgument reads just enough for Parse to tell that a list is too large.
// It gives up on a signal, which does not interrupt a read from a terminal.
func readListArgument(cmd *cobra.Command, path string) (source string, data []byte, err error) {
	source, input := "stdin", cmd.InOrStdin()
	var buffer bytes.Buffer
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, err
		}
		defer func() { _ = file.Close() }()
		source, input = path, file
		if info, err := file.Stat(); err == nil { // growing by steps would take several times the size
			buffer.Grow(int(min(info.Size(), tasklist.MaxListBytes+1)) + bytes.MinRead)
		}
	}
	done := make(chan error, 1)
	go func() {
		_, err := buffer.ReadFrom(io.LimitReader(input, tasklist.MaxListBytes+1))
		done <- err
	}()
	select {
	case err := <-done:
		return source, buffer.Bytes(), err
	case <-cmd.Context().Done():
		return "", nil, errors.New("interrupted")
	}
}

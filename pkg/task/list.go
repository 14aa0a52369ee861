package task

import (
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

const (
	// ConfigGroup is the Nacos group of the tasks that are one JSON config each.
	ConfigGroup = tasklist.ConfigGroup
	// ConfigPrefix starts their data IDs: scheduler.<app>.<taskName>.
	ConfigPrefix = tasklist.ConfigPrefix
)

// Problem is a fault in a list, or if its Warning is set, something that is valid but probably not meant. It has the
// Source, Line, TaskID and Message, and is an error that reads
//
//	tasks.yaml:14: task "report": unknown field "timeoutMS"; did you mean "timeoutMs"?
type Problem = tasklist.Problem

// List is a task list that was read.
type List struct {
	// Tasks holds the good entries in the file's order, disabled ones included.
	Tasks []Task
	// Problems holds the faults and the warnings, by line.
	Problems []Problem
	// Checksum is the hex MD5 of the list's bytes, as Nacos and a dispatcher's status show it.
	Checksum string

	parsed tasklist.List
}

func listOf(l tasklist.List, err error) (List, error) {
	return List{Tasks: task.Tasks(l.Tasks), Problems: l.Problems, Checksum: l.Checksum, parsed: l}, err
}

// Parse reads a task list in YAML or JSON. source names it in problems.
//
// A bad entry never stops the others: it goes to Problems. Parse fails, with a [Problem], only if the list as a whole
// is unusable. Children and upstream tasks may be in other lists, so only [Check] looks for them.
func Parse(source string, data []byte) (List, error) { return listOf(tasklist.Parse(source, data)) }

// ParseConfig reads the JSON config with the data ID scheduler.<app>.<taskName>, as a list of the one task
// <app>.<taskName>. Whatever is wrong with data goes to Problems. It fails only if dataID names no task of app.
func ParseConfig(app, dataID string, data []byte) (List, error) {
	return listOf(tasklist.ParseConfig(app, dataID, data))
}

// Check takes all of a dispatcher's lists, as [Parse] and [ParseConfig] returned them. It returns their problems, with
// those that no list can know alone: an ID in two lists, a child or an upstream task that is unknown or a broadcast,
// cycles, a task that could never line up with those that it waits for, and a limit over two services.
func Check(lists ...List) []Problem {
	parsed := make([]tasklist.List, len(lists))
	for i, l := range lists {
		parsed[i] = l.parsed
	}
	var problems []Problem
	for _, l := range tasklist.Link(parsed, nil) {
		problems = append(problems, l.Problems...)
	}
	return problems
}

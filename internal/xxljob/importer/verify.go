package importer

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

// judge puts the task to the reader of task lists, so that its rules have one home and a bad job stops no other.
func (e *entry) judge() {
	if e.left {
		return
	}
	for _, p := range problemsOf(tasklist.Document(task.Defs(e.task))) {
		if !p.Warning {
			e.leave(leftValue, p.Message)
		}
	}
}

func problemsOf(document any) []tasklist.Problem {
	data, err := json.Marshal(document)
	if err != nil {
		return []tasklist.Problem{{Message: err.Error()}}
	}
	list, _ := tasklist.Parse("", data) // its error is among the problems
	return list.Problems
}

// verify reads the list back as a dispatcher would, and refuses one that says anything but what was meant.
func (c *conversion) verify(text string) error {
	list, err := tasklist.Parse("the imported list", []byte(text))
	if err != nil {
		return fmt.Errorf("%w; --app imports some apps at a time", err)
	}
	byID := map[string]*entry{}
	for _, e := range c.moved {
		byID[e.task.ID] = e
	}
	for _, p := range tasklist.Link([]tasklist.List{list}, nil)[0].Problems {
		switch e := byID[p.TaskID]; {
		case p.Warning && e != nil:
			e.note(checkWarns, p.Message)
		case p.UnknownChild == "" || len(c.Apps) == 0:
			return fmt.Errorf("this is a bug in the importer: %w", p)
		}
	}
	for i, e := range c.moved {
		if i >= len(list.Tasks) || !sameTask(*list.Tasks[i].Task(), e.task) {
			return fmt.Errorf("this is a bug in the importer: job %d does not read back as it was written", e.id)
		}
	}
	return nil
}

// sameTask leaves aside the delays of a task that has no retries, which takes whatever the defaults say.
func sameTask(got, want task.Task) bool {
	if want.RetryCount == 0 {
		want.RetryDelay, want.RetryMaxDelay = got.RetryDelay, got.RetryMaxDelay
	}
	return reflect.DeepEqual(got, want)
}

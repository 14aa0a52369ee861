package tasklist

import (
	"cmp"
	"strconv"

	"github.com/nacron/nacron/internal/task"
)

// Document returns a task list for json.Marshal, which Parse reads back as the
// same tasks. It has each calendar once, however many tasks share it, and so stays
// within the limits of a list. The caller may add "alerts", with a List's Alerts, and
// keys that start with "x-".
func Document(tasks []task.Def) map[string]any {
	entries := make([]task.Entry, len(tasks))
	keys, calendars := map[*task.Calendar]string{}, map[string]task.CalendarEntry{}
	for i := range tasks {
		c := tasks[i].Calendar
		if c != nil && keys[c] == "" {
			name, _ := checkName(c.Name)
			key := cmp.Or(name, "calendar")
			for n := len(calendars) + 1; calendars[key].Holidays != nil; n++ {
				key = "calendar-" + strconv.Itoa(n)
			}
			keys[c], calendars[key] = key, task.CalendarUnder(key, c)
		}
		if entries[i] = task.EntryOf(tasks[i].Task()); c != nil {
			entries[i].Calendar = keys[c]
		}
	}
	if len(calendars) == 0 {
		return map[string]any{"tasks": entries}
	}
	return map[string]any{"calendars": calendars, "tasks": entries}
}

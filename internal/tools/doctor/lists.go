package doctor

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/nacos"
)

// checkLists returns the lists as a dispatcher that starts now would run them.
func (e *exam) checkLists(readings []reading) []tasklist.List {
	lists := make([]tasklist.List, len(readings))
	for i, r := range readings {
		lists[i] = r.List
	}
	lists = tasklist.Link(lists, nil)
	for i, list := range lists {
		_, unparsable := errors.AsType[tasklist.Problem](readings[i].Err)
		switch err := readings[i].Err; {
		case err == nil:
			e.checkEntries(list)
		case unparsable:
			e.report.add(Failed, "list", list.Source, "it cannot be parsed, so dispatchers keep their last good list, if they have one",
				`Correct it, and try it with "nacron check".`, err.Error())
		case errors.Is(err, nacos.ErrNotFound):
			e.report.add(Failed, "list", list.Source, err.Error(), "Publish it, or correct --env, --data-id, --group or --namespace.")
		case errors.Is(err, fs.ErrNotExist):
			e.report.add(Failed, "list", list.Source, err.Error(), "Correct --tasks.")
		default:
			e.report.add(Failed, "list", list.Source, err.Error(), fixForRead(err, "Check its name, and that this user may read it."))
		}
	}
	return lists
}

func (e *exam) checkEntries(list tasklist.List) {
	var faults, warnings []string
	for _, p := range list.Problems {
		if p.Warning {
			warnings = append(warnings, p.Error())
		} else {
			faults = append(faults, p.Error())
		}
	}
	now, warned := e.Now().In(e.Dispatcher.Zone), map[*task.Calendar]bool{}
	for _, t := range list.Tasks {
		if warned[t.Calendar] {
			continue
		}
		if warning := task.CalendarNotice(t.Task(), now); warning != nil {
			warned[t.Calendar] = true
			warnings = append(warnings, list.Warning(t.ID, warning).Error())
		}
	}

	enabled := len(enabledTasks([]tasklist.List{list}))
	switch {
	case len(faults) > 0:
		e.report.add(Failed, "list", list.Source, "it has "+phrase.Counted(len(faults), "fault")+"; a bad entry keeps its last good definition, if it had one",
			`Correct these lines, and try the lists together with "nacron check".`, faults...)
	case enabled == 0:
		e.report.add(Warning, "list", list.Source, "it has no enabled task", "Add or enable one, unless that is meant.")
	default:
		e.report.ok("list", list.Source, fmt.Sprintf("%s, %d enabled, checksum %s", phrase.Counted(len(list.Tasks), "task"), enabled, list.Checksum))
	}
	e.report.addIfAny(Warning, "list", list.Source, "it has "+phrase.Counted(len(warnings), "warning"), "Change these lines, unless they are meant.", warnings...)
}

func (e *exam) checkAlerts(lists []tasklist.List) {
	for _, list := range lists {
		if list.Alerts == nil || len(list.Alerts.Channels) == 0 {
			continue
		}
		var unset []string
		for _, c := range list.Alerts.Channels {
			if e.Getenv(c.Env) == "" {
				unset = append(unset, fmt.Sprintf("channel %q needs %s", c.Name, c.Env))
			}
		}
		if len(unset) > 0 {
			e.report.add(Warning, "alerts", list.Source, "variables that its channels name are not set here",
				`Set them for every dispatcher, and run "nacron alerts test" there.`, unset...)
		} else {
			e.report.ok("alerts", list.Source, phrase.Counted(len(list.Alerts.Channels), "channel")+", and each one's variable is set here")
		}
	}
}

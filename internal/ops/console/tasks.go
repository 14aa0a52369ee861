package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/ops/api"
)

const tasksPerPage = 50

type tasksData struct {
	api.TaskPage
	Query    api.TaskQuery
	Filtered bool
	States   []api.State
	// First and Last count from 1. Previous and Next are page numbers, or 0.
	First, Last, Previous, Next int
}

func (c *console) tasks(r *http.Request, v *viewer) (page, error) {
	query := r.URL.Query()
	number, err := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	if err != nil || number < 1 || number > 1e6 {
		return page{}, &api.Error{Code: api.Invalid, Message: v.say("error.page")}
	}
	d := tasksData{Previous: number - 1, Query: api.TaskQuery{Search: strings.TrimSpace(query.Get("q")),
		Service: query.Get("service"), Owner: query.Get("owner"), State: api.State(query.Get("state"))}}
	d.Filtered = d.Query != api.TaskQuery{}
	d.Query.Offset, d.Query.Limit = (number-1)*tasksPerPage, tasksPerPage
	if d.TaskPage, err = c.service.Tasks(r.Context(), d.Query); err != nil {
		return page{}, err
	}
	if len(d.Tasks) == 0 && number > 1 {
		return page{redirect: link("tasks", query, "page", "")}, nil
	}
	v.now = d.Now
	if d.First, d.Last = d.Query.Offset+1, d.Query.Offset+len(d.Tasks); d.Last < d.Total {
		d.Next = number + 1
	}
	d.Services, d.Owners = including(d.Services, d.Query.Service), including(d.Owners, d.Query.Owner)
	for _, kind := range kinds {
		d.States = append(d.States, api.State(kind))
	}
	d.States = append(d.States, api.State(api.Late), api.State(api.Held), api.State(api.Calendar), api.StateUnknown, api.StatePaused, api.StateOK)
	return page{name: "tasks", Title: v.say("nav.tasks"), Section: "tasks", Refresh: usualRefresh, Missing: d.Missing, Data: d}, nil
}

// including makes sure that a filter in force is among its menu's choices.
func including(choices []string, chosen string) []string {
	if chosen == "" || slices.Contains(choices, chosen) {
		return choices
	}
	return append([]string{chosen}, choices...)
}

package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const runsPerPage = 20

var outcomes = []protocol.Outcome{protocol.Succeeded, protocol.Failed, protocol.Skipped, protocol.Cancelled}

type taskData struct {
	api.TaskDetail
	Fields []field
	Form   requestForm
	Trend  trend
	// Ask is the instant that the form for asking about one starts with.
	Ask int64

	Query    api.RunQuery
	Filtered bool
	Outcomes []protocol.Outcome
	History  api.RunPage
	// HistoryError leaves the rest of the page standing.
	HistoryError string
	Backfills    api.Backfills
}

// field is one of a definition's.
type field struct {
	Name, Value string
	Nested      bool
}

// requestForm fills the dialogs that ask for runs.
type requestForm struct {
	TaskID, Params string
	From, To       int64
	// Like is the run whose params and parent the new one is to have.
	Like string
	// InWorkflow offers a backfill of the task's workflow, and Whole no other.
	InWorkflow, Whole bool
}

func (c *console) task(r *http.Request, v *viewer) (page, error) {
	query := r.URL.Query()
	d := taskData{Outcomes: outcomes, Query: api.RunQuery{TaskID: query.Get("id"), Outcome: protocol.Outcome(query.Get("outcome")),
		Before: query.Get("before"), Limit: runsPerPage}}
	var err error
	if d.Query.From, err = v.parseField(query.Get("from")); err != nil {
		return page{}, err
	}
	if d.Query.To, err = v.parseField(query.Get("to")); err != nil {
		return page{}, err
	}
	d.Filtered = d.Query.Outcome != "" || d.Query.From != 0 || d.Query.To != 0

	var reads sync.WaitGroup
	reads.Go(func() {
		var err error
		if d.History, err = c.service.Runs(r.Context(), d.Query); err != nil {
			d.HistoryError = v.phrases.Word(err)
		}
	})
	reads.Go(func() { d.Backfills, _ = c.service.Backfills(r.Context(), d.Query.TaskID) }) // Task fails for the same cause
	if d.TaskDetail, err = c.service.Task(r.Context(), d.Query.TaskID); err == nil {
		d.Trend = c.trend(r, v, "task", d.ID, windowFor(d.Task))
	}
	reads.Wait()
	if err != nil {
		return page{}, err
	}
	v.now = d.Now
	d.Fields = fields(d.Definition)
	now := d.Now - d.Now%second
	d.Form = requestForm{TaskID: d.ID, Params: paramsOf(d.Definition), From: now - hour, To: now, InWorkflow: inWorkflow(d.TaskDetail)}
	d.Ask = now - now%minute
	if i := slices.IndexFunc(d.Recent, func(run wire.RunSummary) bool { return origin(run.BatchID) == "" }); i >= 0 {
		d.Ask = d.Recent[i].TriggerTime
	}
	return page{name: "task", Title: cmp.Or(d.Name, d.ID), Section: "tasks", Refresh: usualRefresh,
		Missing: gaps(d.Missing, d.History.Missing, d.Backfills.Missing, d.Trend.missing), Data: d}, nil
}

// fields returns a definition's fields in their order.
func fields(definition json.RawMessage) (all []field) {
	decoder := json.NewDecoder(bytes.NewReader(definition))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			break
		}
		f := field{Value: pretty(value), Nested: (value[0] == '{' || value[0] == '[') && len(value) > 2}
		f.Name, _ = name.(string)
		_ = json.Unmarshal(value, &f.Value) // takes the quotes off a string, and leaves anything else
		all = append(all, f)
	}
	return all
}

func paramsOf(definition json.RawMessage) string {
	var task struct{ Params json.RawMessage }
	_ = json.Unmarshal(definition, &task) // a definition that cannot be read has none
	return cmp.Or(pretty(task.Params), "{}")
}

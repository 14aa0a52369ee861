package api

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxQueryBytes = 4 << 10

// param ties a query parameter to a field, for the handler to fill and for the client to send.
type param struct {
	name string
	// field is a *string, an *int or an *int64.
	field    any
	required bool
}

func noParams(*struct{}) []param      { return nil }
func taskParams(id *string) []param   { return []param{{"taskId", id, true}} }
func runParams(id *string) []param    { return []param{{"batchId", id, true}} }
func listParams(name *string) []param { return []param{{"name", name, false}} }

func chartParams(q *ChartQuery) []param {
	return []param{{"taskId", &q.TaskID, false}, {"windowMs", &q.WindowMs, false}}
}

func tasksParams(q *TaskQuery) []param {
	return []param{{"search", &q.Search, false}, {"service", &q.Service, false}, {"owner", &q.Owner, false},
		{"state", (*string)(&q.State), false}, {"offset", &q.Offset, false}, {"limit", &q.Limit, false}}
}

func runsParams(q *RunQuery) []param {
	return []param{{"taskId", &q.TaskID, true}, {"from", &q.From, false}, {"to", &q.To, false},
		{"outcome", (*string)(&q.Outcome), false}, {"before", &q.Before, false}, {"limit", &q.Limit, false}}
}

func workflowParams(q *WorkflowQuery) []param {
	return []param{{"taskId", &q.TaskID, true}, {"batchId", &q.BatchID, false}}
}

func timerCountsParams(q *TimerCountsQuery) []param {
	return []param{{"taskId", &q.TaskID, false}, {"service", &q.Service, false}, {"upTo", &q.UpTo, false}}
}

func timersParams(q *TimerQuery) []param {
	return []param{{"taskId", &q.TaskID, true}, {"service", &q.Service, false}, {"state", (*string)(&q.State), false},
		{"from", &q.From, false}, {"to", &q.To, false}, {"after", &q.After, false}, {"limit", &q.Limit, false}}
}

func timerParams(k *TimerKey) []param {
	return []param{{"taskId", &k.TaskID, true}, {"service", &k.Service, false}, {"key", &k.Key, true}}
}

func encodeQuery(params []param) string {
	values := url.Values{}
	for _, p := range params {
		switch field := p.field.(type) {
		case *string:
			if *field != "" {
				values.Set(p.name, *field)
			}
		case *int:
			if *field != 0 {
				values.Set(p.name, strconv.Itoa(*field))
			}
		case *int64:
			if *field != 0 {
				values.Set(p.name, strconv.FormatInt(*field, 10))
			}
		}
	}
	return values.Encode()
}

// decodeQuery takes an empty value as no value.
func decodeQuery(query string, params []param) *Error {
	if len(query) > maxQueryBytes {
		return Errorf(TooLarge, "the query is over %d bytes", maxQueryBytes)
	}
	values, err := url.ParseQuery(query)
	if err != nil {
		return Errorf(Invalid, "the query cannot be read: %v", err)
	}
	var names []string
	for _, p := range params {
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case len(names) == 0:
			return Errorf(Invalid, "unknown parameter %.80q: this route takes none", name)
		case !slices.Contains(names, name):
			return Errorf(Invalid, "unknown parameter %.80q: this route takes %s", name, strings.Join(names, ", "))
		case len(values[name]) > 1:
			return Errorf(Invalid, "the parameter %q is given more than once", name)
		}
	}
	for _, p := range params {
		if err := p.set(values.Get(p.name)); err != nil {
			return err
		}
	}
	return nil
}

func (p param) set(text string) *Error {
	switch {
	case text == "" && p.required:
		return Errorf(Invalid, "the parameter %q is required", p.name)
	case text == "":
		return nil
	case !utf8.ValidString(text):
		return Errorf(Invalid, "the parameter %q is not UTF-8", p.name)
	}
	var err error
	switch field := p.field.(type) {
	case *string:
		*field = text
		return nil
	case *int:
		*field, err = strconv.Atoi(text)
	case *int64:
		*field, err = strconv.ParseInt(text, 10, 64)
	}
	if err != nil || text[0] == '-' {
		return Errorf(Invalid, "the parameter %q must be a whole number, 0 or more, not %.80q", p.name, text)
	}
	return nil
}

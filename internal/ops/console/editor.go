package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
)

// The most of a review that is drawn.
const (
	shownProblems  = 100
	shownDiffLines = 5000
)

type editorData struct {
	Text api.ListText
	// Lists are those that can be edited, and Error is why this one is not in force.
	Lists []api.List
	Error string
}

func (c *console) editor(r *http.Request, v *viewer) (page, error) {
	var d editorData
	var cluster api.Cluster
	var err error
	var reads sync.WaitGroup
	reads.Go(func() { cluster, _ = c.service.Cluster(r.Context()) }) // the page can do without the other lists
	d.Text, err = c.service.List(r.Context(), r.URL.Query().Get("name"))
	reads.Wait()
	if err != nil {
		return page{}, err
	}
	for _, list := range cluster.Lists {
		if list.Editable {
			d.Lists = append(d.Lists, list)
		}
		if list.Name == d.Text.Name {
			d.Error = v.why(list.Why, list.Error)
		}
	}
	return page{name: "editor", Title: v.say("nav.list"), Section: "list", Data: d}, nil
}

type reviewData struct {
	api.Review
	Faults, MoreProblems int
	Lines                []diffLine
	MoreLines            int
}

// Doubts are the warnings about the tasks that change, which the dialog repeats.
func (d reviewData) Doubts() []api.Problem {
	return slices.DeleteFunc(slices.Clone(d.Problems), func(p api.Problem) bool {
		return p.Note || !slices.ContainsFunc(d.Changes, func(c api.Change) bool { return c.TaskID == p.TaskID })
	})
}

// Merge is for the script, which puts the merged text in the editor.
func (d reviewData) Merge() map[string]any {
	if d.Present == "" {
		return nil
	}
	return map[string]any{"present": d.Present, "merged": d.Merged, "conflicts": d.Conflicts}
}

type diffLine struct{ Class, Text string }

// review draws the service's check of an edit, so that the script needs no words for schedules. It changes nothing.
func (c *console) review(w http.ResponseWriter, r *http.Request) {
	v := c.viewerOf(r)
	user, refusal := c.access.Identify(r)
	if refusal == nil && !user.CanWrite {
		refusal = &api.Error{Code: api.Forbidden, Message: v.say("editor.readOnly")}
	}
	if refusal = cmp.Or(refusal, api.RequireSameOrigin(r)); refusal != nil {
		v.refuse(w, refusal)
		return
	}
	var edit api.Edit
	var d reviewData
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, api.MaxEditBytes)).Decode(&edit)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = &api.Error{Code: api.TooLarge, Message: v.say("error.size", api.MaxEditBytes>>20)}
	} else if err != nil {
		err = api.Errorf(api.Invalid, "the body is not an edit: %v", err)
	} else {
		d.Review, err = c.service.Check(api.WithUser(r.Context(), user), edit)
	}
	if err != nil {
		v.refuse(w, err)
		return
	}
	v.now = time.Now().UnixMilli()
	for i, problem := range d.Problems {
		if problem.Cause != nil {
			d.Problems[i].Message = v.phrases.Word(problem.Cause)
		}
		if !problem.Warning {
			d.Faults++
		}
	}
	// Faults come first, so that warnings cannot crowd them out.
	warning := func(p api.Problem) bool { return p.Warning }
	d.Problems = slices.Concat(slices.DeleteFunc(slices.Clone(d.Problems), warning),
		slices.DeleteFunc(slices.Clone(d.Problems), func(p api.Problem) bool { return !warning(p) }))
	if d.MoreProblems = max(len(d.Problems)-shownProblems, 0); d.MoreProblems > 0 {
		d.Problems = d.Problems[:shownProblems]
	}
	d.Lines, d.MoreLines = diffLines(d.Diff)
	c.render(w, r, v, page{name: "review", Data: d}, "review")
}

var diffClasses = map[byte]string{'+': "added", '-': "removed", '@': "hunk"}

// diffLines leaves out the header, which ends at the first hunk.
func diffLines(diff string) (lines []diffLine, more int) {
	for line := range strings.Lines(diff) {
		switch {
		case len(lines) == shownDiffLines:
			more++
		case len(lines) > 0 || line[0] == '@':
			lines = append(lines, diffLine{diffClasses[line[0]], strings.TrimRight(line, "\r\n")})
		}
	}
	return lines, more
}

// refuse answers a script as the API would.
func (v *viewer) refuse(w http.ResponseWriter, err error) {
	e := api.Worded(err, v.phrases)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.HTTPStatus())
	_ = json.NewEncoder(w).Encode(e) // the browser has gone
}

package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/nacron/nacron/internal/ops/api"
)

func TestEveryPageWorksUnderAnyPrefixAndAStrictPolicy(t *testing.T) {
	t.Parallel()
	for _, service := range []*fake{failing(""), withTimers(failing(""), ""), empty()} {
		handler := New(service, writer)
		for _, target := range everyPage {
			a := open(t, handler, target)
			for _, ref := range slices.Concat(a.values("href"), a.values("src"), a.values("action")) {
				if u, err := url.Parse(ref); err != nil || u.IsAbs() || strings.HasPrefix(ref, "/") || strings.HasPrefix(ref, "..") {
					t.Errorf("/%s refers to %q, which is outside the prefix", target, ref)
				} else if strings.HasPrefix(ref, "assets/") {
					send(t, handler, http.MethodGet, ref, "").wantStatus(http.StatusOK)
				}
			}
			for node := range a.root.Descendants() {
				inline := slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "style" || strings.HasPrefix(a.Key, "on") })
				if inline || (node.Type == html.ElementNode && (node.Data == "script" || node.Data == "style") && node.FirstChild != nil) {
					t.Errorf("/%s has an inline script or style in <%s>", target, node.Data)
				}
			}
			if ids := a.values("id"); len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids) {
				t.Errorf("/%s has an ID twice: %v", target, ids)
			}
			policy := a.Header().Get("Content-Security-Policy")
			if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("/%s has the policy %q", target, policy)
			}
		}
	}
}

func (a answer) wantStatus(want int) answer {
	a.t.Helper()
	if a.Code != want {
		a.t.Errorf("status %d, want %d: %s", a.Code, want, a.text(""))
	}
	return a
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"'></textarea></pre></title><img src=x onerror=alert(1)>{0}{{.}}&amp;`
	shape := func(a answer) (tags []string) {
		for node := range a.root.Descendants() {
			if node.Type == html.ElementNode {
				tags = append(tags, node.Data, strings.Repeat("a", len(node.Attr)))
			}
		}
		return tags
	}
	full := func(text string) *fake { return withTimers(failing(text), text) }
	plain, marked := New(full(strings.Repeat("x", len(markup))), writer), New(full(markup), writer)
	for _, target := range everyPage {
		a := open(t, marked, target)
		a.says("", markup)
		if !slices.Equal(shape(a), shape(open(t, plain, target))) {
			t.Errorf("markup in users' text changed the elements of /%s", target)
		}
	}
}

func TestEveryGapIsSaidOnce(t *testing.T) {
	t.Parallel()
	gap := []api.Gap{{Service: "mailer", Cause: api.NoInstance}, {Cause: api.Unreachable, Error: "timed out"}}
	for name, c := range map[string]struct {
		target string
		spoil  func(*fake)
	}{
		"overview":        {"", func(f *fake) { f.overview.Missing = gap }},
		"overview chart":  {"", func(f *fake) { f.chart.Missing = gap }},
		"tasks":           {"tasks", func(f *fake) { f.tasks.Missing = gap }},
		"task":            {"task?id=settle", func(f *fake) { f.task.Missing = gap }},
		"task history":    {"task?id=settle", func(f *fake) { f.runs.Missing = gap }},
		"task chart":      {"task?id=settle", func(f *fake) { f.chart.Missing = gap }},
		"task three ways": {"task?id=settle", func(f *fake) { f.task.Missing, f.runs.Missing, f.chart.Missing = gap, gap, gap }},
		"run":             {runPage, func(f *fake) { f.run.Missing = gap }},
		"workflow":        {workflowPage, func(f *fake) { f.workflow.Missing = gap }},
		"timers by task":  {"timers", func(f *fake) { f.counts.Missing = gap }},
		"timers":          {timersPage, func(f *fake) { f.counts.Missing, f.timers.Missing = gap, gap }},
		"timer":           {timerPage, func(f *fake) { f.timer.Missing = gap }},
		"cluster":         {"cluster", func(f *fake) { f.cluster.Missing = gap }},
	} {
		service := empty()
		c.spoil(service)
		text := open(t, New(service, writer), c.target).text("gaps")
		if strings.Count(text, "mailer: it has no instance") != 1 || !strings.Contains(text, "Nacos cannot be reached") || !strings.Contains(text, "timed out") {
			t.Errorf("%s says %q", name, text)
		}
	}
}

func TestAReaderSeesNoWriteControls(t *testing.T) {
	t.Parallel()
	service := withTimers(failing(""), "")
	for _, target := range []string{"task?id=settle", runPage, workflowPage, timersPage, timerPage, "list"} {
		if a := open(t, New(service, writer), target); len(a.values("data-open")) == 0 {
			t.Errorf("a writer has no controls on /%s", target)
		}
		a := open(t, New(service, reader), target)
		a.says("", "Read-only")
		if controls := a.values("data-open"); len(controls) > 0 || strings.Contains(a.Body.String(), "<dialog") {
			t.Errorf("a reader has dialogs on /%s: %v", target, controls)
		}
	}
	send(t, New(service, reader), http.MethodPost, "review", "{}").wantStatus(http.StatusForbidden)
	if _, asked := service.asked["Check"]; asked {
		t.Error("a reader had a list checked")
	}
}

func TestThoseWhoAreRefusedLearnNothing(t *testing.T) {
	t.Parallel()
	nobody := api.Access{User: func(*http.Request) (string, bool) { return "", true }}
	for status, access := range map[int]api.Access{http.StatusForbidden: {}, http.StatusUnauthorized: nobody} {
		service := failing("")
		handler := New(service, access)
		for _, target := range []string{"", "tasks", "task?id=settle", runPage, workflowPage, timersPage, timerPage, "cluster", "list", "api/v1/overview"} {
			send(t, handler, http.MethodGet, target, "").wantStatus(status)
		}
		send(t, handler, http.MethodPost, "review", "{}").wantStatus(status)
		if len(service.asked) > 0 {
			t.Errorf("the service was asked %v", slices.Collect(maps.Keys(service.asked)))
		}
	}
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	service := empty()
	service.errors = map[string]error{"Task": &api.Error{Code: api.NotFound, Message: "no list has that task"}, "Cluster": http.ErrAbortHandler}
	handler := New(service, writer)
	for target, want := range map[string]struct {
		status int
		text   string
	}{
		"nowhere":              {404, "There is no page at this address"},
		"tasks/":               {404, "not found"},
		"assets/../console.go": {404, "not found"},
		"assets/":              {404, "not found"},
		"task?id=gone":         {404, "no list has that task"},
		"tasks?page=0":         {400, "a number from 1"},
		"task?id=a&from=noon":  {400, `"noon" is not a time`},
		"run?task=a&at=noon":   {400, `"noon" is not a time`},
		"run?id=settle":        {400, "is not <taskId>@"},
		"cluster":              {503, "abort Handler"},
	} {
		send(t, handler, http.MethodGet, target, "").wantStatus(want.status).says("", want.text)
	}
	send(t, handler, http.MethodDelete, "tasks", "").wantStatus(http.StatusMethodNotAllowed)
	send(t, handler, http.MethodPost, "review", "tasks: []").wantStatus(http.StatusBadRequest).says("", "not an edit")
	send(t, handler, http.MethodPost, "review", "{}", "Sec-Fetch-Site", "cross-site").wantStatus(http.StatusForbidden)
	send(t, handler, http.MethodPost, "review", `{"content":"`+strings.Repeat("a", api.MaxEditBytes)).wantStatus(http.StatusRequestEntityTooLarge)
}

func TestAssetsAreNotSentTwice(t *testing.T) {
	t.Parallel()
	handler := New(empty(), api.Access{})
	first := send(t, handler, http.MethodGet, "assets/main.js", "").wantStatus(http.StatusOK)
	if kind := first.Header().Get("Content-Type"); !strings.HasPrefix(kind, "text/javascript") {
		t.Errorf("a script has the type %q", kind)
	}
	send(t, handler, http.MethodGet, "assets/main.js", "", "If-None-Match", first.Header().Get("ETag")).wantStatus(http.StatusNotModified)
	send(t, handler, http.MethodGet, "assets/live.js", "", "If-None-Match", first.Header().Get("ETag")).wantStatus(http.StatusOK)
}

package console

import (
	"bytes"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/crontext"
	"github.com/nacron/nacron/pkg/protocol"
)

// quickRefresh is for what may end at any moment.
const usualRefresh, quickRefresh = 5 * time.Second, time.Second

// page is what the layout draws.
type page struct {
	// name is that of its file under templates.
	name   string
	status int
	// redirect, if set, is where to go instead.
	redirect string

	Title string
	// Section is the tab that it belongs to.
	Section string
	// Refresh is how often the page asks for itself again, or 0 for never.
	Refresh time.Duration
	Missing []api.Gap
	Data    any

	Viewer     *viewer
	Env        string
	CanSignOut bool
}

func parseTemplates() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(new(viewer).funcs(nil)).ParseFS(files, "templates/shared/*.html"))
	all := map[string]*template.Template{}
	for _, name := range []string{"overview", "tasks", "task", "run", "workflow", "timertasks", "timers", "timer", "cluster", "editor", "review", "signin", "error"} {
		all[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return all
}

// funcs are what templates call. All return plain values, so that html/template escapes whatever they hold.
func (v *viewer) funcs(query url.Values) template.FuncMap {
	return template.FuncMap{
		"say":      func(key string, args ...any) string { return v.say(key, args...) },
		"name":     func(group string, value any) string { return v.name(group, value) },
		"word":     func(err error) string { return v.phrases.Word(err) },
		"why":      v.why,
		"ours":     v.ours,
		"schedule": func(s api.Schedule) string { return crontext.Schedule(s, v.words) },
		"canWrite": func() bool { return v.User.CanWrite },
		"zone":     func() string { return v.Zone.String() },
		"iso":      func(ms int64) string { return v.local(ms).Format(time.RFC3339) },
		"clock":    v.clock,
		"offset":   v.offset,
		"instant":  v.instant,
		"field":    v.field,
		"relative": v.relative,
		// ago is for what has happened, which by a ledger's clock may be a moment after now.
		"ago":        func(ms int64) string { return v.relative(min(ms, v.now)) },
		"elapsed":    v.elapsed,
		"number":     number,
		"status":     status,
		"origin":     origin,
		"strip":      v.strip,
		"user":       v.user,
		"actions":    actions,
		"icon":       icon,
		"pretty":     pretty,
		"json":       toJSON,
		"join":       strings.Join,
		"short":      func(checksum string) string { return fmt.Sprintf("%.8s", checksum) },
		"link":       func(page string, pairs ...any) string { return link(page, nil, pairs...) },
		"showCause":  v.showCause,
		"showError":  func(english, batchID string) shownError { return v.showCause(nil, english, batchID) },
		"noteDetail": v.noteDetail,

		"count":       count,
		"due":         v.due,
		"showKey":     showKey,
		"noteKey":     noteKey,
		"tally":       v.tally,
		"tabs":        v.tabs,
		"usesTimers":  usesTimers,
		"onlyTimers":  onlyTimers,
		"timerStatus": timerStatus,
		"timerRisk":   api.TimerRisk,
		"timerHint":   func(cause api.Cause) string { return v.ofTimer("wait.hint", cause) },
		"timerReason": func(reason protocol.Reason) string { return v.ofTimer("reason", reason) },

		"duration":   v.duration,
		"some":       func(ids []string) string { return v.some(ids) },
		"scheduled":  scheduled,
		"rootOf":     rootOf,
		"stepLink":   stepLink,
		"stepStatus": stepStatus,

		// here is a link that keeps the rest of the request's query.
		"here": func(page string, pairs ...any) string { return link(page, query, pairs...) },
	}
}

// link returns a relative URL, with the names and values in pairs set over query. Empty values are left out.
func link(page string, query url.Values, pairs ...any) string {
	values := url.Values{}
	maps.Copy(values, query)
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(fmt.Sprint(pair[0]), fmt.Sprint(pair[1]))
	}
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	return strings.TrimSuffix(page+"?"+values.Encode(), "?")
}

// render draws the whole page before it sends any, so that a fault never leaves half of one.
func (c *console) render(w http.ResponseWriter, r *http.Request, v *viewer, p page, root string) {
	p.Viewer = v
	var body bytes.Buffer
	t, err := c.templates[p.name].Clone()
	if err == nil {
		err = t.Funcs(v.funcs(r.URL.Query())).ExecuteTemplate(&body, root, p)
	}
	if err != nil {
		http.Error(w, "the page cannot be drawn: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(p.status, http.StatusOK))
	_, _ = w.Write(body.Bytes()) // the browser has gone
}

func errorPage(v *viewer, err error) page {
	e := api.Worded(err, v.phrases)
	return page{name: "error", status: e.HTTPStatus(), Title: v.name("code", e.Code), Data: e}
}

// redirect leaves the location relative, which [http.Redirect] would not: the prefix is unknown here.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
}

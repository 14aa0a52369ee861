// Package console owns the web console: its pages, which it draws from an [api.Service], and their assets. Scripts
// call the JSON API for every action. docs/reference/console.md describes it.
//
// Every page is at the top level and every link is relative, so it never needs to know its prefix. It may import the
// API, health, crontext and the floors below, but not the planner or the ledger.
package console

import (
	"html/template"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// How long a caller has to send a request's body, and until it must have taken the answer.
const (
	readTimeout  = time.Minute
	writeTimeout = 5 * time.Minute
)

type console struct {
	service    api.Service
	access     api.Access
	api        http.Handler
	templates  map[string]*template.Template
	catalogues catalogues
	// env is the environment's name, once the service has given it.
	env atomic.Pointer[string]
}

// pages has each page under its path.
var pages = map[string]func(*console, *http.Request, *viewer) (page, error){
	"":         (*console).overview,
	"tasks":    (*console).tasks,
	"task":     (*console).task,
	"run":      (*console).run,
	"workflow": (*console).workflow,
	"timers":   (*console).timers,
	"timer":    (*console).timer,
	"cluster":  (*console).cluster,
	"list":     (*console).editor,
}

// New returns the console, with the API under [api.Prefix]. Whoever mounts it strips the prefix, and redirects the bare
// prefix to the same with a slash.
func New(service api.Service, access api.Access) http.Handler {
	c := &console{service: service, access: access, templates: parseTemplates(), catalogues: loadCatalogues()}
	c.api = api.NewHandler(service, access, func(r *http.Request) phrase.Catalogue { return c.viewerOf(r).phrases })
	return c
}

// ServeHTTP does its own routing, since [http.ServeMux] redirects to absolute paths, which would lack the prefix.
func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setDeadlines(w, r)
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	name := strings.TrimPrefix(r.URL.Path, "/")
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case strings.HasPrefix(name, "api/"):
		c.api.ServeHTTP(w, r)
	case name == "signin" && (reads || r.Method == http.MethodPost):
		c.signIn(w, r)
	case name == "signout" && r.Method == http.MethodPost:
		c.signOut(w, r)
	case name == "review" && r.Method == http.MethodPost:
		c.review(w, r)
	case !reads:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "pages take GET; the API is under "+api.Prefix, http.StatusMethodNotAllowed)
	case strings.HasPrefix(name, "assets/"):
		serveAsset(w, r, strings.TrimPrefix(name, "assets/"))
	case strings.Contains(name, "/"): // from there, a page's relative links would lead nowhere
		http.NotFound(w, r)
	default:
		c.servePage(w, r, name)
	}
}

// setDeadlines stands in for the timeouts that the host's server lacks. Not every ResponseWriter has deadlines.
func setDeadlines(w http.ResponseWriter, r *http.Request) {
	server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return
	}
	control := http.NewResponseController(w)
	// net/http lifts this one at the end of the body. Without a body, it would end the request's context.
	if server.ReadTimeout <= 0 && r.ContentLength != 0 {
		_ = control.SetReadDeadline(time.Now().Add(readTimeout))
	}
	if server.WriteTimeout <= 0 {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	}
}

func (c *console) servePage(w http.ResponseWriter, r *http.Request, name string) {
	v := c.viewerOf(r)
	user, refusal := c.access.Identify(r)
	if refusal != nil && refusal.Code == api.Unauthorized && c.access.HasTokens() {
		redirect(w, link("signin", nil, "next", link(name, r.URL.Query())))
		return
	} else if refusal != nil {
		c.render(w, r, v, errorPage(v, refusal), "layout")
		return
	}
	v.User = user
	r = r.WithContext(api.WithUser(r.Context(), user))

	var p page
	var err error = &api.Error{Code: api.NotFound, Message: v.say("error.address")}
	if draw := pages[name]; draw != nil {
		p, err = draw(c, r, v)
	}
	if err != nil {
		p = errorPage(v, err)
	} else if p.redirect != "" {
		redirect(w, p.redirect)
		return
	}
	p.Env, p.CanSignOut = c.environment(r), c.access.HasTokens()
	c.render(w, r, v, p, "layout")
}

// environment is on every page, so that nobody takes production for staging.
func (c *console) environment(r *http.Request) string {
	if env := c.env.Load(); env != nil {
		return *env
	}
	overview, err := c.service.Overview(r.Context())
	if err != nil {
		return ""
	}
	env := overview.Env
	c.env.Store(&env)
	return env
}

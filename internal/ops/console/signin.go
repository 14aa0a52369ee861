package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/nacron/nacron/internal/ops/api"
)

const maxSignInBytes = 16 << 10

type signInData struct {
	Next, Name, Error string
	MaxName           int
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	if !c.access.HasTokens() {
		redirect(w, "./")
		return
	}
	v := c.viewerOf(r)
	d := signInData{Next: ownPage(r.URL.Query().Get("next")), MaxName: api.MaxName}
	p := page{name: "signin", Title: v.say("signin.title"), Data: &d}
	if r.Method == http.MethodPost {
		r.Body = http.MaxBytesReader(w, r.Body, maxSignInBytes)
		d.Name = r.PostFormValue("name")
		refusal := c.access.SignIn(w, r, r.PostFormValue("token"), d.Name)
		if refusal == nil {
			redirect(w, d.Next)
			return
		}
		if p.status, d.Error = refusal.HTTPStatus(), v.phrases.Word(refusal); refusal.Code == api.Unauthorized {
			d.Error = v.say("signin.wrong")
		}
	}
	c.render(w, r, v, p, "layout")
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if refusal := api.RequireSameOrigin(r); refusal != nil {
		c.viewerOf(r).refuse(w, refusal)
		return
	}
	c.access.SignOut(w, r)
	redirect(w, "signin")
}

// ownPage returns next if it is one of the console's pages, and otherwise the overview.
func ownPage(next string) string {
	name, rawQuery, _ := strings.Cut(next, "?")
	query, err := url.ParseQuery(rawQuery)
	if name = strings.TrimPrefix(name, "./"); pages[name] == nil || err != nil {
		return "./"
	}
	return link(cmp.Or(name, "./"), query)
}

package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/nacron/nacron/internal/ops/api"
)

var (
	writer = api.Access{User: func(*http.Request) (string, bool) { return "Ada", true }}
	reader = api.Access{User: func(*http.Request) (string, bool) { return "Bob", false }}

	runPage   = "run?id=" + url.QueryEscape(batch("settle", now-now%minute))
	everyPage = []string{"", "tasks", "task?id=settle", runPage, workflowPage, "timers", timersPage + "&service=shop", timerPage, "cluster", "list", "review"}
)

// answer is a response, with its HTML parsed.
type answer struct {
	*httptest.ResponseRecorder
	t    *testing.T
	root *html.Node
}

// send takes headers as names and values in turn.
func send(t *testing.T, handler http.Handler, method, target, body string, headers ...string) answer {
	t.Helper()
	r := httptest.NewRequest(method, "/"+target, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	a := answer{ResponseRecorder: httptest.NewRecorder(), t: t}
	handler.ServeHTTP(a, r)
	var err error
	if a.root, err = html.Parse(strings.NewReader(a.Body.String())); err != nil {
		t.Fatal(err)
	}
	return a
}

// open returns a page that must have loaded.
func open(t *testing.T, handler http.Handler, target string, headers ...string) answer {
	t.Helper()
	method, body := http.MethodGet, ""
	if target == "review" {
		method, body = http.MethodPost, `{"content": "tasks: []"}`
	}
	a := send(t, handler, method, target, body, headers...)
	if a.Code != http.StatusOK {
		t.Fatalf("/%s: status %d: %s", target, a.Code, a.text(""))
	}
	return a
}

// values returns every value of an attribute.
func (a answer) values(name string) (values []string) {
	for node := range a.root.Descendants() {
		for _, attribute := range node.Attr {
			if attribute.Key == name {
				values = append(values, attribute.Val)
			}
		}
	}
	return values
}

// text returns the text of the element with an ID, or of the page, with single spaces.
func (a answer) text(id string) string {
	root := a.root
	for node := range a.root.Descendants() {
		for _, attribute := range node.Attr {
			if attribute.Key == "id" && attribute.Val == id {
				root = node
			}
		}
	}
	if id != "" && root == a.root {
		return ""
	}
	var words []string
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			words = append(words, strings.Fields(node.Data)...)
		}
	}
	return strings.Join(words, " ")
}

func (a answer) says(id string, parts ...string) {
	a.t.Helper()
	for _, part := range parts {
		if text := a.text(id); !strings.Contains(text, part) {
			a.t.Errorf("#%s lacks %q: %s", id, part, text)
		}
	}
}

func (a answer) linksTo(targets ...string) {
	a.t.Helper()
	links := "\n" + strings.Join(a.values("href"), "\n") + "\n"
	for _, target := range targets {
		if !strings.Contains(links, "\n"+target+"\n") {
			a.t.Errorf("there is no link to %s among %s", target, links)
		}
	}
}

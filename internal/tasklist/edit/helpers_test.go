package edit

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/nacostest"
)

const head = "defaults: {executorService: s, executorMethod: m, timezone: UTC}\n"

// world is an editor of some lists in a fake Nacos, and a dispatcher that reloads only when it is told to.
type world struct {
	*Editor
	t       *testing.T
	server  *nacostest.Server
	running []tasklist.List
}

var dataIDs = []string{"own.yaml", "team.yaml"}

func newWorld(t *testing.T, texts ...string) *world {
	w := &world{t: t, server: nacostest.New(t)}
	cfg := Config{Nacos: w.server.Client(t), Zone: time.UTC, InForce: func() []tasklist.List { return w.running }}
	for i, text := range texts {
		cfg.Sources = append(cfg.Sources, Source{Name: dataIDs[i], DataID: dataIDs[i]})
		w.server.Store("", dataIDs[i], text)
	}
	w.Editor = New(cfg)
	w.reload()
	return w
}

func (w *world) reload() {
	var latest []tasklist.List
	for _, s := range w.cfg.Sources {
		text, _ := w.storeOf(s).read(w.t.Context())
		list, _ := tasklist.Parse(s.Name, text)
		if len(text) == 0 {
			list = tasklist.List{Source: s.Name}
		}
		latest = append(latest, list)
	}
	w.running = tasklist.Link(latest, w.running)
}

// write is an edit in Nacos's console, which the dispatcher loads.
func (w *world) write(text string) {
	w.server.Store("", dataIDs[0], text)
	w.reload()
}

func (w *world) text() ListText {
	w.t.Helper()
	text, err := w.List(w.t.Context(), "")
	if err != nil {
		w.t.Fatal(err)
	}
	return text
}

func (w *world) set(id string, enabled bool) Published {
	w.t.Helper()
	published, err := w.SetEnabled(w.t.Context(), id, enabled)
	if err != nil {
		w.t.Fatalf("setting %s to %v: %v\n%s", id, enabled, err, w.text().Content)
	}
	w.reload()
	return published
}

func (w *world) check(text string) Review {
	w.t.Helper()
	review, err := w.Check(w.t.Context(), Edit{Content: text})
	if err != nil {
		w.t.Fatal(err)
	}
	return review
}

func refused(t *testing.T, err error, code apierror.Code, part string) {
	t.Helper()
	if got, ok := errors.AsType[*apierror.Error](err); !ok || got.Code != code || !strings.Contains(got.Message, part) {
		t.Errorf("got %#v, want %s with %q", err, code, part)
	}
}

//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"

	"github.com/nacron/nacron/internal/ops/api"
)

// onTerminal runs a command on a pseudo-terminal, and returns its screen and its keyboard.
func (o operator) onTerminal(args ...string) (screen *background, keys *os.File, done <-chan error) {
	keys, terminal, err := pty.Open()
	if err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { _, _ = terminal.Close(), keys.Close() })
	screen, root, result := &background{t: o.t}, newRootCommand(), make(chan error, 1)
	root.SetArgs(append(args, "--url", o.url))
	root.SetIn(terminal)
	root.SetOut(terminal)
	root.SetErr(terminal)
	go func() { _, _ = io.Copy(screen, keys) }()
	go func() { result <- root.ExecuteContext(o.t.Context()) }()
	return screen, keys, result
}

func TestBackfillDrawsABarOnATerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	o := everySecond(new(atomic.Int32), new(atomic.Int32)).serve(t, api.Access{})
	screen, _, done := o.onTerminal("backfill", "a", "--from", "1970-01-01T00:00:01Z", "--to", "1970-01-01T00:16:40Z")
	screen.await(`\r\[#{12}-{12}\] 500/1000  500 succeeded\r +\ra@700000 failed\r\n`)
	screen.await(`\r\[#{24}\] 1000/1000 [^\r]*\r +\r999 succeeded, 1 failed\r\n$`)
	if err := <-done; exitStatus(err) != 2 {
		t.Errorf("got %v", err)
	}
}

func TestPublishAsksOnATerminal(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]bool{"y\n": true, "YES\n": true, "\n": false, "no\n": false, "\x04": false} {
		edits := make(chan api.Edit, 1)
		o := (&fakeConsole{review: api.Review{Name: "prod.yaml", Checksum: "seen", Diff: "+tasks: []\n"},
			publish: func(e api.Edit) (api.Published, error) { edits <- e; return api.Published{}, nil }}).serve(t, api.Access{})
		screen, keys, done := o.onTerminal("publish", writeTaskFile(t, "tasks: []"))
		screen.await(`(?s)\+tasks: \[\].*Publish this as prod.yaml, at http.*\[y/N\] $`)
		fmt.Fprint(keys, typed)
		if err := <-done; (err == nil) != want || (len(edits) == 1) != want || (want && (<-edits).Base != "seen") ||
			(!want && !strings.Contains(err.Error(), "nothing was published")) {
			t.Errorf("after %q: %v", typed, err)
		}
	}
}

//go:build integration && unix

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// block returns the first of a page's code blocks in a language that contains text.
func block(t *testing.T, page, language, text string) string {
	t.Helper()
	all := blocks(t, page, language)
	i := slices.IndexFunc(all, func(b string) bool { return strings.Contains(b, text) })
	if i < 0 {
		t.Fatalf("%s has no block of %s with %q", page, language, text)
	}
	return all[i]
}

// adapt replaces each old text with the new one after it. A text that is absent fails the test, which might otherwise
// call an address of the manual's that is not its own.
func adapt(t *testing.T, text string, oldNew ...string) string {
	t.Helper()
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the manual no longer has %q in:\n%s", pair[0], text)
		}
	}
	return strings.NewReplacer(oldNew...).Replace(text)
}

// terminal is a user's shell: what one command exports, the next one sees.
type terminal struct {
	dir string
	env []string
}

// newTerminal has a home folder of its own, and Go's caches and settings from this one. Go and git cannot fetch
// anything that is not on this machine.
func newTerminal(t *testing.T) terminal {
	t.Helper()
	home := t.TempDir()
	term := terminal{dir: home, env: slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })}
	term.export(strings.Split(term.run(t, `for name in GOCACHE GOMODCACHE GOFLAGS GOTOOLCHAIN; do echo "$name=$(go env $name)"; done`), "\n")...)
	term.export("HOME="+home, "XDG_CONFIG_HOME="+home, "GOENV=off", "GOPROXY=off", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file")
	term.run(t, "go telemetry off") // which would write to the home folder in the background
	return term
}

func (term *terminal) export(variables ...string) { term.env = slices.Concat(term.env, variables) }

// in returns a copy of the terminal, in another folder.
func (term terminal) in(dir string) terminal {
	term.dir = dir
	return term
}

// run stops the test at the first command that fails, and returns what the commands print.
func (term *terminal) run(t *testing.T, commands string) string {
	t.Helper()
	exported := filepath.Join(t.TempDir(), "env")
	shell := exec.Command("bash", "-euo", "pipefail", "-c", commands+"\n"+`env -0 >"$0"`, exported)
	shell.Dir, shell.Env = term.dir, term.env
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\nends with %v:\n%s", commands, err, output)
	}
	term.env = strings.Split(strings.TrimSuffix(read(t, exported), "\x00"), "\x00")
	return strings.TrimSpace(string(output))
}

// start leaves one command running until the test ends.
func (term *terminal) start(t *testing.T, command string) *testproc.Process {
	t.Helper()
	return testproc.Start(t, command, term.env, "bash", "-c", `cd "$0" && exec `+command, term.dir)
}

func (term *terminal) save(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join(term.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

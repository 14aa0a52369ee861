package edit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/tasklist"
)

func TestPublishNeedsThePresentBaseAndMayBeRepeated(t *testing.T) {
	const one, two = head + "tasks: [{taskId: a}, {taskId: b}, {taskId: c}]", head + "tasks: [{taskId: a}, {taskId: b, every: 5s}, {taskId: d}]"
	w := newWorld(t, "")
	if got := w.text(); got != (ListText{Name: "own.yaml"}) {
		t.Errorf("a list that does not exist reads as %+v", got)
	}
	publish := func(content, base string, want ...string) Published {
		t.Helper()
		published, changes, err := w.Publish(t.Context(), Edit{Name: "own.yaml", Content: content, Base: base})
		var got []string
		for _, c := range changes {
			got = append(got, c.Kind+" "+c.Task.ID)
		}
		text := w.text()
		if err != nil || !slices.Equal(got, want) || text.Content != content ||
			published != (Published{Name: "own.yaml", Checksum: text.Checksum, Changed: want != nil}) {
			t.Fatalf("got %+v, %q, %v", published, got, err)
		}
		return published
	}
	conflict := func(base, part string) {
		t.Helper()
		_, _, err := w.Publish(t.Context(), Edit{Content: "tasks: []", Base: base})
		refused(t, err, apierror.Conflict, part)
	}

	conflict(checksum([]byte(one)), "deleted")
	first := publish(one, "", "added a", "added b", "added c")
	conflict("", "exists already")
	second := publish(two, first.Checksum, "removed c", "changed b", "added d")
	publish(two, first.Checksum)
	conflict(first.Checksum, "has changed")
	w.server.AroundSwap(func() { w.server.Store("", "own.yaml", one) }, nil)
	if conflict(second.Checksum, "someone else"); w.text().Content != one {
		t.Error("the other edit is lost")
	}
}

func TestPublishNamesItsLimits(t *testing.T) {
	w := newWorld(t, "")
	_, _, err := w.Publish(t.Context(), Edit{Content: "tasks: [] #" + strings.Repeat("<", 2<<20)})
	refused(t, err, apierror.TooLarge, "10 MiB")
	_, err = w.Check(t.Context(), Edit{Content: strings.Repeat(" ", tasklist.MaxListBytes+1)})
	refused(t, err, apierror.TooLarge, "64 MiB")
	_, _, err = w.Publish(t.Context(), Edit{Name: "other.yaml", Content: "tasks: []"})
	refused(t, err, apierror.NotFound, "it reads own.yaml")
}

func TestAFileIsReplacedBehindItsLinkAndKeepsItsMode(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const old = "tasks: [] # old"
	path, link := filepath.Join(t.TempDir(), "tasks.yaml"), filepath.Join(t.TempDir(), "link.yaml")
	must(os.WriteFile(path, []byte(old), 0o600))
	must(os.Chmod(path, 0o664))
	must(os.Symlink(path, link))
	reader, err := os.Open(path)
	must(err)
	defer reader.Close()

	editor := New(Config{Sources: []Source{{Name: link, Path: link}}, InForce: func() []tasklist.List { return nil }})
	published, _, err := editor.Publish(t.Context(), Edit{Content: "tasks: []", Base: checksum([]byte(old))})
	must(err)
	info, err := os.Stat(path)
	must(err)
	text, _ := os.ReadFile(path)
	if target, _ := os.Readlink(link); target != path || string(text) != "tasks: []" || info.Mode() != 0o664 {
		t.Errorf("the link is to %q, and the file has mode %v and %q", target, info.Mode(), text)
	}
	if n, _ := reader.Read(make([]byte, 100)); n != len(old) {
		t.Error("the file was written under its reader")
	}

	must(os.Chmod(path, 0o444))
	_, _, err = editor.Publish(t.Context(), Edit{Content: old, Base: published.Checksum})
	refused(t, err, apierror.Unsupported, "read-only")
}

package edit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

func TestCheckShowsChangesAndADiff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, head+"tasks:\n- {taskId: same}\n- {taskId: gone, every: 5s}\n- {taskId: edited}\n")
		before := w.text()
		got := w.check(head + "tasks:\n- {taskId: same}\n- {taskId: edited, enabled: false}\n- {taskId: new, cron: '@daily', endAt: '2000-01-03T12:00:00'}\n")
		day := func(d, hour int) int64 { return time.Date(2000, 1, d, hour, 0, 0, 0, time.UTC).UnixMilli() }
		want := Review{Name: "own.yaml", Checksum: before.Checksum, Tasks: 3, Problems: []Problem{},
			Diff: "--- own.yaml\n+++ own.yaml\n@@ -1,5 +1,5 @@\n " + head + " tasks:\n - {taskId: same}\n" +
				"-- {taskId: gone, every: 5s}\n-- {taskId: edited}\n" +
				"+- {taskId: edited, enabled: false}\n+- {taskId: new, cron: '@daily', endAt: '2000-01-03T12:00:00'}\n",
			Changes: []Preview{
				{TaskID: "gone", Kind: "removed", Enabled: true, Schedule: task.Schedule{EveryMs: 5000, Timezone: "UTC"}, Next: []int64{}},
				{TaskID: "edited", Kind: "changed", Schedule: task.Schedule{Timezone: "UTC"}, Next: []int64{}},
				{TaskID: "new", Kind: "added", Enabled: true, Schedule: task.Schedule{Cron: "@daily", Timezone: "UTC", EndAt: day(3, 12)},
					Next: []int64{day(2, 0), day(3, 0)}},
			}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		if same := w.check(before.Content); same.Diff != "" || len(same.Changes) != 0 || same.Tasks != 3 || w.text() != before {
			t.Errorf("the present text gives %+v", same)
		}
	})
}

func TestATextIsJudgedWithTheOtherLists(t *testing.T) {
	const own = head + "tasks:\n- {taskId: child}\n"
	for name, c := range map[string]struct {
		text    string
		line    int
		part    string
		warning bool
		changes int
	}{
		"syntax":                {text: own + "- [", line: 4, part: "YAML"},
		"nothing":               {text: "", line: 1, part: "empty"},
		"a bad entry":           {text: head + "tasks:\n- {taskId: child, timeoutMS: 1}", line: 3, part: "did you mean"},
		"another list's ID":     {text: own + "- {taskId: parent}", line: 4, part: "duplicate taskId", changes: 1},
		"a cycle through it":    {text: head + "tasks:\n- {taskId: child, children: [parent]}", line: 3, part: "cycle", changes: 1},
		"an unknown child":      {text: own + "- {taskId: a, children: [parant]}", line: 4, part: `did you mean "parent"`, changes: 1},
		"removing its child":    {text: "tasks: []", part: "in another list: team.yaml:3", changes: 1},
		"a doubtful expression": {text: own + "- {taskId: a, cron: '* 0 9 * * ?'}", line: 4, part: "every second", warning: true, changes: 1},
		"a past instant":        {text: own + "- {taskId: a, at: '1999-01-01T00:00:00'}", line: 4, part: "past", warning: true, changes: 1},
		"an old calendar": {text: own + "- {taskId: a, every: 1h, calendar: c}\ncalendars: {c: {validUntil: 1999-01-01}}",
			line: 4, part: "1999-01-01", warning: true, changes: 1},
	} {
		t.Run(name, func(t *testing.T) {
			// The other list has faults of its own, which are not this edit's.
			w := newWorld(t, own, head+"tasks:\n- {taskId: parent, children: [child]}\n- {taskId: x, cron: x}\n- {taskId: y, children: [lost]}\n")
			review := w.check(c.text)
			if p := review.Problems; len(p) != 1 || p[0].Line != c.line || p[0].Warning != c.warning || !strings.Contains(p[0].Message, c.part) {
				t.Errorf("got %+v", p)
			}
			if len(review.Changes) != c.changes {
				t.Errorf("got the changes %+v", review.Changes)
			}
			_, _, err := w.Publish(t.Context(), Edit{Content: c.text, Base: review.Checksum})
			if stored := w.text().Content == c.text; stored != c.warning {
				t.Errorf("stored is %v, with error %v", stored, err)
			}
			if !c.warning {
				refused(t, err, apierror.Invalid, "nothing is published")
			}
		})
	}
}

func longList(tasks int, fields string) string {
	var b strings.Builder
	b.WriteString(head + "tasks:\n")
	for i := range tasks {
		fmt.Fprintf(&b, "  - taskId: t%d\n    %s\n", i, fields)
	}
	return b.String()
}

func TestAReviewIsBounded(t *testing.T) {
	w := newWorld(t, longList(300, "every: 5s"))
	review := w.check(longList(300, "cron: '* 0 9 * * ?' # "+strings.Repeat("-", 4000)) + "  - {taskId: last, cron: x}\n")
	if len(review.Changes) != 200 || review.MoreChanges != 100 {
		t.Errorf("got %d changes and %d more", len(review.Changes), review.MoreChanges)
	}
	if p := review.Problems; len(p) != 201 || p[199].TaskID != "last" || p[200].Message != "101 more are not shown" || !p[200].Warning {
		t.Errorf("got %d problems, ending in %+v", len(p), p[len(p)-2:])
	}
	if len(review.Diff) > maxDiffBytes+100 || !strings.HasSuffix(review.Diff, "more lines are not shown\n") {
		t.Errorf("the diff has %d bytes", len(review.Diff))
	}
}

func TestACheckWaitsForTheOneBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, head+"tasks: [{taskId: a}]")
		slow, inForce := make(chan struct{}, 1), w.cfg.InForce
		slow <- struct{}{}
		w.cfg.InForce = func() (lists []tasklist.List) {
			select {
			case <-slow:
				time.Sleep(time.Minute)
			default:
			}
			return inForce()
		}
		go func() { _, _ = w.Check(t.Context(), Edit{}) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := w.SetEnabled(ctx, "a", false); err != nil {
			t.Errorf("a pause had to wait: %v", err)
		}
		_, err := w.Check(ctx, Edit{})
		refused(t, err, apierror.Unavailable, "waiting")
		w.check("tasks: []")
	})
}

func BenchmarkLongList(b *testing.B) {
	text, path := longList(100_000, "every: 5s"), filepath.Join(b.TempDir(), "tasks.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	inForce, _ := tasklist.Parse("tasks", []byte(text))
	editor := New(Config{Sources: []Source{{Name: "tasks", Path: path}}, InForce: func() []tasklist.List { return []tasklist.List{inForce} }})
	run := func(name string, do func() error) {
		if err := do(); err != nil { // the first call parses the present text too
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := do(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, content := range map[string]string{"check one": text + "  - taskId: new\n", "check all": longList(100_000, "every: 6s")} {
		run(name, func() error { _, err := editor.Check(b.Context(), Edit{Content: content}); return err })
	}
	enabled := true
	run("pause", func() error {
		enabled = !enabled
		_, err := editor.SetEnabled(b.Context(), "t50000", enabled)
		return err
	})
}

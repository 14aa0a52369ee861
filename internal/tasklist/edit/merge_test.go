package edit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/testinput"
)

const shared = head + `tasks:
  - {taskId: a, every: 1m}
  - {taskId: b, every: 2m}

  # about c
  - name: C
    params:
      taskId: a
    taskId: c
    every: 3m
    retryCount: 3
`

func TestEditsMergeUnlessTheyChangeTheSameLines(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(shared) }
	const a, b, x, y = "  - {taskId: a, every: 1m}\n", "  - {taskId: b, every: 2m}\n", "  - {taskId: x}\n", "  - {taskId: y}\n"
	const alerts = "alerts:\n  channels: {}\n"
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, c := range map[string]struct{ mine, theirs, want, conflicts string }{
		"neighbours":              {edit("1m", "1h"), edit("2m", "2h"), edit("1m", "1h", "2m", "2h"), ""},
		"other fields of a task":  {edit("3m", "3h"), edit("Count: 3", "Count: 4"), edit("3m", "3h", "Count: 3", "Count: 4"), ""},
		"the same edit":           {edit("1m", "1h"), edit("1m", "1h", "2m", "2h"), edit("1m", "1h", "2m", "2h"), ""},
		"both add at the end":     {shared + x, shared + y[:len(y)-1], shared + y + x, ""},
		"my task, their alerts":   {shared + x, shared + alerts, shared + x + alerts, ""},
		"my alerts, their task":   {shared + alerts, shared + y, shared + y + alerts, ""},
		"after a removed task":    {edit(a, a+x), edit(a, ""), edit(a, x), ""},
		"commented out":           {edit(a, "#"+a), edit("2m", "2h"), edit(a, "#"+a, "2m", "2h"), ""},
		"I reorder":               {edit(a+b, b+a), edit("1m", "1h"), edit(a+b, b+strings.Replace(a, "1m", "1h", 1)), ""},
		"they reorder":            {edit("1m", "1h"), edit(a+b, b+a), edit(a+b, b+strings.Replace(a, "1m", "1h", 1)), ""},
		"defaults and a task":     {edit("UTC", "Asia/Tokyo"), edit("2m", "2h"), edit("UTC", "Asia/Tokyo", "2m", "2h"), ""},
		"they change line ends":   {edit("1m", "1h"), windows(edit("2m", "2h")), windows(edit("1m", "1h", "2m", "2h")), ""},
		"half typed":              {edit("1m}", "\"1"), edit("2m", "2h"), edit("1m}", "\"1", "2m", "2h"), ""},
		"the same field":          {edit("3m", "3h"), edit("3m", "3s", "1m", "1h"), edit("3m", "3h", "1m", "1h"), "c"},
		"I edit what they remove": {edit("1m", "1h"), edit(a, ""), edit("1m", "1h"), "a"},
		"I remove what they edit": {edit(a, ""), edit("1m", "1h"), edit(a, ""), "a"},
		"both add one ID":         {shared + x, edit(a, "  - {taskId: x, name: X}\n"+a), edit(a, x+a), "x"},
		"both edit the defaults":  {edit("UTC", "Asia/Tokyo"), edit("UTC", "Asia/Seoul"), edit("UTC", "Asia/Tokyo"), "defaults"},
	} {
		if got, conflicts := merge(shared, c.mine, c.theirs); got != c.want || strings.Join(conflicts, " ") != c.conflicts {
			t.Errorf("%s: got conflicts %q and\n%s\nwant\n%s", name, conflicts, got, c.want)
		}
	}

	const json = "{\n  \"tasks\": [\n    {\"taskId\": \"a\", \"every\": \"1m\"},\n    {\"taskId\": \"b\", \"every\": \"2m\"}\n  ]\n}\n"
	got, conflicts := merge(json, strings.Replace(json, "1m", "1h", 1), strings.Replace(json, "2m", "2h", 1))
	if got != strings.ReplaceAll(json, "m\"", "h\"") || conflicts != nil {
		t.Errorf("in JSON: got conflicts %q and\n%s", conflicts, got)
	}
}

func TestEditsOfDifferentTasksAlwaysMergeToBoth(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		entry := func(id string, retries int) string {
			return fmt.Sprintf("  - taskId: %s\n    every: 5m\n    retryCount: %d\n    overlap: skip\n", id, retries)
		}
		base, edits, want := head+"tasks:\n"+entry("kept", 0), [2][]string{}, []string{"kept 0"}
		for i := range 8 {
			id, gap, who := fmt.Sprint("t", i), []string{"", "\n", "  # note\n"}[r.IntN(3)], r.IntN(2)
			base += gap + entry(id, 0)
			own := gap + entry(id, 0)
			switch r.IntN(4) {
			case 0:
				own = ""
			case 1:
				own, want = gap+entry(id, 1), append(want, id+" 1")
			case 2:
				own, want = own+gap+entry(id+"new", 0), append(want, id+" 0", id+"new 0")
			default:
				want = append(want, id+" 0")
			}
			edits[who], edits[1-who] = append(edits[who], own), append(edits[1-who], gap+entry(id, 0))
		}
		if seed%3 == 0 {
			r.Shuffle(8, func(i, j int) { edits[seed%2][i], edits[seed%2][j] = edits[seed%2][j], edits[seed%2][i] })
		}
		start := head + "tasks:\n" + entry("kept", 0)
		text, conflicts := merge(base, start+strings.Join(edits[0], ""), start+strings.Join(edits[1], ""))
		list, _ := tasklist.Parse("a", []byte(text))
		var got []string
		for _, merged := range list.Tasks {
			got = append(got, fmt.Sprint(merged.ID, " ", merged.RetryCount))
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) || conflicts != nil || list.Problems != nil {
			t.Fatalf("seed %d: got %q, %q, %v; want %q\n%s", seed, got, conflicts, list.Problems, want, text)
		}
	}
}

func FuzzMerge(f *testing.F) {
	for _, text := range testinput.Mutants(300, shared) {
		f.Add(text + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.HasSuffix(text, "\n") || strings.Contains(text, "\r\n") {
			return
		}
		for _, sides := range [][2]string{{text, shared}, {shared, text}} {
			if got, conflicts := merge(shared, sides[0], sides[1]); got != text || conflicts != nil {
				t.Fatalf("an edit by one side alone gives %q and %q, want %q", got, conflicts, text)
			}
		}
	})
}

func TestAPublishMergesOnlyIfItStillDoesWhatWasReviewed(t *testing.T) {
	mine := strings.Replace(shared, "3m", "3h", 1)
	for theirs, refusal := range map[string]string{
		strings.Replace(shared, "2m", "2h", 1):             "",
		strings.Replace(shared, "3m", "3s", 1):             "has changed c too",
		strings.Replace(shared, "Count: 3", "Count: 4", 1): "has changed since",
		strings.Replace(shared, "UTC", "Asia/Tokyo", 1):    "has changed since",
	} {
		w := newWorld(t, shared)
		edit := Edit{Content: mine, Base: w.text().Checksum, Original: shared}
		w.write(theirs)
		review, err := w.Check(t.Context(), edit)
		if err != nil || len(review.Changes) != 1 || review.Changes[0].TaskID != "c" || review.Present != theirs ||
			(len(review.Conflicts) > 0) != strings.Contains(theirs, "3s") {
			t.Errorf("the review is %+v, %v", review, err)
		}
		_, changes, err := w.Publish(t.Context(), edit)
		if refusal != "" {
			if refused(t, err, apierror.Conflict, refusal); w.text().Content != theirs {
				t.Errorf("their edit was replaced")
			}
			continue
		}
		if want := strings.Replace(theirs, "3m", "3h", 1); err != nil || len(changes) != 1 || w.text().Content != want || review.Merged != want {
			t.Errorf("got %v, %v and\n%s", changes, err, w.text().Content)
		}
		if again, _, err := w.Publish(t.Context(), edit); err != nil || again.Changed {
			t.Errorf("repeating it gives %+v, %v", again, err)
		}
	}
}

package tasklist

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testinput"
)

// longList has six lines for each task, from line 3.
func longList(n int) string {
	var b strings.Builder
	b.WriteString("defaults: {timezone: Asia/Shanghai}\ntasks:\n")
	for i := range n {
		fmt.Fprintf(&b, "  - taskId: task_%d\n    cron: \"%d %d %d ? * MON-FRI\"\n    executorService: billing\n    executorMethod: settle\n"+
			"    params: {region: north}\n    tags: {tier: batch}\n", i, i%60, i/60%60, i/3600%24)
	}
	return b.String()
}

func asJSON(t testing.TB, text string) []byte {
	data, err := json.Marshal(Document(task.Defs(good(t, text)...)))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWhatALongListHolds(t *testing.T) {
	const n = 5000
	text := longList(n)
	for format, data := range map[string][]byte{"YAML": []byte(text), "JSON": asJSON(t, text)} {
		reading := testinput.HeldBytes(func() any { d, _ := readDocument(data); return d })
		running := testinput.HeldBytes(func() any {
			list, err := Parse("a", data)
			if err != nil || len(list.Tasks) != n {
				t.Fatalf("%s: %d tasks, %v", format, len(list.Tasks), err)
			}
			return append(Link([]List{list}, nil), list) // as a dispatcher keeps both
		})
		if reading/n > 450 || running/n > 600 {
			t.Errorf("%s: a task holds %d bytes while the list is read, and %d after", format, reading/n, running/n)
		}
	}
}

func TestALongListKeepsItsLines(t *testing.T) {
	text := longList(1000)
	if p := usable(t, text+"    route: x\n").Problems; len(p) != 1 || p[0].Line != 6003 || p[0].TaskID != "task_999" {
		t.Errorf("got %v", p)
	}
	wantUnusable(t, text+"    name: * *\n", 6003, "in quotes")
	wantUnusable(t, text+"alert: {}\n", 6003, `did you mean "alerts"`)
}

func TestLimits(t *testing.T) {
	bomb := "x-0: &a0 [a, a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	nested := strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth)
	large := strings.Repeat("p", limits.MaxParamsBytes-2)
	for _, c := range []struct {
		text    string
		line    int
		message string
		// mib bounds all that is allocated, the test's own copy of the text included.
		mib int
	}{
		{bomb, 7, "aliases expand", 1},
		{"x-a: &a " + large + "\nx-b: [" + strings.Repeat("*a,", 1100) + "]", 2, "aliases expand", 4},
		{"defaults: {params: " + large + "}\ntasks: [" + strings.Repeat("{},", 1100) + "]", 2, "params of all tasks", 8},
		{"tasks: " + nested, 1, "100 levels", 1},
		{`{"tasks": ` + nested + "}", 1, "100 levels", 1},
		{"tasks: " + strings.Repeat("[", 1_000_000), 1, "depth", 32},
		{"tasks: [" + strings.Repeat("a,", maxValues/2) + "]", 0, "fields and items", 8},
		{"tasks:\n" + strings.Repeat("- a\n", maxTasks+1), maxTasks + 2, "the limit is 120000", 64},
		{`{"tasks": [` + strings.Repeat("1,", maxTasks) + "1]}", 1, "the limit is 120000", 8},
		{"tasks: [" + strings.Repeat("\n", 1<<20) + `"`, 1<<20 + 1, "not closed", 8},
		{strings.Repeat(" ", MaxListBytes+1), 0, "64 MiB", 66},
	} {
		if mib := testinput.AllocatedMiB(func() { wantUnusable(t, c.text, c.line, c.message) }); mib > c.mib {
			t.Errorf("%.40q took %d MiB to refuse, want at most %d", c.text, mib, c.mib)
		}
	}
}

func TestAFloodOfFaultsIsCutShortAndSparesNoEntry(t *testing.T) {
	const entries = 300
	var keys, list strings.Builder
	for i := range 3 * maxEntryProblems {
		fmt.Fprintf(&keys, "a_key_that_is_much_like_no_field_%d: 1, ", i)
	}
	fmt.Fprintf(&list, "x-a: &a {%s}\ncalendars: {a: *a}\nalerts: *a\ntasks:\n", &keys)
	for i := range entries {
		fmt.Fprintf(&list, "- {<<: *a, taskId: t%d}\n", i)
	}
	got, told := usable(t, list.String()), map[string]int{}
	for _, p := range got.Problems {
		told[p.TaskID]++
	}
	if len(got.Rejected) != entries || told["t0"] != maxEntryProblems || told["t299"] != 1 || told[""] > 2*maxEntryProblems+1 ||
		len(got.Problems) > manyProblems+maxEntryProblems+entries {
		t.Errorf("%d rejected, with %d problems: %v", len(got.Rejected), len(got.Problems), told)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		for _, format := range []string{"YAML", "JSON"} {
			b.Run(fmt.Sprintf("%s/%d", format, n), func(b *testing.B) {
				data := []byte(longList(n))
				if format == "JSON" {
					data = asJSON(b, string(data))
				}
				load := func() any {
					list, _ := Parse("a", data)
					return append(Link([]List{list}, nil), list)
				}
				b.ReportAllocs()
				for b.Loop() {
					load()
				}
				b.ReportMetric(float64(testinput.HeldBytes(load)/n), "held-B/task")
			})
		}
	}
}

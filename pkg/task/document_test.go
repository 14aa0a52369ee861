package task

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := readFile(t, "testdata/schedule-tasks-prod.yaml")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	want := good(t, clean)
	for name, text := range map[string]string{
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           utf16,
		"CRLF":             edit("\n", "\r\n"),
		"CR":               edit("\n", "\r"),
		"comments":         edit("\n", " # 注释\n\n"),
		"document markers": "---\n" + clean + "\n---\n",
		"no quotes":        edit(`"`, ""),
		"all quoted":       edit("30000", `"30000"`, ": 2", ": '2'", "true", `"true"`),
		"stray spaces":     edit(`: "`, ` :  " `, "\"\n", " \" \t\n"),
		"merge key":        "x-base: &base {retryCount: 2, timeoutMs: 1}\n" + edit("retryCount: 2", "<<: *base"),
	} {
		if diff := cmp.Diff(want, good(t, text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestSyntaxErrorsNameLineAndCause(t *testing.T) {
	clean := strings.Split(readFile(t, "testdata/schedule-tasks-prod.yaml"), "\n")
	for _, c := range []struct {
		line           int
		typed, message string
	}{
		{1, "```yaml", "Markdown"},
		{1, "tasks：", "full-width"},
		{2, "\t- taskId: a", "tabs"},
		{2, "  - taskId：a", "full-width"},
		{2, "  - taskId:a", "space after the colon"},
		{3, "    name: Report: daily", `contains ": "`},
		{3, "    name: \xb6\xa9\xb5\xa5", "UTF-8"},
		{3, "    name: a\x1b", "control character"},
		{3, `    name: "a`, "not closed"},
		{3, `    name: "a”`, "curly"},
		{3, "    name: 'a", "not closed"},
		{4, "    // a note", `not "//"`},
		{4, "\tcron: a", "tabs"},
		{4, "    cron: * * * * * ?", "in quotes"},
		{4, "    cron: */5 * * * *", "in quotes"},
		{4, "    cron: @daily", "in quotes"},
		{4, "    cron：a", "full-width"},
		{4, "\u3000\u3000cron: a", "full-width or non-breaking space"},
		{4, "    cron:\u00a0a", "non-breaking space"},
		{7, "   timeoutMs: 1", "indentation"},
		{7, "    params: *missing", "unknown anchor"},
		{7, "    params: {a: 1", "expected ',' or '}'"},
		{8, "      retryCount: 2", "indentation"},
		{9, `    name: "a`, "not closed"},
	} {
		lines := append([]string(nil), clean...)
		lines[c.line-1] = c.typed
		wantUnusable(t, strings.Join(lines, "\n"), c.line, c.message)
		wantUnusable(t, strings.Join(lines, "\r\n\r\n"), 2*c.line-1, c.message)
	}
}

func TestLimits(t *testing.T) {
	bomb := "x-0: &a0 [a, a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	nested := strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth)
	large := strings.Repeat("p", MaxParamsBytes-2)

	wantUnusable(t, bomb, 7, "aliases expand")
	wantUnusable(t, "x-a: &a "+large+"\nx-b: ["+strings.Repeat("*a,", 1100)+"]", 2, "aliases expand")
	wantUnusable(t, "defaults: {params: "+large+"}\ntasks: ["+strings.Repeat("{},", 1100)+"]", 2, "params of all tasks")
	wantUnusable(t, "tasks: "+nested, 1, "100 levels")
	wantUnusable(t, `{"tasks": `+nested+"}", 1, "100 levels")
	wantUnusable(t, "tasks: "+strings.Repeat("[", 1_000_000), 1, "depth")
	wantUnusable(t, "tasks: ["+strings.Repeat("a,", maxValues/2)+"]", 0, "fields and items")
	wantUnusable(t, "tasks:\n"+strings.Repeat("- a\n", maxTasks+1), maxTasks+2, "the limit is 120000")
	wantUnusable(t, strings.Repeat(" ", MaxListBytes+1), 0, "64 MiB")
}

func longList(n int) string {
	var b strings.Builder
	b.WriteString("defaults: {timezone: Asia/Shanghai}\ntasks:\n")
	for i := range n {
		fmt.Fprintf(&b, "  - taskId: task_%d\n    cron: \"%d %d %d ? * MON-FRI\"\n    executorService: s\n    executorMethod: m\n",
			i, i%60, i/60%60, i/3600%24)
	}
	return b.String()
}

func TestHundredThousandTasks(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	if tasks := good(t, longList(100_000)); len(tasks) != 100_000 {
		t.Errorf("got %d tasks", len(tasks))
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		text := longList(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				good(b, text)
			}
		})
	}
}

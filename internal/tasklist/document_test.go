package tasklist

import (
	"strings"
	"testing"
	"time"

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
		{1, "%YAML 1.2\n---", "remove the %YAML line"},
		{2, "  － taskId: a", `"－" is a full-width character`},
		{2, "\ufeff  - taskId: a", "invisible character U+FEFF"},
		{7, "    ＃ a note", `"＃" is a full-width character`},
		{7, "    params: {a: 1，b: 2}", `"，" is a full-width character`},
		{7, "    params: ｛a: 1｝", "bracket is full-width"},
		{7, "    params: [*]", "in quotes"},
		{7, "    params: {cron: 0 0 9 * * ?}", "in quotes"},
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
		{4, "\u3000\u3000cron: a", "full-width space (U+3000)"},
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

func TestValuesAsPeopleTypeThem(t *testing.T) {
	got := good(t, listOf("taskId: 007, cron: ' 0  0 9 ? * mon-Fri', startAt: !!timestamp 2027-01-01 08:00:00, timezone: Asia/Shanghai"))[0]
	if got.ID != "007" || got.Cron != "0 0 9 ? * MON-FRI" || !got.StartAt.Equal(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("got %+v", got)
	}
	for field, want := range map[string]string{
		"shards: ８":                    `"８" is a full-width character; type "8"`,
		"startAt: 2027-01-01 08：00":    `"：" is a full-width character`,
		"startAt: 2027-01-01 08:00:00": "has no offset",
		"children: 【b】":                `type "[" and "]"`,
		"cron: '0 0 9, 10 * * ?'":      "put no space around a comma",
		"<<: {name: a}, <<: {name: b}": `duplicate key "<<", also on line 3`,
		"params: {a：1}":                `warning: task "a": params: "a：1" is read as text; "：" is a full-width character`,
		"params: {a:1}":                `warning: task "a": params: "a:1" is read as text; put a space after the colon`,
		"params: [a，b]":                `warning: task "a": params: "a，b" is read as text`,
		"tags: {zone: “east”}":         "curly quote",
		"params: [你好，世界, 'a，b', 备注：无]": "",
	} {
		p := usable(t, listOf("taskId: a, "+field)).Problems
		if len(p) != min(len(want), 1) || (want != "" && (p[0].Line != 3 || !strings.Contains(p[0].Error(), want))) {
			t.Errorf("%s: got %v, want line 3: %s", field, p, want)
		}
	}
	list := usable(t, "defaults: {executorService: s, executorMethod: m, owner: “a”}\ntasks: [{taskId: a}, {taskId: b}]")
	if len(list.Tasks) != 2 || len(list.Problems) != 1 || !list.Problems[0].Warning {
		t.Errorf("a slip in the defaults is told once, but got %v", list.Problems)
	}
}

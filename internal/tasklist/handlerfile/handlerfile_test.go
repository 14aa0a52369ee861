package handlerfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

const example = `x-common: &common {dir: /opt/jobs}
handlers:
  备份:
    <<: *common
    command: [/opt/jobs/backup.sh, --full, 007, no, ~, " "]
    env: {TARGET: nightly, PGPASSWORD: "${DB_PASSWORD}", EMPTY: }
  warmCache:
    http:
      url: http://127.0.0.1:9000/warm
      headers: {authorization: "Bearer ${TOKEN}"}
    idempotent: yes
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []Handler{
		{Name: "备份", Line: 3, Command: []string{"/opt/jobs/backup.sh", "--full", "007", "no", "~", " "}, Dir: "/opt/jobs",
			Env: map[string]Template{"TARGET": "nightly", "PGPASSWORD": "${DB_PASSWORD}", "EMPTY": ""}},
		{Name: "warmCache", Line: 7, Idempotent: true,
			HTTP: &Call{Method: "POST", URL: "http://127.0.0.1:9000/warm", Headers: map[string]Template{"Authorization": "Bearer ${TOKEN}"}}},
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(example)
	for _, text := range []string{example, "\ufeff" + example, strings.ReplaceAll(example, "\n", "\r\n"), wide} {
		got, problems := Parse("h.yaml", []byte(text))
		if diff := cmp.Diff(want, got); diff != "" || len(problems) > 0 {
			t.Errorf("%.20q: %v\n%s", text, problems, diff)
		}
	}
}

func TestEachFaultHasItsLineAndShowsNoSecret(t *testing.T) {
	entry := func(fields string) string { return "handlers:\n  ok: {command: [ls]}\n  a: {" + fields + "}\n" }
	call := func(fields string) string { return entry("http: {" + fields + "}") }
	for text, want := range map[string]string{
		"":                                  "h.yaml: the file is empty",
		"handlers:\n":                       `h.yaml:1: there is nothing under "handlers"`,
		"tasks: []":                         "belongs in a task list",
		"handler: {}":                       `did you mean "handlers"?`,
		"handlers:\n  - a":                  "h.yaml:2: handlers: expected",
		"handlers:\n\ta: {}":                "h.yaml:2:",
		"handlers: {'a b': {}}":             "a handler's name",
		"handlers: {'*': {command: [ls]}}":  "any handler",
		strings.Repeat("#", maxFileBytes+1): "4 MiB",

		entry("command: [ls]") + "  a: {command: [ls]}": `h.yaml:4: the handler "a" is also on line 3`,

		entry(""):               `h.yaml:3: handler "a": it needs "command" or "http"`,
		entry("comand: [ls]"):   `h.yaml:3: handler "a": unknown key "comand"; did you mean "command"?`,
		entry("command: ls -l"): "as a list",
		entry("command: [find, ., ! , -name, keep]"):         "put quotes around",
		"handlers:\n a:\n  command:\n  - find\n  - !\n":      "h.yaml:5:",
		entry("command: []"):                                 "no program",
		entry("command: [ls, [a]]"):                          "single value",
		entry(`command: ["a\0"]`):                            "zero byte",
		entry("command: [ls], idempotent: maybe"):            "neither true nor false",
		entry("command: [ls], http: {url: 'http://a'}"):      "both",
		entry("dir: /, http: {url: 'http://a'}"):             "only for a command",
		entry("command: [ls], env: A=hunter2"):               "found text",
		entry("command: [ls], env: {A=hunter2}"):             "NAME: value",
		entry("command: [ls], env: {A: 1, A: hunter2}"):      "also on line",
		entry("command: [ls], env: {A: 'hunter2${'}"):        "$${",
		entry("command: [ls], env: {NACRON_ATTEMPT: 1}"):     "the agent's to set",
		entry("command: [ls], env: {A: '${nacron_secret}'}"): "cannot be passed on",

		entry("command: [" + strings.Repeat("a,", maxItems+1) + "]"):    "the limit is 1000",
		entry("command: [" + strings.Repeat("a", maxTextBytes+1) + "]"): "the limit is 65536",

		entry("http: 'http://a/?k=hunter2'"):                      "expected the keys",
		call("method: GET"):                                       `needs a "url"`,
		call("method: FETCH, url: 'http://a'"):                    "one of GET",
		call("url: 'file:///hunter2'"):                            "expected a URL",
		call("url: 'http://u:hunter2@a/'"):                        "in a header",
		call("url: 'http://a/${X}?k=hunter2'"):                    "nothing is filled",
		call("url: 'http://a', headers: {idempotency-key: x}"):    "the agent's to set",
		call(`url: 'http://a', headers: {A: "hunter2\n"}`):        "line break",
		call("url: 'http://a', headers: {A: '${NACRON_SECRET}'}"): "cannot be passed on",
	} {
		handlers, problems := Parse("h.yaml", []byte(text))
		if got := fmt.Sprint(problems); handlers != nil || len(problems) != 1 || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.120q: got %d handlers and %s, want %q", text, len(handlers), got, want)
		}
	}
}

func TestAnUnquotedExclamationMarkIsNeverDropped(t *testing.T) {
	for fields, refused := range map[string]bool{
		"command: [find, ., ! -name, keep]":       true,
		"command: [备份, \"a\u2028b\", ! 'x']":      true,
		"command: [test, &a ! x]":                 true,
		"command:\r\n  - test\r\n  - ! -f x":      true,
		"command: [ls]\n  env: {A: ! hunter2}":    true,
		`command: [find, "!", '! x', a ! b] # ! `: false,
		"command:\n  - sh\n  - |\n    ! grep x":   false,
		"command: [ls, !!str 1]":                  false,
	} {
		_, problems := Parse("h.yaml", []byte("\ufeffhandlers:\n a:\n  "+fields))
		if got := fmt.Sprint(problems); (len(problems) > 0) != refused || strings.Contains(got, "put quotes around") != refused || strings.Contains(got, "hunter2") {
			t.Errorf("%q: %s", fields, got)
		}
	}
}

func TestAFullWidthCommaIsAWarning(t *testing.T) {
	handlers, problems := Parse("h.yaml", []byte("handlers:\n  a: {command: [./a.sh，--full]}"))
	if len(handlers) != 1 || len(problems) != 1 || !problems[0].Warning || !strings.Contains(problems[0].Error(), "full-width") {
		t.Errorf("got %v, %v", handlers, problems)
	}
}

func TestAnyTextIsReadBackAsItWasWritten(t *testing.T) {
	pieces := []string{"$", "{", "}", "${A}", "'", `"`, "\n", "\r", "\t", " ", "#", ": ", "-", "~", "null", "007", "中", `\`, ",", "[", "*", "!", "<<"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := ""
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		want := []Handler{{Name: "007", Command: []string{"sh", text}, Env: map[string]Template{"A": Literal(text)}},
			{Name: "b", HTTP: &Call{Method: "GET", URL: "http://a/?b=#c"}, Idempotent: true}}
		file, err := Marshal(want...)
		got, _ := Parse("", file)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Handler{}, "Line")); err != nil || diff != "" {
			t.Fatalf("%q: %v\n%s", text, err, diff)
		}
		if expanded := Literal(text).Expand(func(string) string { return "?" }); expanded != text {
			t.Fatalf("%q expands to %q", text, expanded)
		}
	}
	if _, err := Marshal(Handler{Name: "a", HTTP: &Call{URL: "ftp://a"}}); err == nil {
		t.Error("it wrote an entry that cannot be read")
	}
}

package edit

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/tasklist"
)

// edits marks what a pause of the task "a" does to a text, as ‹before|after›.
var edits = regexp.MustCompile(`(?s)‹(.*?)\|(.*?)›`)

func TestPauseAndResumeChangeTheFewestBytes(t *testing.T) {
	const jsonHead = `{"defaults":{"executorService":"s","executorMethod":"m"},`
	for name, marked := range map[string]string{
		"block":               head + "tasks:\n  # 关单\n  - name: 😀\n    taskId: a # first‹|\n    enabled: false›\n    # when\n    every: 5s\n  - taskId: b\n",
		"no last newline":     head + "tasks:\n-   taskId: 'a'‹|\n    enabled: false›",
		"BOM and CRLF":        "\uFEFFtasks:\r\n- taskId: a‹|\r\n  enabled: false›\r\n  executorService: s\r\n  executorMethod: m\r\n",
		"BOM on the line":     "\uFEFFtasks: [{taskId: a‹|, enabled: false›}]\n" + head,
		"line separator":      head + "x-n: \"1\u20282\"\ntasks:\n- taskId: a‹|\n  enabled: false›\n",
		"present":             head + "tasks:\n- taskId: a\n  every: 5s\n  enabled:   ‹true|false›   # why\n",
		"present, commented":  head + "tasks:\n- taskId: a\n  enabled: ‹true|false› # why\n",
		"the list's style":    head + "tasks:\n- taskId: a\n  enabled: ‹true|false›\n- taskId: b\n  enabled: true\n",
		"other words":         head + "tasks:\n- {enabled: '‹Yes|No›', taskId: a}\n",
		"tag and anchor":      head + "tasks:\n- taskId: a\n  enabled: &unused !!bool ‹TRUE|FALSE›\n",
		"flow":                head + "tasks: [{name: 关单, taskId: a‹|, enabled: false›}, {taskId: b}]\n",
		"flow over lines":     head + "tasks:\n- {\n    \"taskId\": a‹|,\n    \"enabled\": false›, # id\n    every: 5s\n  }\n",
		"folded ID":           head + "tasks:\n- ‹|enabled: false\n  ›taskId: >-\n    a\n",
		"params are not it":   head + "tasks:\n- params: {taskId: b, enabled: true}\n  taskId: a‹|\n  enabled: false›\n",
		"compact JSON":        jsonHead + `"tasks":[{"name":"\ud83d\ude00","taskId":"\u0061"‹|,"enabled":false›}]}`,
		"indented JSON":       jsonHead + "\"tasks\": [\n\t{\n\t\t\"taskId\": \"a\"‹|,\n\t\t\"enabled\": false›\n\t}\n]}",
		"JSON, present":       jsonHead + `"tasks":[{"taskId":"a","every":"5s","enabled":‹true|false›}]}`,
		"off by default":      "defaults: {executorService: s, executorMethod: m, enabled: no}\ntasks:\n- taskId: a‹\n  enabled: true|›\n- taskId: b\n",
		"on by a merge":       head + "x-on: &on {enabled: true}\ntasks:\n- <<: *on\n  taskId: a‹|\n  enabled: false›\n- {<<: *on, taskId: b}\n",
		"ID by a merge":       head + "x-a: &a {taskId: a}\ntasks:\n- ‹|enabled: false\n  ›<<: *a\n",
		"entry by an alias":   head + "x-a: &a {taskId: a‹|, enabled: false›}\ntasks: [*a]\n",
		"after an empty page": "---\n---\n" + head + "tasks: [{taskId: a‹|, enabled: false›}]\n",
		"before alerts": head + "tasks:\n- taskId: a‹|\n  enabled: false›\n" +
			"alerts:\n  channels:\n    ops: {type: webhook, env: NACRON_ALERT_OPS}\n",
		"an anchor for others": head + "tasks:\n- &a\n  taskId: a‹|\n  enabled: false›\n" +
			"- &b\n  <<: *a\n  taskId: b‹|\n  enabled: true›\n- {<<: *b, taskId: c}\n" +
			"- {<<: [*a], taskId: d‹|, enabled: true›}\n- {<<: *a, taskId: e, every: 5s, enabled: false}\n",
	} {
		t.Run(name, func(t *testing.T) {
			running, paused := edits.ReplaceAllString(marked, "$1"), edits.ReplaceAllString(marked, "$2")
			w := newWorld(t, running)
			for _, step := range []struct {
				enabled, changed bool
				want             string
			}{{true, false, running}, {false, true, paused}, {false, false, paused}, {true, true, running}} {
				published, text := w.set("a", step.enabled), w.text()
				if text.Content != step.want {
					t.Fatalf("set to %v:\n%s\nwant:\n%s", step.enabled, text.Content, step.want)
				}
				if want := (Published{Name: "own.yaml", Checksum: w.running[0].Checksum, Changed: step.changed}); published != want {
					t.Errorf("got %+v, want %+v", published, want)
				}
			}
		})
	}
}

func TestPauseOfAnOddEntry(t *testing.T) {
	for name, marked := range map[string]string{
		"an alias for the value": "- {taskId: b, enabled: &on true}\n- {taskId: a, enabled: ‹*on|false›}\n",
		"a bad field":            "- taskId: a‹|\n  enabled: false›\n  cron: never\n",
		"a bad value":            "- taskId: a\n  enabled: ‹flase|false›\n",
		"no value":               "- taskId: a\n  enabled:‹| false›\n  every: 5s\n",
		"no value at the end":    "- taskId: a\n  enabled:‹| false›",
		"a repeated ID":          "- {taskId: a‹|, enabled: false›}\n- {taskId: a‹|, enabled: false›}\n",
		"a forgotten dash":       "- taskId: b\n  enabled: true\n  taskId: a‹|\n  enabled: false›\n",
		"an unknown child":       "- {taskId: a‹|, enabled: false›, children: [z]}\n",
		"beside a nameless one":  "- {every: 5s}\n- 7\n- &self {<<: *self}\n- {taskId: a‹|, enabled: false›}\n",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, head+"tasks: [{taskId: a}, {taskId: b}]")
			w.write(head + "tasks:\n" + edits.ReplaceAllString(marked, "$1"))
			w.set("a", false)
			if got, want := w.text().Content, head+"tasks:\n"+edits.ReplaceAllString(marked, "$2"); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
			if find(w.running[0], "a").Enabled {
				t.Error("the task still runs")
			}
		})
	}
}

func TestEditsThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		enabled bool
		code    apierror.Code
		part    string
	}{
		"a value that others use": {head + "tasks: [{taskId: a, enabled: &on true}, {taskId: b, enabled: *on}]", false, apierror.Unsupported, `task "b" too`},
		"an entry in params":      {head + "tasks: [&a {taskId: a}, {taskId: b, params: *a}]", false, apierror.Unsupported, `task "b" too`},
		"a value in its params":   {head + "tasks: [{taskId: a, enabled: &on true, params: [*on]}]", false, apierror.Unsupported, "another of its fields"},
		"a list for a value":      {head + "tasks: [{taskId: a, enabled: [true]}]", false, apierror.Unsupported, "no effect"},
		"an unusable list":        {"tasks: [", false, apierror.Conflict, "own.yaml:1"},
		"a deleted list":          {"", false, apierror.Conflict, "gone"},
		"a lost ID":               {head + "tasks: [{taskid: a}]", false, apierror.Conflict, "no entry"},
		"another encoding":        {"tasks: [] # \xb9\xd8", false, apierror.Unsupported, "UTF-8"},
		"resuming a bad entry":    {head + "tasks: [{taskId: a, enabled: false, cron: x}]", true, apierror.Conflict, "own.yaml:2"},
		"resuming a bad parent":   {head + "tasks: [{taskId: a, enabled: false, children: [z]}]", true, apierror.Conflict, "in no task list"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, head+"tasks: [{taskId: a}]")
			if w.server.Store("", "own.yaml", c.text); c.text != "" {
				w.reload()
			}
			_, err := w.SetEnabled(t.Context(), "a", c.enabled)
			refused(t, err, c.code, c.part)
			if text, _ := w.storeOf(w.cfg.Sources[0]).read(t.Context()); string(text) != c.text {
				t.Errorf("the text is now %s", text)
			}
		})
	}
	w := newWorld(t, head+"tasks: [{taskId: a}]")
	_, err := w.SetEnabled(t.Context(), "b", false)
	refused(t, err, apierror.NotFound, `"b"`)
	_, err = w.SetEnabled(t.Context(), "a\n", false)
	refused(t, err, apierror.Invalid, "cannot contain")
	w.server.Stop()
	_, err = w.SetEnabled(t.Context(), "a", false)
	refused(t, err, apierror.Unavailable, "cannot reach Nacos")
}

func TestPauseEditsTheListInWhichTheTaskRuns(t *testing.T) {
	w := newWorld(t, head+"tasks: []", head+"tasks: [{taskId: a}]")
	w.write(head + "tasks: [{taskId: a}]")
	if published := w.set("a", false); published.Name != "team.yaml" || find(w.running[1], "a").Enabled {
		t.Errorf("got %+v, and the lists %+v", published, w.running)
	}
}

func TestPauseAfterALostSwapKeepsTheOtherEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, head+"tasks: [{taskId: a}]")
		w.server.Lag(500 * time.Millisecond)
		w.server.AroundSwap(func() { w.server.Store("", "own.yaml", head+"tasks: [{taskId: b}, {taskId: a}]") }, nil)
		w.set("a", false)
		if got := w.text().Content; got != head+"tasks: [{taskId: b}, {taskId: a, enabled: false}]" {
			t.Errorf("got %s", got)
		}
	})
}

func TestPauseOfAnAppsConfig(t *testing.T) {
	for _, marked := range []string{
		"{\n  \"taskName\": \"close\"‹|,\n  \"enable\": false›,\n  \"handler\": \"h\",\n  \"limit\": 5\n}\n",
		`{"handler":"h","cron":"0 0 * * * ?","enable":‹true|false›}`,
		`{"handler": "h", "enabled": ‹true|false›}`,
		`{‹|"enable": false, ›"executorMethod": "h"}`,
	} {
		const dataID = "scheduler.shop.close"
		w := newWorld(t)
		running := edits.ReplaceAllString(marked, "$1")
		w.server.Store(tasklist.ConfigGroup, dataID, running)
		parsed, _ := tasklist.ParseConfig("shop", dataID, []byte(running))
		editor := New(Config{Nacos: w.cfg.Nacos, Sources: []Source{{Name: "scheduler.shop.*", App: "shop"}},
			InForce: func() []tasklist.List {
				return []tasklist.List{tasklist.Combine("scheduler.shop.*", []tasklist.List{parsed})}
			}})
		for i, want := range []string{edits.ReplaceAllString(marked, "$2"), running} {
			published, err := editor.SetEnabled(t.Context(), "shop.close", i == 1)
			got, _ := w.cfg.Nacos.ReadConfig(t.Context(), tasklist.ConfigGroup, dataID)
			if err != nil || string(got) != want || published != (Published{Name: dataID, Checksum: checksum(got), Changed: true}) {
				t.Errorf("got %+v, %v and %s, want %s", published, err, got, want)
			}
		}
		w.server.Store(tasklist.ConfigGroup, dataID, strings.TrimRight(running, "}\n"))
		_, err := editor.SetEnabled(t.Context(), "shop.close", false)
		refused(t, err, apierror.Unsupported, "JSON")
		_, err = editor.List(t.Context(), "scheduler.shop.*")
		refused(t, err, apierror.Unsupported, "JSON configs")
	}
}

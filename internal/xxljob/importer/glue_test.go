package importer

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/tasklist/handlerfile"
	"github.com/nacron/nacron/internal/xxljob/glue"
)

func withGlue(t *testing.T) Config {
	cfg := config(now)
	cfg.GlueDir = filepath.Join(t.TempDir(), "glue")
	return cfg
}

func savedHandlers(t *testing.T, cfg Config) (text string, handlers []handlerfile.Handler) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(cfg.GlueDir, "a", handlersFile))
	handlers, problems := handlerfile.Parse("", data)
	if err != nil || len(problems) > 0 {
		t.Fatalf("%v, %v in:\n%s", err, problems, data)
	}
	return string(data), handlers
}

func TestGlueJobsMoveWithTheirSourceInFiles(t *testing.T) {
	cfg := withGlue(t)
	from := rows(job{glueType: "GLUE_SHELL", source: "echo hunter2\r\n", children: "2"}, job{glueType: "GLUE_GROOVY", source: "// hunter2", groupID: "2"},
		job{glueType: "GLUE_RUBY", source: "hunter2"}, job{glueType: "GLUE_PHP"}, job{handler: "glue:job-1.sh"})
	r := mustConvert(t, from, cfg)
	if len(r.list.Tasks) != 2 || len(r.list.Tasks[0].Children) != 1 || strings.Contains(r.List+r.Report, "hunter2") ||
		strings.Count(r.under(leftSource), "job ") != 2 || r.under(leftValue) == "" {
		t.Fatal(r.List, r.Report)
	}
	for i, want := range [][3]string{{"a", "GLUE_SHELL", "echo hunter2\n"}, {"b", "GLUE_GROOVY", "// hunter2"}} {
		kind, text, err := glue.Read(cfg.GlueDir, want[0], strings.TrimPrefix(r.list.Tasks[i].ExecutorMethod, glue.Prefix))
		if err != nil || kind.Type != want[1] || text != want[2] {
			t.Errorf("job %d has %v, %q and %v", i+1, kind, text, err)
		}
	}

	for _, name := range []string{"job-1.sh", handlersFile} {
		if err := os.WriteFile(filepath.Join(cfg.GlueDir, "a", name), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	from.jobs[1].source = "// hunter2, again"
	again := mustConvert(t, from, cfg)
	if again.List != r.List || again.under(glueEdited) != "a.h1 (job 1): a/job-1.sh" || again.under(glueUpdated) != "b.h2 (job 2): b/job-2.groovy" ||
		strings.Count(again.Report, "a/handlers.yaml") != 2 {
		t.Error(again.Report)
	}
	from.jobs[0].source = "echo hunter2 again"
	if again = mustConvert(t, from, cfg); again.under(glueBothChanged) == "" || strings.Contains(again.Report, "hunter2") {
		t.Error(again.Report)
	}
}

func TestAScriptsEntryGivesItTheArgumentsThatItHad(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	const script, param = `printf '%s|' "$@"`, "hunter2 $(echo no) ${HOME} 'a'\n\"b\""
	cfg := withGlue(t)
	r := mustConvert(t, rows(job{glueType: "GLUE_SHELL", source: script},
		job{glueType: "GLUE_SHELL", source: script, param: param, route: "SHARDING_BROADCAST"}), cfg)
	if !strings.Contains(r.Report, `JOB_PARAM: "${JOB_2_PARAM}"`) || strings.Contains(r.Report, "hunter2") {
		t.Error(r.Report)
	}
	_, handlers := savedHandlers(t, cfg)
	for i, want := range []string{"|0|1|", param + "|2|3|"} {
		h := handlers[i]
		cmd := exec.Command(h.Command[0], h.Command[1:]...)
		cmd.Dir = filepath.Join(cfg.GlueDir, "a")
		cmd.Env = append(os.Environ(), "NACRON_SHARD_INDEX=2", "NACRON_SHARD_TOTAL=3", "JOB_PARAM="+h.Env["JOB_PARAM"].Expand(os.Getenv))
		if got, err := cmd.Output(); err != nil || string(got) != want || h.Name != r.list.Tasks[i].ID {
			t.Errorf("%s prints %q; error %v", h.Name, got, err)
		}
	}
}

func TestEachHTTPJobHasAnEntryOrAReason(t *testing.T) {
	var jobs []job
	for _, param := range []string{
		" http://shop:8080/v1/warm\n",
		"url: https://bot/hook/hunter2hunter2?key=hunter2\r\nmethod: post\r\ndata: {\"key\": \"hunter2\"}\r\n",
		`{"url": "http://shop/a", "method": "put", "auth": "hunter2", "headers": {"x-key": "${hunter2}"}, "cookies": {"b": "2", "a": "hunter2"}, "timeout": 9}`,
		"url: http://shop/\nmethod: POST\ndata: key=hunter2", `{"url": "http://shop/", "form": {"key": "hunter2"}}`,
		"http://u:hunter2@shop/", "hunter2", `{"url": hunter2}`, `{"url": "http://shop/", "method": "hunter2"}`,
	} {
		jobs = append(jobs, job{handler: httpHandler, param: param, timeout: "5"})
	}
	cfg := withGlue(t)
	r := mustConvert(t, rows(jobs...), cfg)
	text, handlers := savedHandlers(t, cfg)
	var got []handlerfile.Call
	for _, h := range handlers {
		got = append(got, *h.HTTP)
	}
	want := []handlerfile.Call{{Method: "GET", URL: "http://shop:8080/v1/warm"}, {Method: "POST", URL: "https://bot/hook/hunter2hunter2?key=hunter2"},
		{Method: "PUT", URL: "http://shop/a", Headers: map[string]handlerfile.Template{"Authorization": "hunter2", "X-Key": "$${hunter2}", "Cookie": "a=hunter2; b=2"}}}
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(text, `params: {"key":"hunter2"}`) {
		t.Error(diff, text)
	}
	for _, line := range []string{`url: "http://shop:8080/v1/warm"`, `url: "https://bot/hook/${PATH}?${QUERY}"`, `X-Key: "${JOB_3_X_KEY}"`,
		"(job 4): it sends a body", "(job 5): it sends a body", "(job 6): ", "(job 7): ", "(job 8): ", "(job 9): "} {
		if !strings.Contains(r.Report, line) || strings.Contains(strings.ToLower(r.Report), "hunter2") {
			t.Fatalf("want %s and no secret in:\n%s", line, r.Report)
		}
	}
	t.Log(r.Report, text)
}

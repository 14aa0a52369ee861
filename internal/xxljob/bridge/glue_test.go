package bridge

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// writeGlue leaves the file's time as it was, as a copy that keeps times does.
func (s *site) writeGlue(name, text string) {
	if s.cfg.GlueDir == "" {
		s.cfg.GlueDir = s.TempDir()
	}
	name, at := filepath.Join(s.cfg.GlueDir, name), time.Unix(1e9, 0)
	if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte(text), 0o600) != nil || os.Chtimes(name, at, at) != nil {
		s.Fatal("could not write ", name)
	}
}

func glueRun(file string, nth int) protocol.Trigger {
	run := runOf("script", nth)
	run.ExecutorMethod, run.Params = "glue:"+file, json.RawMessage(`{"glueSource":"id"}`)
	return run
}

func TestSourceComesFromTheFolderWithAVersionForEachText(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	s.writeGlue("shop/a.sh", "")
	n := s.start(m)
	var versions []any
	for i, text := range []string{"echo hunter2", "echo hunter2", "echo hunter3"} {
		s.writeGlue("shop/a.sh", text)
		run := glueRun("a.sh", i)
		answer := n.drive(run)
		j := m.await(i + 1)
		if j.raw["glueType"] != "GLUE_SHELL" || j.raw["glueSource"] != text || j.Param != string(run.Params) {
			t.Errorf("the executor got %v", j.raw)
		}
		var stored string
		if err := n.cfg.DB.Raw("SELECT request FROM nacron_xxl_handover").Scan(&stored).Error; err != nil || strings.Contains(stored+s.logged(), "hunter") {
			t.Errorf("source is logged, or stored in %s; error %v", stored, err)
		}
		m.end(n, j, 200, "")
		n.expect(run, answer(), protocol.Succeeded, "")
		versions = append(versions, j.raw["glueUpdatetime"])
	}
	if versions[0] != versions[1] || versions[1] == versions[2] {
		t.Errorf("the versions are %v", versions)
	}
}

func TestARunWhoseSourceCannotBeReadFailsAndSendsNothing(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		fails := func(n *node, run protocol.Trigger, want string) {
			run.RetryCount = 1
			n.expect(run, n.drive(run)(), protocol.Failed, protocol.ReasonError, protocol.ReasonError)
			if got := n.attempts(run)[1].Error; !strings.Contains(got, want) || len(m.taken()) > 0 {
				s.Errorf("the error is %q, and the executor has %v", got, m.taken())
			}
		}
		n := s.start(m)
		fails(n, glueRun("a.sh", 0), "no --glue-dir")
		n.stop()
		s.writeGlue("bank/a.sh", "echo hunter2")
		n = s.start(m)
		fails(n, glueRun("a.sh", 1), "no such file")
		fails(n, glueRun("../bank/a.sh", 2), "no folder")
	})
}

func TestASlowCompilerIsHeardAndNotQuoted(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	s.writeGlue("shop/a.groovy", "key = 'hunter2")
	n := s.start(m)
	m.with(func() {
		m.before = func(route string, w http.ResponseWriter) bool {
			if route == "run" {
				time.Sleep(10 * time.Millisecond)
				writeJSON(w, http.StatusOK, adminReply{500, "unexpected 'hunter2 @ line 12, column 7.\n key = 'hunter2"})
			}
			return route == "run"
		}
	})
	hasty := &Bridge{cfg: n.cfg, client: newClient(testToken, time.Minute)}
	hasty.client.timeout = time.Nanosecond
	if err := hasty.sendJob(t.Context(), m.url, job{}, must(n.sourceOf(testApp, "glue:a.groovy"))); err == nil || !strings.Contains(err.Error(), "line 12") {
		t.Errorf("with no patience for other calls: %v", err)
	}
	run := glueRun("a.groovy", 0)
	n.expect(run, n.drive(run)(), protocol.Failed, protocol.ReasonError)
	if got := n.attempts(run)[0].Error; !strings.Contains(got, "line 12") || strings.Contains(got+s.logged(), "hunter2") {
		t.Errorf("the error is %q", got)
	}
}

func TestAnExecutorBefore22IsNamedAsSuch(t *testing.T) {
	s := newSite(t, inSQLite)
	n := s.start()
	withOldHeader := must(http.NewRequest(http.MethodPost, n.url+"/api/registry", nil))
	withOldHeader.Header.Set("XXL-RPC-ACCESS-TOKEN", testToken)
	response := must(http.DefaultClient.Do(withOldHeader))
	defer response.Body.Close()
	var first adminReply
	_ = json.NewDecoder(response.Body).Decode(&first)
	replies := []adminReply{first, n.post("/xxl-job-admin/api", "", strings.NewReader("C0\x27")), n.register("/api/registry", testApp, "127.0.0.1:9999")}
	for i, reply := range replies {
		if reply.Code != codeFailure || !strings.Contains(reply.Msg, "2.1 or earlier") || strings.Count(s.logged(), "2.1 or earlier") != len(replies) {
			t.Errorf("request %d gets %+v", i, reply)
		}
	}
}

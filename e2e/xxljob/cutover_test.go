//go:build integration

package xxljob

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

// sendAsAdmin sends a job as an admin does.
func (s *site) sendAsAdmin(e *executor, jobID int, logID int64, handler, param string) {
	s.Helper()
	body := must(json.Marshal(map[string]any{"jobId": jobID, "logId": logID, "logDateTime": time.Now().UnixMilli(), "glueType": "BEAN",
		"executorHandler": handler, "executorParams": param, "executorBlockStrategy": "SERIAL_EXECUTION"}))
	request := must(http.NewRequest(http.MethodPost, "http://"+e.addr+"/run", bytes.NewReader(body)))
	request.Header.Set("XXL-JOB-ACCESS-TOKEN", s.token)
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	var reply struct{ Code int }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Code != 200 {
		s.Fatal(err, reply)
	}
}

// The admin has sent four jobs to an executor of each version, and has stored none of their results.
func TestACutoverFindsTheAdminsLastResultsOnItsExecutors(t *testing.T) {
	t.Parallel()
	s, addr := newSite(t, ""), testproc.FreeAddr(t)
	bridge := s.bridge(addr)
	s.executor("2.2.0", "http://"+addr)
	s.executor("2.4.2", "http://"+addr)
	console := testproc.FreeAddr(t)
	s.url = "http://" + console
	testproc.Start(s, "the dispatcher", s.env(), nacron, s.flags("serve", "--listen="+console)...).Await("serving")
	s.api = must(api.NewClient(api.ClientConfig{URL: s.url}))
	s.awaitExecutors(bridge)

	dsn := testservers.MySQL(s).Create(s)
	db := must(sql.Open("mysql", dsn+"&multiStatements=true"))
	defer db.Close()
	for _, name := range []string{"tables.sql", "log.sql"} {
		must(db.Exec(string(must(os.ReadFile("../../internal/xxljob/importer/testdata/" + name)))))
	}
	now := time.Now().UTC()
	must(db.Exec("INSERT INTO xxl_job_group (id, app_name, address_list) VALUES (1, ?, ?)", app, "http://"+s.executors[0].addr+"/"))
	must(db.Exec(`INSERT INTO xxl_job_info (id, executor_handler, child_jobid) VALUES (1, 'echo', '5'), (2, 'flaky', ''), (3, 'odd', ''), (4, 'hold', '5'), (5, 'shard', '');
		INSERT INTO xxl_job_info SET id = 6, executor_handler = 'tick', schedule_type = 'FIX_RATE', schedule_conf = '2', trigger_status = 1, update_time = UTC_TIMESTAMP(),
		trigger_next_time = UNIX_TIMESTAMP() * 1000`))
	for _, e := range s.executors {
		for i, handler := range []string{"echo", "flaky", "odd", "hold"} {
			row := must(db.Exec("INSERT INTO xxl_job_log SET job_id = ?, trigger_time = ?, trigger_msg = 'Manual', executor_address = ?, executor_fail_retry_count = ?",
				i+1, now.Format(time.DateTime), "http://"+e.addr+"/", strings.Count(handler, "flaky")))
			s.sendAsAdmin(e, i+1, must(row.LastInsertId()), handler, filepath.Join(s.dir, "long"))
		}
	}

	flags := []string{"--dsn=" + dsn, "--zone=UTC"}
	if out := s.cli(append([]string{"cutover", "rehearse"}, flags...)...); !strings.Contains(out, "It is safe to go on") {
		t.Fatal(out)
	}
	start := testproc.Start(s, "the cutover", s.env(), nacron, append([]string{"cutover", "start", "--admin-stopped"}, flags...)...)
	start.Await("waiting for 2 runs")
	eventually(t, "the quick jobs have their children", func() bool { return s.printed("began shard") >= 2 })
	s.release("long")
	eventually(t, "the cutover ends", start.Exited)
	if out := start.Output(); strings.Count(out, "\n- ") != 2 || strings.Count(out, "nacron run shop.odd --key") != 2 || strings.Contains(out, s.token) {
		t.Error(out)
	}
	eventually(t, "the children and the retries have begun", func() bool { return s.printed("began shard") >= 4 && s.printed("began flaky") >= 4 })
	if got := fmt.Sprint(s.printed("began shard"), s.printed("began flaky"), s.printed("began echo"), s.printed("began hold")); got != "4 4 2 2" {
		t.Errorf("the children, the failing jobs and the two parents have had %s calls", got)
	}

	logID := int64(100)
	eventually(t, "an admin that has come back is a concern", func() bool {
		logID++
		s.sendAsAdmin(s.executors[1], 1, logID, "echo", "")
		overview, _ := s.api.Overview(t.Context()) // it is asked again
		return slices.ContainsFunc(overview.Concerns, func(c api.Concern) bool { return c.Kind == api.Ledger && c.Cause == api.Rival })
	})
}

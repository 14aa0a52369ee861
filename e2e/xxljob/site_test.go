//go:build integration

package xxljob

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	app = "shop"
	// patience spans an executor's 30 s between repeats and the bridge's 45 s for a result. It is no measure of speed.
	patience = 3 * time.Minute
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s until %s, in vain", patience, what)
		}
	}
}

// site is one test's own Nacos namespace, ledger and secrets.
type site struct {
	*testing.T
	nacos         nacos.Config
	secret, token string
	// The ledger is at dsn, or else in a file in dir, which has the source of GLUE jobs too.
	dsn, dir  string
	executors []*executor
	// cutover is from when imported jobs run: by default, the time of the import.
	cutover time.Time
	url     string
	api     *api.Client
}

func newSite(t *testing.T, dsn string) *site {
	return &site{T: t, nacos: testservers.Nacos2(t), secret: rand.Text(), token: rand.Text(), dsn: dsn, dir: t.TempDir()}
}

func (s *site) env() []string {
	return []string{"NACRON_SECRET=" + s.secret, "NACRON_XXL_JOB_TOKEN=" + s.token, "NACRON_BRIDGE_DSN=" + s.dsn, "NACRON_URL=" + s.url}
}

func (s *site) flags(more ...string) []string {
	return append(more, "--env=prod", "--nacos="+s.nacos.Addr, "--namespace="+s.nacos.Namespace)
}

// cli runs a command to its end, and returns what it printed.
func (s *site) cli(args ...string) string {
	p := testproc.Start(s, "nacron "+args[0], s.env(), nacron, args...)
	eventually(s.T, "nacron "+args[0]+" ends", p.Exited)
	return p.Output()
}

func (s *site) bridge(addr string) *testproc.Process {
	s.Helper()
	args := s.flags("bridge", "xxl-job", "--listen="+addr, "--log-level=debug", "--glue-dir="+s.dir)
	if s.dsn == "" {
		args = append(args, "--sqlite="+filepath.Join(s.dir, "the bridge?.db"))
	}
	p := testproc.Start(s, "the bridge at "+addr, s.env(), nacron, args...)
	s.Cleanup(func() {
		if strings.Contains(p.Output(), s.token) || strings.Contains(p.Output(), s.secret) || strings.Contains(p.Output(), inSource) {
			s.Error("the bridge has logged a secret")
		}
	})
	p.Await("serving")
	return p
}

// executor is a JVM with xxl-job-core in it.
type executor struct {
	*testproc.Process
	version, admins, addr string
}

func (s *site) executor(version, admins string) *executor {
	return s.restart(&executor{version: version, admins: admins, addr: testproc.FreeAddr(s)})
}

// restart starts an executor at an earlier one's address, with an empty disk as in a new container.
func (s *site) restart(old *executor) *executor {
	e := *old
	_, port, _ := net.SplitHostPort(e.addr)
	e.Process = testproc.Start(s, "the executor at "+e.addr, []string{"XXL_JOB_TOKEN=" + s.token, s.pathWithPython()},
		"executor/run", "start", e.version, e.admins, app, port, s.TempDir())
	s.executors = append(s.executors, &e)
	return &e
}

func (s *site) awaitExecutors(bridge *testproc.Process) {
	s.Helper()
	for _, e := range s.executors {
		eventually(s.T, "the bridge has the executor", func() bool {
			if e.Exited() {
				s.Fatal("an executor has ended")
			}
			return strings.Contains(bridge.Output(), `is ready" app=`+app+" executor=http://"+e.addr+"/")
		})
	}
}

// adopt puts jobs in an admin's tables, imports them, publishes the list and starts a dispatcher. Each job is the SET
// clause of its row.
func (s *site) adopt(jobs ...string) {
	s.Helper()
	dsn := testservers.MySQL(s).Create(s)
	db := must(sql.Open("mysql", dsn+"&multiStatements=true"))
	defer db.Close()
	must(db.Exec(string(must(os.ReadFile("../../internal/xxljob/importer/testdata/tables.sql")))))
	must(db.Exec("INSERT INTO xxl_job_group (id, app_name) VALUES (1, ?)", app))
	for i, job := range jobs {
		must(db.Exec("INSERT INTO xxl_job_info SET id = ?, trigger_status = 1, "+job, i+1))
	}
	list := must(exec.Command(nacron, "import", "xxl-job", "--dsn="+dsn, "--zone=UTC", "--glue-dir="+s.dir,
		"--start-at="+cmp.Or(s.cutover, time.Now()).Format(time.RFC3339)).Output())

	config := s.nacos
	config.Logger = slog.New(slog.DiscardHandler)
	client := must(nacos.Connect(s.Context(), config))
	defer client.Close()
	eventually(s.T, "the list is published", func() bool { return client.Publish(s.Context(), "", "schedule-tasks-prod.yaml", list) == nil })

	addr := testproc.FreeAddr(s)
	s.url = "http://" + addr
	testproc.Start(s, "the dispatcher", s.env(), nacron, s.flags("serve", "--listen="+addr)...).Await("instances are known")
	s.api = must(api.NewClient(api.ClientConfig{URL: s.url}))
}

// trigger asks for a run, and returns its batch ID.
func (s *site) trigger(taskID string) (batchID string) {
	s.Helper()
	key := rand.Text()
	eventually(s.T, "the run is stored", func() bool {
		requested, err := s.api.Trigger(s.Context(), api.Trigger{TaskID: app + "." + taskID, Key: key})
		batchID = requested.BatchID
		return err == nil
	})
	return batchID
}

func (s *site) await(batchID, what string, holds func(api.RunDetail) bool) (run api.RunDetail) {
	s.Helper()
	eventually(s.T, batchID+" "+what, func() bool {
		var err error
		run, err = s.api.Run(s.Context(), batchID)
		return err == nil && holds(run)
	})
	return run
}

func (s *site) ended(batchID string) api.RunDetail {
	s.Helper()
	return s.await(batchID, "has an outcome", func(run api.RunDetail) bool { return run.Outcome != "" })
}

// holding waits until a run of the handler "hold" has logged, and returns its executor.
func (s *site) holding(batchID string) *executor {
	s.Helper()
	run := s.await(batchID, "shows its log while it runs", func(run api.RunDetail) bool {
		return run.Running && strings.Contains(run.Shards[0].Attempts[0].Log, "等待 <b>")
	})
	for _, e := range s.executors {
		if run.Instance == "http://"+e.addr+"/" {
			return e
		}
	}
	s.Fatalf("no executor is at %s", run.Instance)
	return nil
}

// hold is a job that waits until release is called with the name.
func (s *site) hold(name string) string {
	return "executor_handler = 'hold', executor_param = '" + filepath.Join(s.dir, name) + "'"
}

func (s *site) release(name string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), nil, 0o600); err != nil {
		s.Fatal(err)
	}
}

// printed counts a text in the output of all executors.
func (s *site) printed(text string) (n int) {
	for _, e := range s.executors {
		n += strings.Count(e.Output(), text)
	}
	return n
}

// expect checks how a run ended. Each attempt is given as its failure, or as "ok".
func (s *site) expect(run api.RunDetail, want string) {
	s.Helper()
	got := string(run.Outcome) + ":"
	for _, shard := range run.Shards {
		for _, a := range shard.Attempts {
			got += " " + cmp.Or(string(a.Failure), "ok")
		}
	}
	if got != want {
		s.Fatalf("%s is %q, want %q: %+v", run.BatchID, got, want, run.Shards)
	}
}

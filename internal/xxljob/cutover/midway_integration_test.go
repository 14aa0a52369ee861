//go:build integration

package cutover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/xxljob/glue"
)

// callUntil interrupts a command when it says the text, and fails if it does not.
func (s *shop) callUntil(command func(context.Context, Config) (Report, error), text string) {
	s.Helper()
	ctx, interrupt := context.WithCancel(s.Context())
	defer interrupt()
	if _, err := s.call(func(_ context.Context, cfg Config) (Report, error) { return command(ctx, cfg) }, map[string]func(){text: interrupt}); ctx.Err() == nil {
		s.Fatalf("it has not said %q: %v", text, err)
	}
}

// quietShop has a job that is never due, and a log whose first row has succeeded. Its account may write.
func quietShop(t *testing.T) *shop {
	s := newShop(t, testservers.MySQL(t), shanghai)
	s.job(1, "settle", never)
	s.row(1, time.Now(), "手动", s.succeeded(time.Now()))
	s.exec(fmt.Sprintf("GRANT ALL ON %[1]s.* TO %[1]s", s.account))
	s.cfg.pace.drain = 0
	return s
}

type absentConsole struct{ api.Service }

func (absentConsole) List(context.Context, string) (api.ListText, error) {
	return api.ListText{}, errors.New("it is down")
}

func TestTheWayBackLeavesARunningAdminItsRetriesAndAlarms(t *testing.T) {
	s := quietShop(t)
	s.startNacron(noTasks)
	s.leaves(s.call(Start, nil))
	s.exec("UPDATE xxl_job_log SET handle_code = 0")
	s.row(1, time.Now(), "手动", "")
	undo := func(when string, want int64) {
		s.callUntil(Undo, "START THE ADMIN")
		if got := s.number("SELECT COALESCE(MAX(id), 0) FROM xxl_job_log WHERE alarm_status = 1"); got != want {
			t.Errorf("%s, the rows up to %d need no alarm, want up to %d", when, got, want)
		}
	}
	undo("after the admin has come back", 1)
	undo("the second time", 1)
	s.cfg.Console, s.cfg.Force = absentConsole{}, true
	undo("with no list", 1)
	s.exec("UPDATE xxl_job_info SET trigger_next_time = ?", time.Now().Add(-time.Minute).UnixMilli())
	undo("with no list, and an admin that has let a run pass", 2)
}

// pauses notes which tasks are paused between two looks at the runs.
type pauses struct {
	api.Service
	steps []string
}

func (p *pauses) SetEnabled(ctx context.Context, id string, enabled bool) (api.Published, error) {
	p.steps = append(p.steps, id)
	return p.Service.SetEnabled(ctx, id, enabled)
}

func (p *pauses) Runs(ctx context.Context, q api.RunQuery) (api.RunPage, error) {
	p.steps = append(p.steps, "wait")
	return p.Service.Runs(ctx, q)
}

func TestTheWayBackPausesATaskOnlyWhenAllAboveItHaveEnded(t *testing.T) {
	s := quietShop(t)
	s.job(2, "parent", never+", child_jobid = '1,3'")
	s.job(3, "child", never+", child_jobid = '4'")
	s.job(4, "unscheduled", ", child_jobid = '1'")
	s.startNacron(noTasks)
	s.leaves(s.call(Start, nil))
	console := &pauses{Service: s.cfg.Console}
	s.cfg.Console = console
	s.callUntil(Undo, "START THE ADMIN")
	if got := strings.Join(slices.Compact(console.steps), " "); got != "shop.parent wait shop.child wait shop.settle wait" {
		t.Error(got)
	}
}

func TestWhatIsChangedWhileTheAdminIsBeingStoppedIsListed(t *testing.T) {
	s := quietShop(t)
	s.job(2, "", never+", glue_type = 'GLUE_SHELL', glue_source = 'echo old'")
	s.job(3, "forced", running("CRON", "never", time.Time{}, time.Time{}))
	s.cfg.Import.GlueDir, s.cfg.Force = t.TempDir(), true
	before := must(open(t.Context(), s.cfg))
	before.close()
	file := filepath.Join(s.cfg.Import.GlueDir, "shop", strings.TrimPrefix(before.Jobs[1].Task.ExecutorMethod, glue.Prefix))
	if err := errors.Join(os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, []byte("echo old"), 0o600)); err != nil {
		t.Fatal(err)
	}
	s.startNacron(noTasks)
	report, err := s.call(Start, map[string]func(){"STOP THE ADMIN": func() {
		s.exec("UPDATE xxl_job_info SET glue_source = 'echo new' WHERE id = 2")
		s.job(4, "added", running("CRON", "never", time.Time{}, time.Time{}))
	}})
	if s.leaves(report, err, "not the source that job 2 has", "job 4…would stop"); !s.enabled("shop.settle") {
		t.Error("nobody runs the other jobs")
	}
}

func TestTheWayBacksRegistrationsDoNotMakeALiveAdminLookStopped(t *testing.T) {
	s := quietShop(t)
	s.exec("ALTER TABLE xxl_job_group DROP update_time") // as in 2.2
	s.exec("INSERT INTO xxl_job_registry VALUES (1, 'EXECUTOR', 'shop', 'a', ?), (2, 'EXECUTOR', 'shop', 'b', ?)", s.date(time.Now().Add(startWithin)), s.date(time.Now().Add(-time.Minute)))
	site := must(open(t.Context(), s.cfg))
	defer site.close()
	before := must(site.admin.pulse(t.Context()))
	if s.exec("UPDATE xxl_job_registry SET update_time = ? WHERE id = 2", s.date(time.Now())); must(site.admin.pulse(t.Context())) == before {
		t.Error("a heartbeat is hidden")
	}

	// The executors send theirs to the bridge, so a live admin writes nothing until it drops one as dead.
	s.exec("DELETE FROM xxl_job_registry WHERE id = 2")
	s.startNacron(noTasks)
	s.callUntil(Start, "--admin-stopped")
	s.exec("UPDATE xxl_job_registry SET update_time = ?", s.date(time.Now().Add(-time.Hour)))
	s.exec("UPDATE xxl_job_group SET address_type = 1")
	s.callUntil(Start, "--admin-stopped") // with no group that registers, it drops none
	s.exec("UPDATE xxl_job_group SET address_type = 0")
	if s.leaves(s.call(Start, nil)); !s.enabled("shop.settle") {
		t.Error("an admin that has left a dead executor for an hour has stopped")
	}
}

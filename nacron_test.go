package nacron_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestNewRefuses(t *testing.T) {
	s := newSite(t, "")
	for want, cfg := range map[string]nacron.Config{
		"Config.App is required":          {Env: "test", DB: s.db},
		"Config.Port needs Config.Secret": {App: "shop", Env: "test", DB: s.db, Nacos: s.nacos.Client(t), Port: 8080},
		"Config.Env":                      {App: "shop", DB: s.db},
		"Config.DB is required":           {App: "shop", Env: "test"},
		"Config.Nacos or Config.TaskFile": {App: "shop", Env: "test", DB: s.db},
		`name "my shop" must be`:          {App: "my shop", Env: "test", DB: s.db, Nacos: s.nacos.Client(t)},
	} {
		if _, err := nacron.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestOneKeyIsOneRunWhicheverReplicaIsAsked(t *testing.T) {
	s := newSite(t, "{taskId: refund, params: {from: list}}")
	a, onA := s.replica(nacron.Config{})
	b, onB := s.replica(nacron.Config{})
	instant := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	var calls sync.WaitGroup
	batchIDs := make([]string, 8)
	for i := range batchIDs {
		calls.Go(func() {
			var err error
			request := nacron.Request{TaskID: "refund", Key: "订单 7", Params: map[string]string{"from": "<call>"}, TriggerTime: instant}
			if batchIDs[i], err = []*nacron.Scheduler{a, b}[i%2].Trigger(t.Context(), request); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	other, err := a.Trigger(t.Context(), nacron.Request{TaskID: "refund"})
	if err != nil {
		t.Fatal(err)
	}
	testproc.Eventually(t, "nothing is pending", func() bool {
		var pending int64
		return s.db.Table("nacron_pending").Count(&pending).Error == nil && pending == 0
	})

	ran := map[string]nacron.Run{}
	if n := len(onA) + len(onB); n != 2 {
		t.Fatalf("%d runs were started, want 2", n)
	}
	for _, runs := range []<-chan nacron.Run{onA, onB} {
		for len(runs) > 0 {
			run := <-runs
			ran[run.BatchID] = run
		}
	}
	for _, batchID := range batchIDs {
		if run := ran[batchID]; string(run.Params) != `{"from":"<call>"}` || !run.TriggerTime.Equal(instant) {
			t.Errorf("%s ran with %s at %s", batchID, run.Params, run.TriggerTime)
		}
	}
	if params := ran[other].Params; string(params) != `{"from":"list"}` {
		t.Errorf("a request with no params ran with %s", params)
	}
	if _, err := a.Trigger(t.Context(), nacron.Request{TaskID: "refunds"}); !errors.Is(err, nacron.ErrUnknownTask) {
		t.Errorf("%v is not ErrUnknownTask", err)
	}
}

func TestTagsPickTheReplica(t *testing.T) {
	s := newSite(t, "{taskId: tick, every: 1s, tags: {zone: east}}")
	west, inWest := s.replica(nacron.Config{Tags: map[string]string{"zone": "west"}})
	waits := func() bool {
		status, err := west.Task(t.Context(), "tick")
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(status.Waiting, `"zone":"east"`)
	}
	testproc.Eventually(t, "the task waits for its tags", waits)

	_, inEast := s.replica(nacron.Config{Tags: map[string]string{"zone": "east"}})
	testproc.Receive(t, "a run", inEast)
	testproc.Eventually(t, "the task waits no more", func() bool { return !waits() })
	if testproc.Receive(t, "a run", inEast); len(inWest) > 0 {
		t.Errorf("%s ran in the west", (<-inWest).BatchID)
	}
}

func TestOnlyWithASecretAreOtherServicesSentTo(t *testing.T) {
	s := newSite(t, "{taskId: own, every: 1s}, {taskId: theirs, every: 1s, executorService: billing}")
	signatures := make(chan string, 1000)
	billing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signatures <- r.Header.Get(protocol.SignatureHeader)
		fmt.Fprint(w, `{"status": "success"}`)
	}))
	t.Cleanup(billing.Close)
	addr := netip.MustParseAddrPort(billing.Listener.Addr().String())
	if _, err := s.nacos.Client(t).Register(t.Context(), "billing", nacos.Instance{IP: addr.Addr().String(), Port: int(addr.Port())}); err != nil {
		t.Fatal(err)
	}

	alone, runs := s.replica(nacron.Config{})
	testproc.Receive(t, "a run", runs)
	if testproc.Receive(t, "a run", runs); len(signatures) > 0 {
		t.Error("a replica with no secret called another service")
	}
	if _, err := alone.Trigger(t.Context(), nacron.Request{TaskID: "theirs"}); err == nil || !strings.Contains(err.Error(), `"billing"`) {
		t.Errorf("asking it for another service's task gave %v", err)
	}
	s.replica(nacron.Config{Secret: "secret"})
	if testproc.Receive(t, "a request", signatures) == "" {
		t.Error("the request is unsigned")
	}
}

func TestAStepThatCannotReadAnotherServiceWaitsAndSaysWhatToChange(t *testing.T) {
	s := newSite(t, "{taskId: own, every: 1s}, {taskId: theirs, every: 1s, executorService: billing}, {taskId: step, after: [theirs], when: done}")
	billing, err := nacron.New(nacron.Config{App: "billing", Env: "test", DB: s.db, Nacos: s.nacos.Client(t), Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	billing.HandleWithoutTx("work", func(context.Context, nacron.Run) error { return nil })
	t.Cleanup(runInBackground(billing))
	for secret, want := range map[string]string{"": "give both services the same secret", "secret": "give it Secret and Port"} {
		shop, runs := s.replica(nacron.Config{Secret: secret})
		testproc.Eventually(t, "the step says: "+want, func() bool {
			status, _ := shop.Task(t.Context(), "step")
			return strings.Contains(status.Waiting, want)
		})
		if run := testproc.Receive(t, "a run", runs); run.TaskID != "own" {
			t.Errorf("%s has run", run.BatchID)
		}
	}
}

func TestShutdownLeavesNacosAndThenDrains(t *testing.T) {
	s := newSite(t, "{taskId: close, every: 1s, timeoutMs: 0}")
	scheduler, started, release := s.scheduler(nacron.Config{}), make(chan bool, 10), make(chan struct{})
	scheduler.HandleWithoutTx("work", func(ctx context.Context, _ nacron.Run) error {
		started <- true
		<-release
		return ctx.Err()
	})
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- scheduler.Run(ctx) }()
	testproc.Receive(t, "a run", started)
	s.awaitReplicas(1)

	stop()
	if s.awaitReplicas(0); len(done) > 0 {
		t.Error("Run has returned with a handler under way")
	}
	close(release)
	var outcomes []string
	err := errors.Join(testproc.Receive(t, "the end of Run", done), s.db.Raw("SELECT outcome FROM nacron_batch").Scan(&outcomes).Error)
	if err != nil || fmt.Sprint(outcomes) != "[succeeded]" {
		t.Errorf("the outcomes are %v, and the error %v", outcomes, err)
	}
}

func TestRunEndsWithTheErrorOfAHalf(t *testing.T) {
	s := newSite(t, "")
	client := s.nacos.Client(t)
	scheduler, done := s.scheduler(nacron.Config{Nacos: client}), make(chan error, 1)
	go func() { done <- scheduler.Run(t.Context()) }()
	s.awaitReplicas(1)
	_ = client.Close()
	if err := testproc.Receive(t, "the end of Run", done); err == nil || !strings.Contains(err.Error(), "client is closed") {
		t.Errorf("Run returned %v", err)
	}
	if err := scheduler.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("the second Run returned %v", err)
	}
}

// An interruption would have the ledger skip what the task has missed as rescheduled.
func TestTaskThatMovesToAnotherListKeepsItsScheduleInTheLedger(t *testing.T) {
	const entry = "{taskId: tick, every: 1s, executorService: shop, executorMethod: work}"
	s := newSite(t, entry)
	scheduler, runs := s.replica(nacron.Config{DataIDs: []string{"team.yaml"}})
	type row struct{ Source, Periods string }
	read := func() (r row) {
		if err := s.db.Raw("SELECT source, periods FROM nacron_task WHERE task_id = 'tick'").Scan(&r).Error; err != nil {
			t.Fatal(err)
		}
		return r
	}
	testproc.Receive(t, "a run", runs)
	before, client := read(), s.nacos.Client(t)

	err := client.Publish(t.Context(), "", "team.yaml", []byte("tasks: ["+entry+"]"))
	testproc.Eventually(t, "it is a duplicate", func() bool { return scheduler.Status().Faults == 2 })
	if err := errors.Join(err, client.Publish(t.Context(), "", "schedule-tasks-test.yaml", []byte("tasks: []"))); err != nil {
		t.Fatal(err)
	}
	testproc.Eventually(t, "the ledger has its new list", func() bool { return read().Source != before.Source })
	if after := read(); after.Periods != before.Periods {
		t.Errorf("its schedule was %s, and is now %s", before.Periods, after.Periods)
	}
}

func TestDisabledTaskRunsOnRequest(t *testing.T) {
	scheduler, runs := newSite(t, "{taskId: tick, every: 1s, enabled: false}").replica(nacron.Config{})
	batchID, err := scheduler.Trigger(t.Context(), nacron.Request{TaskID: "tick"})
	if err != nil {
		t.Fatal(err)
	}
	if run := testproc.Receive(t, "a run", runs); run.BatchID != batchID {
		t.Errorf("%s ran, want %s", run.BatchID, batchID)
	}
}

func TestATimerFiresByTheListsEntry(t *testing.T) {
	s := newSite(t, "{taskId: close, groupSize: 2}")
	scheduler, calls := s.scheduler(nacron.Config{}), make(chan int, 4)
	scheduler.HandleMany("work", func(_ context.Context, runs []nacron.Run, _ *gorm.DB) error { calls <- len(runs); return nil })
	err := s.db.Transaction(func(tx *gorm.DB) (err error) {
		for _, key := range []string{"a", "b", "c", "paid"} {
			err = errors.Join(err, scheduler.Schedule(tx, nacron.Timer{Task: "close", Key: key}))
		}
		if found, failed := scheduler.Unschedule(tx, "close", "paid"); !found {
			t.Errorf("the timer was not found: %v", failed)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runInBackground(scheduler))
	if first, second := testproc.Receive(t, "a call", calls), testproc.Receive(t, "another", calls); first+second != 3 || first*second != 2 {
		t.Errorf("got groups of %d and %d", first, second)
	}
}

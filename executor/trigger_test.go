package executor_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestALongAttemptIsAnsweredRunning(t *testing.T) {
	const hold = 100 * time.Millisecond
	d, g := onSQLite(t), newGate(t)
	s := d.start(t)
	s.SetHold(hold)
	run := s.handle(g.payAndWait)
	wantHeld := func(run protocol.Trigger) {
		t.Helper()
		began := time.Now()
		wantEqual(t, "the answer to a held request", s.send(t, run), protocol.Answer{Status: protocol.StatusRunning})
		if held := time.Since(began); held < hold {
			t.Errorf("the request was held for only %s", held)
		}
	}
	wantHeld(run)
	g.awaitArrival(t)
	if answer := s.send(t, run); summary(answer) != "running" || answer.RetryAfterMs == 0 {
		t.Errorf("a second request got %+v, want running and when to ask again", answer)
	}
	run.Wait = true
	wantHeld(run)

	g.open()
	wantEqual(t, "outcome", s.follow(t, run).Outcome, protocol.Succeeded)
	d.wantPayments(t, run, "paid")
	d.wantAttempts(t, run, "")
}

func TestADroppedConnectionCancelsNothing(t *testing.T) {
	d, g := onSQLite(t), newGate(t)
	s := d.start(t)
	served := make(chan struct{})
	front := &service{url: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(served)
		s.ServeHTTP(w, r)
	}))}
	ctx, hangUp := context.WithCancel(t.Context())
	run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		hangUp()
		return g.payAndWait(ctx, run, tx)
	})
	if _, err := http.DefaultClient.Do(front.request(protocol.TriggerPath, run).WithContext(ctx)); !errors.Is(err, context.Canceled) {
		t.Fatalf("the request ended with %v", err)
	}
	testproc.Receive(t, "the server to see the connection drop", served)
	g.open()
	wantEqual(t, "outcome", s.follow(t, run).Outcome, protocol.Succeeded)
	d.wantAttempts(t, run, "")
}

func TestAnAnswerOutlivesTheHostsTimeouts(t *testing.T) {
	s := onSQLite(t).start(t)
	const limit = 250 * time.Millisecond
	server := httptest.NewUnstartedServer(s)
	server.Config.WriteTimeout = limit
	server.Start()
	defer server.Close()
	s.url = server.URL
	run := s.handle(func(context.Context, executor.Run, *gorm.DB) error { time.Sleep(2 * limit); return nil })
	wantAnswer(t, s.send(t, run), "success succeeded")
}

func TestNothingStartsBeforeItsInstant(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s := d.start(t)
		far := runOf("far", "pay", time.Now().Add(time.Hour).UnixMilli())
		answer := s.send(t, far)
		wantAnswer(t, answer, "busy early")
		if wait := time.Duration(answer.RetryAfterMs) * time.Millisecond; wait < 50*time.Minute || wait > 70*time.Minute {
			t.Errorf("told to wait %s, want about an hour", wait)
		}
		d.wantAttempts(t, far)

		near := runOf("near", "pay", time.Now().UnixMilli()+200)
		wantAnswer(t, s.send(t, near), "success succeeded")
		wantEqual(t, "attempts that began early", d.column(t, "SELECT batch_id FROM nacron_attempt WHERE started_at < trigger_time"), nil)
	})
}

func TestBeforeRunNothingStarts(t *testing.T) {
	s, run := onSQLite(t).prepare(t), newRun("pay")
	answer := s.sendAsync(t, run)
	wantEqual(t, "ready", s.info(t).Ready, false)
	wantAnswer(t, answer(), "busy starting")
	s.run(t)
	wantAnswer(t, s.send(t, run), "success succeeded")
	wantText(t, s.Run(t.Context()), "twice")
}

func TestARunUnderWayElsewhere(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		a, b, g := d.start(t), d.start(t), newGate(t)
		run := a.handleWithoutTx(g.wait)
		b.HandleWithoutTx(run.ExecutorMethod, g.wait)
		first := a.sendAsync(t, run)
		g.awaitArrival(t)

		queued, skipped := runOf(run.TaskID, "pay", run.TriggerTime+1), runOf(run.TaskID, "pay", run.TriggerTime+2)
		skipped.Overlap = task.OverlapSkip
		wantAnswer(t, b.send(t, run), "running")
		wantAnswer(t, b.send(t, queued), "busy queued")
		wantAnswer(t, b.send(t, skipped), "skipped skipped overlap")
		state := answerTo[wire.SyncAnswer](t, b.request(wire.SyncPath,
			wire.Sync{Tasks: []wire.TaskSync{{TaskID: run.TaskID, Runs: []int64{run.TriggerTime}}}}))
		if runs := state.Tasks[0].Runs; len(runs) != 1 || !runs[0].Shards[0].Running {
			t.Errorf("the ledger shows %+v, want the run to be running", runs)
		}

		g.open()
		wantAnswer(t, first(), "success succeeded")
		wantAnswer(t, b.send(t, queued), "success succeeded")
		wantAnswer(t, a.send(t, skipped), "skipped skipped overlap")
	})
}

// fill starts n runs that stand at the gate, all of one task unless taskID is empty.
func (s *service) fill(t *testing.T, g *gate, n int, method, taskID string) (answers []func() protocol.Answer) {
	t.Helper()
	for i := range n {
		run := newRun(method)
		if taskID != "" {
			run = runOf(taskID, method, run.TriggerTime-int64(i)*60_000)
			run.Overlap = task.OverlapAllow
		}
		answers = append(answers, s.sendAsync(t, run))
		g.awaitArrival(t)
	}
	return answers
}

func TestTheCapOnHandlers(t *testing.T) {
	d, g := onSQLite(t), newGate(t)
	s := d.start(t, func(c *executor.Config) { c.MaxConcurrent = 4 })
	s.HandleWithoutTx("wait", g.wait)
	answers := s.fill(t, g, 2, "wait", "greedy")
	third := runOf("greedy", "pay", time.Now().Add(-time.Hour).UnixMilli())
	third.Overlap = task.OverlapAllow
	wantAnswer(t, s.send(t, third), "busy full")

	answers = append(answers, s.fill(t, g, 1, "wait", "")...) // the last slot is kept for short tasks
	fourth := newRun("pay")
	wantAnswer(t, s.send(t, fourth), "busy full")
	d.wantAttempts(t, fourth)

	g.open()
	for _, answer := range answers {
		wantAnswer(t, answer(), "success succeeded")
	}
	wantAnswer(t, s.send(t, third), "success succeeded")
	wantAnswer(t, s.send(t, fourth), "success succeeded")
}

package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func localOnly(c *executor.Config) { c.LocalOnly, c.Service, c.Secret = true, "orders", "" }

func wantUnsupported(t *testing.T, r *http.Request, why string) {
	t.Helper()
	status, body := do(r)
	wantEqual(t, "status", status, http.StatusUnprocessableEntity)
	wantText(t, string(body), `"unsupported"`, why)
}

func TestALocalCallTakesThePathOfTheRoutes(t *testing.T) {
	d := onSQLite(t)
	tags := map[string]string{"zone": "a"}
	s := d.start(t, localOnly, func(c *executor.Config) { c.Tags = tags })
	l, run := wire.OpenLocal(s.Local()), newRun("pay")
	wantEqual(t, "identity", []any{l.Env, l.Service, l.Tags}, []any{"prod", "orders", tags})
	wantEqual(t, "info", must(l.Info(t.Context())), wire.Info{Protocol: wire.Version, Env: "prod", Ready: true, Handlers: []string{"pay"}, Tags: tags, Timers: true, Workflows: true})
	wantUnsupported(t, s.request(protocol.TriggerPath, run), "its own process")
	wantUnsupported(t, signed(secret, http.MethodGet, s.url+wire.InfoPath, nil), "its own process")

	wantAnswer(t, must(l.Trigger(t.Context(), run)), "success succeeded")
	wantAnswer(t, must(l.Trigger(t.Context(), run)), "duplicated succeeded")
	d.wantPayments(t, run, "paid")
	wantText(t, d.column(t, "SELECT instance FROM nacron_attempt"), fmt.Sprint("/", os.Getpid()))
	read := wire.Sync{Tasks: []wire.TaskSync{{TaskID: run.TaskID, Runs: []int64{run.TriggerTime}}}}
	wantEqual(t, "outcome", must(l.Sync(t.Context(), read)).Tasks[0].Runs[0].Outcome, protocol.Succeeded)

	code := func(_ any, err error) protocol.Code {
		refusal, _ := errors.AsType[*protocol.Refusal](err)
		return refusal.Code
	}
	elsewhere, badShard := newRun("pay"), newRun("pay")
	elsewhere.Env, badShard.ShardIndex = "staging", 3
	wantEqual(t, "refusals", []protocol.Code{
		code(l.Trigger(t.Context(), elsewhere)), code(l.Trigger(t.Context(), badShard)), code(l.Trigger(t.Context(), newRun("refund"))),
		code(l.Sync(t.Context(), wire.Sync{Env: "staging"})), code(l.Sync(t.Context(), wire.Sync{Tasks: []wire.TaskSync{{}}})),
	}, []protocol.Code{"wrong_env", "malformed", "unknown_handler", "wrong_env", "malformed"})
}

func TestAnExecutorWithNoDatabaseRefusesAllButBroadcasts(t *testing.T) {
	t.Parallel()
	log := &testproc.Log{}
	exec := must(executor.New(executor.Config{Env: "prod", Secret: secret, BroadcastOnly: true, Logger: slog.New(slog.NewTextHandler(log, nil))}))
	exec.Handle("pay", func(context.Context, executor.Run, *gorm.DB) error { return nil })
	exec.HandleWithoutTx("warm", func(context.Context, executor.Run) error { return nil })
	s := &service{Executor: exec, url: serve(t, exec)}
	s.run(t)
	wantUnsupported(t, s.request(protocol.TriggerPath, newRun("warm")), "mode: broadcast")
	wantUnsupported(t, s.request(wire.SyncPath, json.RawMessage("{}")), "no ledger")
	wantUnsupported(t, s.request(wire.CancelPath, wire.Cancel{BatchID: "a@1"}), "no ledger")
	run := runOf("a", "pay", time.Now().UnixMilli())
	run.Broadcast = true
	wantUnsupported(t, s.request(protocol.TriggerPath, run), "takes a transaction")
	wantText(t, log, "level=ERROR", "executorMethod=pay")
	run.ExecutorMethod = "warm"
	wantAnswer(t, s.send(t, run), "running")
}

func TestKindsOfExecutorDoNotMix(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]executor.Config{
		"sets Ledger or BroadcastOnly": {Secret: secret},
		"serves no HTTP":               {BroadcastOnly: true, LocalOnly: true, Service: "orders", AllowUnsigned: true},
		"Config.Service is required":   {BroadcastOnly: true, LocalOnly: true},
	} {
		cfg.Env = "prod"
		_, err := executor.New(cfg)
		wantText(t, err, want)
	}
}

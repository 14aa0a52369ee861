package executor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func init() { gin.SetMode(gin.TestMode) }

func wantRefusal(t *testing.T, r *http.Request, wantStatus int, wantCode protocol.Code, text ...string) {
	t.Helper()
	status, body := do(r)
	var refusal protocol.Refusal
	if json.Unmarshal(body, &refusal) != nil || status != wantStatus || refusal.Code != wantCode || refusal.Message == "" {
		t.Errorf("got %d %.300s, want %d with the code %s", status, body, wantStatus, wantCode)
	}
	wantText(t, refusal.Message, text...)
	if bytes.Contains(body, []byte(secret)) {
		t.Errorf("the secret is in %s", body)
	}
}

func TestSignatures(t *testing.T) {
	d := onSQLite(t)
	s := d.start(t, func(c *executor.Config) { c.OtherSecrets = []string{"the-old-one"} })
	run := newRun("pay")
	url, body := s.url+protocol.TriggerPath, must(json.Marshal(run))
	withHeader := func(value string) *http.Request {
		r := signed(secret, http.MethodPost, url, body)
		r.Header.Set(protocol.SignatureHeader, value)
		return r
	}
	for _, path := range []string{protocol.TriggerPath, wire.SyncPath, wire.CancelPath} {
		wantRefusal(t, must(http.NewRequest(http.MethodPost, s.url+path, bytes.NewReader(body))), 401, protocol.CodeUnsigned)
	}
	wantRefusal(t, must(http.NewRequest(http.MethodGet, s.url+wire.InfoPath, nil)), 401, protocol.CodeUnsigned)
	for name, header := range map[string]string{
		"not a signature": "Bearer " + secret,
		"another secret":  protocol.Sign("guess", time.Now(), http.MethodPost, protocol.TriggerPath, body),
		"an empty secret": protocol.Sign("", time.Now(), http.MethodPost, protocol.TriggerPath, body),
		"another route":   protocol.Sign(secret, time.Now(), http.MethodPost, wire.CancelPath, body),
		"another body":    protocol.Sign(secret, time.Now(), http.MethodPost, protocol.TriggerPath, []byte("{}")),
		"old":             protocol.Sign(secret, time.Now().Add(-6*time.Minute), http.MethodPost, protocol.TriggerPath, body),
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, withHeader(header), 401, protocol.CodeBadSignature) })
	}
	d.wantAttempts(t, run)

	wantAnswer(t, answerTo[protocol.Answer](t, signed("the-old-one", http.MethodPost, url+"?trace=1", body)), "success succeeded")
	wantAnswer(t, s.send(t, run), "duplicated succeeded")
	s.stop()
	if s.log.Holds(secret) || s.log.Holds("the-old-one") {
		t.Errorf("a secret is in the log:\n%s", s.log)
	}

	open := d.start(t, func(c *executor.Config) { c.Secret, c.AllowUnsigned = "", true })
	unsigned := must(http.NewRequest(http.MethodPost, open.url+protocol.TriggerPath, bytes.NewReader(body)))
	wantAnswer(t, answerTo[protocol.Answer](t, unsigned), "duplicated succeeded")
}

func TestRefusals(t *testing.T) {
	d := onSQLite(t)
	s := d.start(t)
	raw := func(path, body string) *http.Request {
		return signed(secret, http.MethodPost, s.url+path, []byte(body))
	}
	changed := func(change func(*protocol.Trigger)) *http.Request {
		run := newRun("pay")
		change(&run)
		return s.request(protocol.TriggerPath, run)
	}
	lastMonth := runOf("old", "pay", time.Now().AddDate(0, -1, 0).UnixMilli())

	for _, path := range []string{protocol.TriggerPath, wire.SyncPath, wire.CancelPath} {
		wantRefusal(t, raw(path, "{"), 400, protocol.CodeMalformed)
		wantRefusal(t, raw(path, strings.Repeat(" ", protocol.MaxRequestBytes+1)), 413, protocol.CodeTooLarge)
		elsewhere := newRun("pay")
		elsewhere.Env = "staging"
		wantRefusal(t, s.request(path, elsewhere), 409, protocol.CodeWrongEnv, `"prod"`, `"staging"`)
	}
	wantRefusal(t, raw(protocol.TriggerPath, "{}"), 400, protocol.CodeMalformed, "required")
	wantRefusal(t, changed(func(r *protocol.Trigger) { r.TriggerTime++ }), 400, protocol.CodeMalformed, "batchId")
	wantRefusal(t, changed(func(r *protocol.Trigger) { r.ExecutorMethod = "Pay" }), 404, protocol.CodeUnknownHandler, `"Pay"`, `"pay"`)
	wantRefusal(t, changed(func(r *protocol.Trigger) { r.Position = &protocol.Position{Revision: 1} }), 409, protocol.CodeStaleList)
	wantRefusal(t, s.request(protocol.TriggerPath, lastMonth), 410, protocol.CodeTooOld)
	wantRefusal(t, s.request(wire.CancelPath, lastMonth), 410, protocol.CodeTooOld)
	wantRefusal(t, s.request(wire.CancelPath, newRun("pay")), 404, protocol.CodeUnknownRun)
	wantRefusal(t, raw("/internal/task/fire", "{}"), 404, protocol.CodeUnknownRoute)
	wantRefusal(t, signed(secret, http.MethodGet, s.url+protocol.TriggerPath, nil), 404, protocol.CodeUnknownRoute)
	wantEqual(t, "attempts", d.column(t, "SELECT batch_id FROM nacron_attempt"), nil)

	first := newRun("pay")
	second := first
	first.BatchID, first.ShardTotal = first.BatchID+"#shard-0", 2
	second.BatchID, second.ShardIndex, second.ShardTotal = second.BatchID+"#shard-1", 1, 3
	wantAnswer(t, s.send(t, first), "success succeeded")
	wantRefusal(t, s.request(protocol.TriggerPath, second), 409, protocol.CodeShardTotal, "2 shards")
}

func TestWhatAHandlerIsTold(t *testing.T) {
	s := onSQLite(t).start(t)
	type told struct {
		BatchID, TaskID, Params         string
		Instant                         int64
		Attempt, ShardIndex, ShardTotal int
		HasDeadline                     bool
	}
	calls := make(chan told, 1)
	s.Handle("tell", func(ctx context.Context, run executor.Run, _ *gorm.DB) error {
		_, hasDeadline := ctx.Deadline()
		calls <- told{run.BatchID, run.TaskID, string(run.Params), run.TriggerTime.UnixMilli(),
			run.Attempt, run.ShardIndex, run.ShardTotal, hasDeadline}
		return errDeclined
	})
	now := time.Now().UnixMilli()
	for _, c := range []struct {
		fields string
		want   told
	}{
		{``, told{"a@", "a", "{}", now, 1, 0, 1, true}},
		{`,"params":null,"env":null,"addedLater":[1]`, told{"b@", "b", "{}", now, 1, 0, 1, true}},
		{`,"params":{"id":9007199254740993},"timeoutMs":0,"shardIndex":2,"shardTotal":3`,
			told{"c@#shard-2", "c", `{"id":9007199254740993}`, now, 1, 2, 3, false}},
	} {
		c.want.BatchID = strings.Replace(c.want.BatchID, "@", fmt.Sprint("@", now), 1)
		body := fmt.Sprintf(`{"batchId":%q,"taskId":%q,"executorMethod":"tell","triggerTime":%d%s}`, c.want.BatchID, c.want.TaskID, now, c.fields)
		wantAnswer(t, answerTo[protocol.Answer](t, signed(secret, http.MethodPost, s.url+protocol.TriggerPath, []byte(body))), "failure failed error")
		wantEqual(t, "the run", <-calls, c.want)
	}
}

func TestPrefixes(t *testing.T) {
	d := onSQLite(t)
	for name, c := range map[string]struct {
		configured, want string
		mount            func(*executor.Executor) http.Handler
	}{
		"gin engine": {"", "", func(e *executor.Executor) http.Handler {
			router := gin.New()
			e.Mount(router)
			return router
		}},
		"gin group": {"", "/orders/v1", func(e *executor.Executor) http.Handler {
			router := gin.New()
			e.Mount(router.Group("/orders").Group("/v1/"))
			return router
		}},
		"StripPrefix": {"/orders/", "/orders", func(e *executor.Executor) http.Handler { return http.StripPrefix("/orders", e) }},
		"ServeMux": {"/orders", "/orders", func(e *executor.Executor) http.Handler {
			mux := http.NewServeMux()
			mux.Handle("/orders/internal/task/", e)
			return mux
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := d.prepare(t, func(cfg *executor.Config) { cfg.Prefix = c.configured })
			s.url = serve(t, c.mount(s.Executor)) + c.want
			s.run(t)
			wantEqual(t, "the advertised prefix", s.Metadata()[wire.MetadataPrefix], c.want)
			wantAnswer(t, s.send(t, newRun("pay")), "success succeeded")
			wantEqual(t, "info", s.info(t), wire.Info{Protocol: 1, Env: "prod", Ready: true, Handlers: []string{"pay"}, Timers: true, Workflows: true})
		})
	}
}

func (s *service) info(t *testing.T) wire.Info {
	t.Helper()
	return answerTo[wire.Info](t, signed(secret, http.MethodGet, s.url+wire.InfoPath, nil))
}

package executor

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

const maxLogBytes = 32 << 10

// attempt runs the handler of a claim that was won.
func (e *Executor) attempt(a ledger.Claimed, t protocol.Trigger, h handler) protocol.Answer {
	began := time.Now()
	log := e.log.With("taskId", t.TaskID, "batchId", t.BatchID, "attempt", a.Number())
	var kept keptLog
	run := runFor(t, a.Number(), slog.New(slog.NewMultiHandler(log.Handler(), slog.NewTextHandler(&kept, nil))))
	run.keepResult = a.SetResult
	inSQL, _ := a.(*ledger.Attempt)
	if inSQL == nil {
		run.noSteps = "this executor's ledger is not in a SQL database"
	}

	var answer protocol.Answer
	if h.withTx != nil { // handlerFor has seen to it that there is a database
		answer = inSQL.Transact(func(ctx context.Context, tx *gorm.DB) error { return h.withTx(ctx, run, tx) })
	} else {
		run.steps = inSQL
		answer = a.Perform(func(ctx context.Context) error { return h.withoutTx(ctx, run) })
	}
	answer.DurationMs = time.Since(began).Milliseconds()

	if answer.Status == protocol.StatusSuccess {
		log.Debug("the run succeeded", "durationMs", answer.DurationMs)
	} else {
		log.Warn("the attempt did not succeed", "reason", answer.Reason, "outcome", answer.Outcome, "error", answer.Error)
	}
	if text := kept.String(); text != "" {
		ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
		defer cancel()
		if err := a.SaveLog(ctx, text); err != nil {
			log.Warn("could not keep the handler's log in the ledger", "error", err)
		}
	}
	return answer
}

// keptLog holds the start of a handler's log. A handler that timed out may still be writing to it.
type keptLog struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (k *keptLog) Write(line []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	room := maxLogBytes - len(k.text)
	k.text = append(k.text, line[:min(len(line), room)]...)
	k.cut = k.cut || len(line) > room
	return len(line), nil
}

func (k *keptLog) String() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cut {
		return strings.ToValidUTF8(string(k.text), "") + "\n[the rest is only in the service's own log]\n"
	}
	return string(k.text)
}

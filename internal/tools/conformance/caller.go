package conformance

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// caller makes the requests of one trial.
type caller struct {
	*session
	ctx context.Context
	// lenient takes answers as a dispatcher takes those of a minimal executor.
	lenient bool
	// late says that a request was so slow that a sound executor might break the rule, as by dropping a sync's writes.
	late bool
}

// send repeats a request for as long as the executor says that it has no room for it, or no database.
func (c *caller) send(ctx context.Context, q request, sending func()) reply {
	for deadline := time.Now().Add(2 * patience); ; {
		sending()
		r := reply{request: q, sentAt: time.Now(), lenient: c.lenient}
		r.status, r.body, r.err = c.exchange(ctx, q)
		if r.value = decode(r.body); c.lenient && r.status >= 500 && !r.has(object{"status": oneOf("duplicated", "failure")}) {
			r.value = object{"status": "failure"}
		}
		away := r.status == http.StatusServiceUnavailable || r.has(object{"status": "busy", "reason": oneOf("starting", "full", "database")})
		if !away || time.Now().After(deadline) || !c.sleep(2*pollEvery) {
			return r
		}
	}
}

func (c *caller) do(q request) reply { return c.send(c.ctx, q, func() {}) }

func (c *caller) post(route string, body any) reply { return c.do(newRequest(route, body)) }

// until repeats a request until its answer is as wanted.
func (c *caller) until(ask func() reply, want object) reply {
	for deadline := time.Now().Add(patience); ; {
		r := ask()
		if r.err != nil || r.has(want) || time.Now().After(deadline) || !c.sleep(pollEvery) {
			return r.meaning(fmt.Sprintf("within %s", patience)).is(want)
		}
	}
}

// sleep reports false if the check has ended meanwhile, which the next request then tells of.
func (c *caller) sleep(d time.Duration) bool { return idle.For(c.ctx, d) }

func (c *caller) fire(t trigger) reply { return c.do(t.request()) }

func (c *caller) cancel(batchID string) reply {
	return c.post(wire.CancelPath, object{"batchId": batchID})
}

func (c *caller) info() reply { return c.do(request{route: wire.InfoPath}) }

func (c *caller) check() wire.CheckAnswer {
	return read[wire.CheckAnswer](c.post(wire.CheckPath, object{}).is(object{"receivedAt": present, "answeredAt": present}))
}

func (c *caller) malformed(route string, bodies ...any) {
	for _, body := range bodies {
		c.post(route, body).refused(protocol.CodeMalformed)
	}
}

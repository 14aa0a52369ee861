package dispatcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/testknob"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// dialTimeout is short because a host that is gone answers nothing, and another instance can take the run.
	dialTimeout       = 1500 * time.Millisecond
	maxAnswerBytes    = 1 << 20
	maxSyncAnswerSize = 32 << 20
)

// client makes the planner's requests.
type client struct {
	// When a kept connection closes, nobody can tell whether the request was read, and it is repeated on another. A
	// ledger makes that harmless. Without one it would be an attempt that nobody counts, so those triggers each get a
	// fresh connection.
	kept, fresh *http.Client
	secret      string
	takers      takers
}

func newClient(secret string) *client {
	return &client{secret: secret, kept: newHTTPClient(true), fresh: newHTTPClient(false)}
}

// newHTTPClient takes no proxy from the environment and follows no redirect: a signed request goes only where it was
// addressed.
func newHTTPClient(keepAlive bool) *http.Client {
	return &http.Client{
		Transport: &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: 5 * time.Second,
			DisableKeepAlives: !keepAlive, MaxIdleConnsPerHost: 128, IdleConnTimeout: 45 * time.Second, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (c *client) do(ctx context.Context, r *planner.Request) planner.Reply {
	var message any
	if r.Trigger != nil {
		message = r.Trigger
	} else if r.Sync != nil {
		message = r.Sync
	}
	status, body, failure := c.exchange(ctx, r, message)
	if failure != nil {
		return *failure
	}
	return understand(r, status, body)
}

// exchange sends a message as r would be sent, and returns what came back, or else the reply that says why nothing did.
func (c *client) exchange(ctx context.Context, r *planner.Request, message any) (status int, body []byte, failure *planner.Reply) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout, silence(r))
		defer cancel()
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := c.newRequest(ctx, r, message)
	if err != nil {
		return 0, nil, &planner.Reply{Err: err, Unsent: true}
	}
	via := c.kept
	if r.Trigger != nil && r.Trigger.Position == nil {
		via = c.fresh
	}
	response, err := via.Do(request)
	if err != nil {
		return 0, nil, &planner.Reply{Err: err, Unsent: !connected.Load()}
	}
	defer response.Body.Close()
	c.takers.hear(r.URL, response.Header)
	limit := int64(maxAnswerBytes)
	if r.Sync != nil {
		limit = maxSyncAnswerSize
	}
	body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return 0, nil, &planner.Reply{Status: response.StatusCode, Err: fmt.Errorf("HTTP %d with a body over the limit of %d bytes", response.StatusCode, limit)}
	}
	if err != nil {
		return 0, nil, &planner.Reply{Err: fmt.Errorf("could not read the answer: %w", err)}
	}
	if err := checkAnswer(r.Sync, body); err != nil {
		return 0, nil, &planner.Reply{Status: response.StatusCode, Err: err}
	}
	return response.StatusCode, body, nil
}

// checkAnswer refuses a body that would take far more memory than its size. sync is nil for any other request.
func checkAnswer(sync *wire.Sync, body []byte) error {
	if sync != nil && len(limits.Outline[struct{ Tasks limits.Counted }](body).Tasks) > len(sync.Tasks) {
		return errors.New("the answer has more tasks than the request")
	}
	return limits.CheckAnswer(body)
}

// silence is the error for a request whose time has run out. A minimal executor is given the task's own timeout.
func silence(r *planner.Request) error {
	if t := r.Trigger; t != nil && t.Position == nil && t.TimeoutMs == r.Timeout.Milliseconds() {
		return fmt.Errorf("timeout: no answer within the task's timeoutMs of %d", t.TimeoutMs)
	}
	return fmt.Errorf("no answer within %s", r.Timeout)
}

func (c *client) newRequest(ctx context.Context, r *planner.Request, message any) (*http.Request, error) {
	method, path := http.MethodPost, protocol.TriggerPath
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // params must stay within the size that they were checked at
	if r.Sync != nil {
		path = wire.SyncPath
	}
	if message == nil {
		method, path = http.MethodGet, wire.InfoPath
	} else if err := encoder.Encode(message); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL+path, &body)
	if err != nil {
		return nil, err
	}
	if _, single := message.(*protocol.Trigger); single {
		tracing.Inject(ctx, request.Header)
	}
	c.seal(request, body.Bytes())
	return request, nil
}

// seal sets the headers that every request to an executor has.
func (c *client) seal(request *http.Request, body []byte) {
	request.Header.Set("Content-Type", "application/json")
	// Not sent, but it lets net/http repeat a request that met a connection which the executor had just closed.
	request.Header["Idempotency-Key"] = nil
	if c.secret != "" {
		request.Header.Set(protocol.SignatureHeader,
			protocol.Sign(c.secret, testknob.Wall(time.Now()), request.Method, request.URL.RequestURI(), body))
		intake.Preface(request, c.secret, testknob.Wall(time.Now()))
	}
}

// understand reads a body as the answer to r, or as a refusal. Anything else may come from a proxy, or from a
// service that is no executor.
func understand(r *planner.Request, status int, body []byte) planner.Reply {
	var reply planner.Reply
	switch {
	case r.Trigger != nil:
		// An executor written by hand may send "failure" with a 500, or "duplicated" with a 409.
		// A field of another type, such as "durationMs": 1.5, is passed over, or a success would be taken for a failure.
		reply.Answer = new(protocol.Answer)
		if _ = json.Unmarshal(body, reply.Answer); knownStatus(reply.Answer.Status) {
			return reply
		}
	case status != http.StatusOK:
	case r.Sync != nil:
		if reply.Sync = decode[wire.SyncAnswer](body); reply.Sync != nil && reply.Sync.Now > 0 {
			return reply
		}
	default:
		if reply.Info = decode[wire.Info](body); reply.Info != nil && reply.Info.Protocol > 0 {
			return reply
		}
	}
	return unanswered(r, status, body)
}

func unanswered(r *planner.Request, status int, body []byte) planner.Reply {
	if refusal := decode[protocol.Refusal](body); refusal != nil && status >= 400 && status < 500 && refuses(r, refusal.Code) {
		return planner.Reply{Refusal: refusal, Status: status}
	}
	return planner.Reply{Status: status, Err: fmt.Errorf("HTTP %d with the body %.200q", status, body)}
}

// refuses reports whether code is an executor's refusal of r. Many frameworks put a "code" in their 404, and a
// refused probe counts as the sign of a ledger, so there only the signature's codes will do.
func refuses(r *planner.Request, code protocol.Code) bool {
	if r.Trigger == nil && r.Sync == nil {
		return code == protocol.CodeUnsigned || code == protocol.CodeBadSignature
	}
	return code != ""
}

func decode[T any](body []byte) *T {
	value := new(T)
	if json.Unmarshal(body, value) != nil {
		return nil
	}
	return value
}

func knownStatus(s protocol.Status) bool {
	switch s {
	case protocol.StatusSuccess, protocol.StatusDuplicated, protocol.StatusFailure,
		protocol.StatusRunning, protocol.StatusBusy, protocol.StatusSkipped:
		return true
	}
	return false
}

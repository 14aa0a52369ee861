package bridge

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
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/wire"
)

const (
	tokenHeader = "XXL-JOB-ACCESS-TOKEN"

	codeSuccess = 200
	codeFailure = 500
	codeTimeout = 502

	maxReplyBytes = 4 << 20
	// maxMessageBytes leaves a message that has been cut too long to pass for a run's result.
	maxMessageBytes = limits.MaxResultBytes + utf8.UTFMax
)

var (
	errReplyTooLarge = fmt.Errorf("the reply is over the limit of %d bytes", maxReplyBytes)
	// errUnclearReply says nothing of what the executor has done.
	errUnclearReply = errors.New("the reply is not an XXL-JOB executor's")
)

// refusal is an executor's own no: it has understood the request, and done nothing.
type refusal string

func (r refusal) Error() string { return "the executor says: " + string(r) }

// unsent wraps the error of a request of which nothing left this process.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// client calls XXL-JOB executors. It uses no proxy and follows no redirect, since every request carries the token.
type client struct {
	token   string
	timeout time.Duration
	// fresh makes a connection for each request. On one that was kept, a request that the executor has had cannot be
	// told from one that came too late for it.
	pooled, fresh *http.Transport
}

func newClient(token string, timeout time.Duration) *client {
	dialer := &net.Dialer{Timeout: timeout, Control: func(_, address string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(address) // a name has been resolved by now
		if err != nil {
			return err
		}
		return checkIP(at.Addr())
	}}
	pooled := &http.Transport{DialContext: dialer.DialContext, TLSHandshakeTimeout: timeout, MaxResponseHeaderBytes: 64 << 10,
		MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second}
	fresh := pooled.Clone()
	fresh.DisableKeepAlives = true
	return &client{token: token, timeout: timeout, pooled: pooled, fresh: fresh}
}

// call returns the reply's payload. Nothing is sent once ctx's deadline has passed.
func (c *client) call(ctx context.Context, via *http.Transport, address, route string, message any) (json.RawMessage, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, unsent{err}
	}
	if err := inTime(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address+route, bytes.NewReader(body))
	if err != nil {
		return nil, unsent{err}
	}
	request.Header.Set("Content-Type", "application/json;charset=UTF-8")
	if c.token != "" {
		request.Header.Set(tokenHeader, c.token)
	}
	if via == c.pooled { // this lets the transport repeat it on a new connection; the header is not sent
		request.Header["Idempotency-Key"] = nil
	}
	response, err := via.RoundTrip(request)
	if err != nil && !connected.Load() {
		return nil, unsent{err}
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readReply(response)
}

// inTime goes by the clock, which shows a freeze before the context does.
func inTime(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return unsent{errors.New("the bridge was held up for too long")}
	}
	return nil
}

func readReply(response *http.Response) (json.RawMessage, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	var reply struct {
		Code codes `json:"code"`
		Msg  text  `json:"msg"`
		// XXL-JOB 3.3 has renamed the one to the other.
		Content json.RawMessage `json:"content"`
		Data    json.RawMessage `json:"data"`
	}
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxReplyBytes:
		return nil, errReplyTooLarge
	case response.StatusCode != http.StatusOK || json.Unmarshal(body, &reply) != nil:
		return nil, fmt.Errorf("%w: it has the HTTP status %d, and must be a JSON object with the status 200", errUnclearReply, response.StatusCode)
	}
	switch code, _ := reply.Code.agreed(); {
	case code == codeFailure:
		return nil, refusal(wire.Clip(string(reply.Msg), maxMessageBytes))
	case code != codeSuccess:
		return nil, fmt.Errorf("%w: its code is %.40s, and must be the number 200 or 500", errUnclearReply, reply.Code)
	case reply.Data != nil && string(reply.Data) != "null":
		return reply.Data, nil
	}
	return reply.Content, nil
}

func (c *client) beat(ctx context.Context, address string) error {
	_, err := c.call(ctx, c.pooled, address, "beat", struct{}{})
	return err
}

// job is what an executor is told of an attempt. Source code is no part of it, and comes only from [Bridge.sourceOf].
type job struct {
	JobID      int32  `json:"jobId"`
	Handler    string `json:"executorHandler"`
	Param      string `json:"executorParams"`
	LogID      int64  `json:"logId"`
	LogTime    int64  `json:"logDateTime"`
	ShardIndex int    `json:"broadcastIndex"`
	ShardTotal int    `json:"broadcastTotal"`
}

// run sends a job once. Unless the error is a [refusal] or [unsent], the executor may have taken it.
func (c *client) run(ctx context.Context, address string, j job, s source) error {
	_, err := c.call(ctx, c.fresh, address, "run", struct {
		job
		source
		// The ledger has kept runs apart already. This only waits for a thread that is just finishing its last one.
		Block string `json:"executorBlockStrategy"`
		// With a timeout of its own, an executor runs the handler on another thread, and never tells when that has ended.
		Timeout int `json:"executorTimeout"`
	}{j, s, "SERIAL_EXECUTION", 0})
	return err
}

func (c *client) kill(ctx context.Context, address string, jobID int32) error {
	_, err := c.call(ctx, c.pooled, address, "kill", map[string]int32{"jobId": jobID})
	return err
}

// jobState is what an executor shows of a job, in the words that end an error.
type jobState string

const (
	jobBusy   jobState = ""
	jobIdle   jobState = "is not running the job and has sent no result, as after a restart"
	jobGone   jobState = "refuses connections, and has sent no result"
	jobSilent jobState = "does not answer, and has sent no result"
)

func (c *client) state(ctx context.Context, address string, jobID int32) jobState {
	_, err := c.call(ctx, c.pooled, address, "idleBeat", map[string]int32{"jobId": jobID})
	switch {
	case err == nil:
		return jobIdle
	case errors.Is(err, syscall.ECONNREFUSED):
		return jobGone
	case (errors.As(err, new(refusal)) || errors.Is(err, errUnclearReply)) && c.beat(ctx, address) == nil:
		// A wrong token has the same code as a busy job. An executor that is alive, and has not said "idle", is waited for.
		return jobBusy
	}
	return jobSilent
}

// logPage is an attempt's log from some line on. Last is the number of its last line, or 0 if there is no log.
type logPage struct {
	Text string `json:"logContent"`
	Last int    `json:"toLineNum"`
}

func (c *client) log(ctx context.Context, address string, logID, logTime int64, from int) (page logPage, err error) {
	payload, err := c.call(ctx, c.pooled, address, "log", map[string]int64{"logId": logID, "logDateTim": logTime, "fromLineNum": int64(from)})
	if err != nil {
		return page, err
	}
	err = json.Unmarshal(payload, &page)
	return page, err
}

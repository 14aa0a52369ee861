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
	"time"

	"github.com/nacron/nacron/internal/planner"
	"github.com/nacron/nacron/internal/testknob"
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
	http   *http.Client
	secret string
}

func newClient(secret string) *client {
	return &client{secret: secret, http: &http.Client{
		// No proxy from the environment, and no redirect: a signed request goes only where it was addressed.
		Transport: &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: 5 * time.Second,
			MaxIdleConnsPerHost: 128, IdleConnTimeout: 45 * time.Second, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (c *client) do(ctx context.Context, r *planner.Request) planner.Reply {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("no answer within %s", r.Timeout))
		defer cancel()
	}
	request, err := c.newRequest(ctx, r)
	if err != nil {
		return planner.Reply{Err: err, Unsent: true}
	}
	response, err := c.http.Do(request)
	if err != nil {
		failed, ok := errors.AsType[*net.OpError](err)
		return planner.Reply{Err: err, Unsent: ok && failed.Op == "dial"}
	}
	defer response.Body.Close()
	limit := int64(maxAnswerBytes)
	if r.Sync != nil {
		limit = maxSyncAnswerSize
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, limit))
	if err != nil {
		return planner.Reply{Err: fmt.Errorf("could not read the answer (the limit is %d bytes): %w", limit, err)}
	}
	return understand(r, response.StatusCode, body)
}

func (c *client) newRequest(ctx context.Context, r *planner.Request) (*http.Request, error) {
	method, path := http.MethodPost, protocol.TriggerPath
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // params must stay within the size that they were checked at
	var err error
	switch {
	case r.Trigger != nil:
		err = encoder.Encode(r.Trigger)
	case r.Sync != nil:
		path, err = protocol.SyncPath, encoder.Encode(r.Sync)
	default:
		method, path = http.MethodGet, protocol.InfoPath
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL+path, &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// Not sent, but it lets net/http repeat a request that met a connection which the executor had just closed.
	request.Header["Idempotency-Key"] = nil
	if c.secret != "" {
		request.Header.Set(protocol.SignatureHeader,
			protocol.Sign(c.secret, testknob.Wall(time.Now()), method, request.URL.RequestURI(), body.Bytes()))
	}
	return request, nil
}

// understand reads a body as the answer to r, or as a refusal. Anything else may come from a proxy, or from a
// service that is no executor.
func understand(r *planner.Request, status int, body []byte) planner.Reply {
	var reply planner.Reply
	switch {
	case r.Trigger != nil:
		// An executor written by hand may send "failure" with a 500, or "duplicated" with a 409.
		if a := decode[protocol.Answer](body); a != nil && knownStatus(a.Status) {
			reply.Answer = a
			return reply
		}
	case status != http.StatusOK:
	case r.Sync != nil:
		if reply.Sync = decode[protocol.SyncAnswer](body); reply.Sync != nil && reply.Sync.Now > 0 {
			return reply
		}
	default:
		if reply.Info = decode[protocol.Info](body); reply.Info != nil && reply.Info.Protocol > 0 {
			return reply
		}
	}
	if refusal := decode[protocol.Refusal](body); refusal != nil && refusal.Code != "" && status >= 400 && status < 500 {
		return planner.Reply{Refusal: refusal, Status: status}
	}
	return planner.Reply{Status: status, Err: fmt.Errorf("HTTP %d with the body %.200q", status, body)}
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

package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/wire/tracing"
)

const (
	connectTimeout = 10 * time.Second
	// bodyPatience is how long an answer's body may take after its status.
	bodyPatience = 10 * time.Second
)

// transport uses no proxy, and by itself follows no redirect. It keeps no connection: on one that was kept and has broken,
// net/http sends a request that has an Idempotency-Key a second time.
var transport = &http.Transport{DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
	DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}

// call names the URL in no error or log, since its path or its query may hold a token.
func (a attempt) call(ctx context.Context) error {
	var connected atomic.Bool
	calling, hangUp := context.WithCancel(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	defer hangUp()
	request, err := a.request(calling)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	switch {
	case err != nil && connected.Load(): // hanging up does not stop the server's work
		return a.unseen(cmp.Or(context.Cause(ctx), fmt.Errorf("the call got no answer: %w", err)))
	case err != nil:
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the call was not sent: %w", err))
	}
	defer response.Body.Close()
	defer time.AfterFunc(bodyPatience, hangUp).Stop()
	body, cut := io.ReadAll(io.LimitReader(response.Body, maxReadBytes+1))
	status := strings.TrimSpace(strconv.Itoa(response.StatusCode) + " " + http.StatusText(response.StatusCode))
	a.output.note("the server answered " + status)
	if shown := a.mask.hide(string(body)); cut != nil || len(body) > maxReadBytes {
		a.output.line(shown[:max(0, len(shown)-a.mask.longest)]) // it may end in half a secret
		a.output.note("the rest of the answer was not read")
	} else {
		a.output.line(shown)
	}

	switch code := response.StatusCode; {
	case code/100 == 2:
		if cut == nil && strings.Contains(strings.ToLower(response.Header.Get("Content-Type")), "json") {
			if err := a.setResult(body); err != nil {
				a.output.note("the answer is not kept as the result: " + err.Error())
			}
		}
		return nil
	case code == http.StatusBadGateway || code == http.StatusGatewayTimeout: // the gateway has not seen the end either
		return a.unseen(fmt.Errorf("the server answered %s", status))
	case code/100 == 3:
		return fmt.Errorf("the server answered %s, and the agent follows no redirect", status)
	}
	return fmt.Errorf("the server answered %s", status)
}

func (a attempt) request(ctx context.Context) (*http.Request, error) {
	var body io.Reader
	// Many servers and gateways refuse a GET that has a body.
	if reads := a.HTTP.Method == http.MethodGet || a.HTTP.Method == http.MethodHead; !reads || string(a.run.Params) != "{}" {
		body = bytes.NewReader(a.run.Params)
	}
	r, err := http.NewRequestWithContext(ctx, a.HTTP.Method, a.HTTP.URL, body)
	if err != nil {
		return nil, err
	}
	if r.Header.Set("User-Agent", "nacron-agent"); body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	tracing.Inject(ctx, r.Header)
	for name, value := range a.values {
		r.Header.Set(name, value)
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	r.Header.Set("Idempotency-Key", asASCII(a.run.BatchID))
	r.Header.Set("Nacron-Task-Id", asASCII(a.run.TaskID))
	r.Header.Set("Nacron-Trigger-Time", strconv.FormatInt(a.run.TriggerTime.UnixMilli(), 10))
	r.Header.Set("Nacron-Attempt", strconv.Itoa(a.run.Attempt))
	r.Header.Set("Nacron-Shard-Index", strconv.Itoa(a.run.ShardIndex))
	r.Header.Set("Nacron-Shard-Total", strconv.Itoa(a.run.ShardTotal))
	return r, nil
}

// asASCII percent-encodes what servers would read in different ways, or refuse, in a header.
func asASCII(id string) string {
	var text strings.Builder
	for _, b := range []byte(id) {
		if b <= ' ' || b > '~' || b == '%' {
			fmt.Fprintf(&text, "%%%02X", b)
		} else {
			text.WriteByte(b)
		}
	}
	return text.String()
}

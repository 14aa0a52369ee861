package alert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/nacron/nacron/internal/base/dial"
	"github.com/nacron/nacron/internal/wire"
)

const (
	maxAnswerBytes = 64 << 10
	maxRetryAfter  = 10 * time.Minute
)

// transport is used without a client, which would follow redirects and put the URL in its errors. A dialer of one's own
// turns HTTP/2 off unless it is asked for.
var transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dial.Within(0), ForceAttemptHTTP2: true,
	DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswerBytes}

func overHTTP(send func(context.Context, endpoint, *message) error) func(endpoint) (sender, error) {
	return func(e endpoint) (sender, error) {
		if e.url.Scheme != "https" && e.url.Scheme != "http" {
			return nil, errors.New("the URL must start with https:// or http://")
		}
		return func(ctx context.Context, m *message) error { return send(ctx, e, m) }, nil
	}
}

// post returns the start of the answer's body, and an error unless its status is 2xx.
func post(ctx context.Context, to *url.URL, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL cannot be used")
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("User-Agent", "Nacron")
	if password, _ := to.User.Password(); to.User != nil {
		request.SetBasicAuth(to.User.Username(), password)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // A bot's is judged by whether it is JSON.

	status := response.StatusCode
	f := &failure{text: fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))}
	switch status / 100 {
	case 2:
		return answer, nil
	case 3:
		f.text, f.refused = f.text+"; redirects are not followed, so give the final URL", true
	case 4:
		f.refused = status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
		f.wait = min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	return answer, f
}

// encode is for values that always have a JSON form. It leaves "<" as it is, since limits count bytes.
func encode(v any) []byte {
	text, _ := wire.Encode(v)
	return append(text, '\n')
}

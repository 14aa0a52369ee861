package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// requestLimit leaves room for the 10 s that an executor may hold a request.
	requestLimit   = 20 * time.Second
	maxAnswerBytes = 4 << 20
)

// session is what the rules of one check share.
type session struct {
	// origin is the URL without its prefix.
	origin, prefix, secret string
	http                   *http.Client

	mu    sync.Mutex
	tasks []string
}

func newSession(cfg Config) (*session, error) {
	u, err := url.Parse(cfg.URL)
	switch {
	case err != nil || len(cfg.URL) > 2048 || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "":
		return nil, errors.New("the executor's URL is not like http://127.0.0.1:8080 or http://127.0.0.1:8080/prefix")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the executor's URL must have no login, query or fragment")
	case strings.Contains(u.Path+"/", "/internal/task/"):
		return nil, errors.New("the executor's URL must end before /internal/task")
	case cfg.Secret == "":
		return nil, errors.New("the secret is empty")
	case cfg.Level != Minimal && cfg.Level != Full:
		return nil, fmt.Errorf("the level is %.40q, and must be minimal or full", cfg.Level)
	}
	// As from a dispatcher, a signed request goes only where it was addressed: through no proxy, and after no redirect.
	// Each has its own connection, so that none is lost on one that the executor has just closed.
	return &session{origin: u.Scheme + "://" + u.Host, prefix: strings.TrimRight(u.EscapedPath(), "/"), secret: cfg.Secret,
		http: &http.Client{
			Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}}, nil
}

// request is sent with a correct signature, unless sign is set.
type request struct {
	// route may have a query.
	route string
	body  []byte
	// sign returns the header, or nothing to send none. oddity says what is special about the request.
	sign   func(signing) string
	oddity string
}

// signing is what a signature is made of.
type signing struct {
	secret         string
	at             time.Time
	method, target string
	body           []byte
}

func (s signing) header() string { return protocol.Sign(s.secret, s.at, s.method, s.target, s.body) }

func (r request) method() string {
	if r.route == wire.InfoPath {
		return http.MethodGet
	}
	return http.MethodPost
}

// raw is a body that is sent as it is.
type raw string

func newRequest(route string, body any) request {
	if text, ok := body.(raw); ok {
		return request{route: route, body: []byte(text)}
	}
	return request{route: route, body: encode(body)}
}

func encode(value any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // the rules' own values
	}
	return bytes.TrimSpace(b.Bytes())
}

func (s *session) exchange(ctx context.Context, r request) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestLimit, fmt.Errorf("waited %s", requestLimit))
	defer cancel()
	out, err := http.NewRequestWithContext(ctx, r.method(), s.origin+s.prefix+r.route, bytes.NewReader(r.body))
	if err != nil {
		return 0, nil, err
	}
	out.Header.Set("Content-Type", "application/json")
	if r.sign == nil {
		r.sign = signing.header
	}
	if header := r.sign(signing{s.secret, time.Now(), out.Method, out.URL.RequestURI(), r.body}); header != "" {
		out.Header.Set(protocol.SignatureHeader, header)
	}
	in, err := s.http.Do(out)
	if err != nil {
		return 0, nil, err
	}
	defer in.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(in.Body, maxAnswerBytes+1)); len(body) > maxAnswerBytes {
		return 0, nil, fmt.Errorf("the body is over the limit of %d bytes", maxAnswerBytes)
	}
	return in.StatusCode, body, err
}

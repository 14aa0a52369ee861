package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// requestLimit leaves room for the 10 s that an executor may hold a request.
	requestLimit   = 20 * time.Second
	maxAnswerBytes = 4 << 20
)

// session is what the rules of one check share.
type session struct {
	url, secret string
	// client has no secret: each request is signed as its rule wants.
	client *remote.Client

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
	return &session{url: u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"), secret: cfg.Secret, client: remote.New(remote.Config{})}, nil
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
	text, err := wire.Encode(value)
	if err != nil {
		panic(err) // the rules' own values
	}
	return text
}

func (s *session) exchange(ctx context.Context, r request) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestLimit, fmt.Errorf("waited %s", requestLimit))
	defer cancel()
	if r.sign == nil {
		r.sign = signing.header
	}
	in, err := s.client.Send(ctx, remote.Request{Method: r.method(), URL: s.url, Path: r.route, Body: r.body, Limit: maxAnswerBytes,
		Prepare: func(out *http.Request) {
			if header := r.sign(signing{s.secret, time.Now(), out.Method, out.URL.RequestURI(), r.body}); header != "" {
				out.Header.Set(protocol.SignatureHeader, header)
			}
		}})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = fmt.Errorf("the body is over the limit of %d bytes", maxAnswerBytes)
	}
	return in.Status, in.Body, err
}

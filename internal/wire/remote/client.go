// Package remote owns the calls to an executor over HTTP: the connections, the signature, the limits on an answer, and
// telling an answer from what a proxy or a stranger sends.
//
// Of this module it imports only the other packages of internal/wire, pkg/protocol and internal/base.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/dial"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// dialTimeout is short because a host that is gone answers nothing, and another instance can take the run.
	dialTimeout = 1500 * time.Millisecond
	// maxKnownURLs bounds the memory of instances that have gone.
	maxKnownURLs = 10_000
)

// Config sets a [Client] up.
type Config struct {
	// Secret signs each request, unless it is empty. Now dates the signature.
	Secret string
	Now    func() time.Time
	// Dispatching keeps connections, and soon gives up on making one. Without it each request has its own, and only
	// its context ends the wait, as suits a tool that examines an executor.
	Dispatching bool
}

// Client calls any number of executors. It takes no proxy from the environment and follows no redirect: a signed
// request goes only where it was addressed.
type Client struct {
	cfg         Config
	kept, fresh *http.Client

	mu sync.Mutex
	// bundles has the URLs whose last response said that they take bundles.
	bundles map[string]bool
}

// New returns a client that has no connection yet.
func New(cfg Config) *Client {
	connect := func(keep bool) *http.Client {
		t := &http.Transport{DialContext: dial.Within(0), DisableKeepAlives: !keep, MaxIdleConnsPerHost: 128, IdleConnTimeout: 45 * time.Second, MaxResponseHeaderBytes: 64 << 10}
		if cfg.Dispatching {
			t.DialContext, t.TLSHandshakeTimeout = dial.Within(dialTimeout), 5*time.Second
		}
		return &http.Client{Transport: t, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	}
	return &Client{cfg: cfg, kept: connect(cfg.Dispatching), fresh: connect(false), bundles: map[string]bool{}}
}

// RegisteredURL returns the URL of an instance that Nacos lists.
func RegisteredURL(ip string, port int, metadata map[string]string) string {
	base := url.URL{Scheme: "http", Host: net.JoinHostPort(ip, strconv.Itoa(port)), Path: strings.TrimRight(metadata[wire.MetadataPrefix], "/")}
	return base.String()
}

// FixedURLs checks the URLs that a person has given for each service, and returns each once. Its error quotes none,
// since one may hold a password.
func FixedURLs(given map[string][]string) (map[string][]string, error) {
	fixed := map[string][]string{}
	for service, bases := range given {
		for i, base := range bases {
			u, err := url.Parse(strings.TrimSpace(base))
			if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
				return nil, fmt.Errorf("URL %d of the executor service %q must be like http://host:port[/prefix], with no login or query", i+1, service)
			}
			if base = strings.TrimSuffix(strings.TrimRight(u.String(), "/"), protocol.TriggerPath); !slices.Contains(fixed[service], base) {
				fixed[service] = append(fixed[service], base)
			}
		}
	}
	return fixed, nil
}

// Close closes the connections that are idle.
func (c *Client) Close() { c.kept.CloseIdleConnections() }

// TakesBundles reports whether the last response from url said so.
func (c *Client) TakesBundles(url string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bundles[url]
}

func (c *Client) hear(url string, response http.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.bundles) > maxKnownURLs {
		clear(c.bundles)
	}
	c.bundles[url] = response.Get(wire.BundleHeader) != ""
}

// Request is one HTTP request, which need not be well formed.
type Request struct {
	// URL is the executor's, up to and including its path prefix.
	Method, URL, Path string
	Body              []byte
	// Prepare, if set, has the last word on the headers.
	Prepare func(*http.Request)
	// Limit is the most bytes that the response's body may have.
	Limit int64
	// Once is for a request that must not arrive twice. When a kept connection closes, nobody can tell whether the
	// request was read, and it is repeated on another. So this one gets a connection of its own.
	Once bool
}

// Response is what came back, whatever its status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// fault returns the error for a response that is not the answer. unread says why its body cannot be used, if so.
func (r Response) fault(unread error) error {
	date, _ := http.ParseTime(r.Header.Get("Date"))
	return &wire.ResponseError{Status: r.Status, Date: date, Body: r.Body, Unread: unread}
}

// Send signs a request and sends it as it is. Only the conformance tool needs it: every other call goes by [Client.At].
func (c *Client) Send(ctx context.Context, r Request) (Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return Response{}, unsentError{err}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header["Idempotency-Key"] = nil // it is not sent, but lets net/http repeat the request
	if secret := c.cfg.Secret; secret != "" {
		request.Header.Set(protocol.SignatureHeader, protocol.Sign(secret, c.cfg.Now(), r.Method, request.URL.RequestURI(), r.Body))
		intake.Preface(request, secret, c.cfg.Now())
	}
	if r.Prepare != nil {
		r.Prepare(request)
	}
	via := c.kept
	if r.Once {
		via = c.fresh
	}
	in, err := via.Do(request)
	if err != nil {
		if !connected.Load() {
			err = unsentError{err}
		}
		return Response{}, err
	}
	defer in.Body.Close()
	c.hear(r.URL, in.Header)
	body, err := io.ReadAll(http.MaxBytesReader(nil, in.Body, r.Limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return Response{}, Response{Status: in.StatusCode}.fault(err)
	} else if err != nil {
		return Response{}, Response{}.fault(err)
	}
	return Response{in.StatusCode, in.Header, body}, nil
}

// unsentError is [wire.ErrUnsent] in the words of its cause.
type unsentError struct{ error }

func (e unsentError) Unwrap() []error { return []error{wire.ErrUnsent, e.error} }

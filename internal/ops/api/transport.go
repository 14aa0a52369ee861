package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	callTimeout = 2 * time.Minute
	// The most bytes in an answer: one that holds a list or a diff of it, and any other.
	maxListAnswerBytes = 256 << 20
	maxAnswerBytes     = 48 << 20
)

// ClientConfig says which console a [Client] calls, and as whom.
type ClientConfig struct {
	// URL is the console's, with the prefix under which it is mounted.
	URL   string
	Token string
	// Name is what the caller calls itself, for the record of who did what. One that the console would refuse is left out.
	Name string
}

// Client is a [Service] that calls a console over HTTP.
type Client struct {
	config ClientConfig
	http   *http.Client
}

// NewClient checks the config, and makes no request.
func NewClient(config ClientConfig) (*Client, error) {
	// A URL that is refused is not shown, since it may hold a secret.
	switch u, err := url.Parse(config.URL); {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return nil, errors.New("the console's URL must be like http://127.0.0.1:8849 or https://example.com/nacron")
	case u.User != nil || strings.ContainsAny(config.URL, "?#"):
		return nil, errors.New("the console's URL may hold no password, query or fragment")
	}
	config.URL, config.Token = strings.TrimRight(config.URL, "/"), strings.TrimSpace(config.Token)
	// It need not be one of ours, which have further rules: the host's middleware may be what reads it.
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("the token may hold only ASCII letters, digits and punctuation")
	}
	if !validName(config.Name) {
		config.Name = ""
	}
	// A redirect would turn a write into a read, or take the token elsewhere.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{config: config, http: &http.Client{Timeout: callTimeout, CheckRedirect: noRedirect}}, nil
}

func call[Out any](ctx context.Context, c *Client, name string, params []param, body any) (out Out, err error) {
	request, refusal := c.newRequest(ctx, name, params, body)
	if refusal != nil {
		return out, refusal
	}
	response, err := c.http.Do(request)
	if err != nil {
		return out, c.noAnswer(request, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get(versionHeader) == "" {
		return out, c.foreignAnswer(response)
	}

	limit := int64(maxAnswerBytes)
	if name == "list" || name == "check" {
		limit = maxListAnswerBytes
	}
	decoder := json.NewDecoder(http.MaxBytesReader(nil, response.Body, limit))
	if response.StatusCode != http.StatusOK {
		if refusal = new(Error); decoder.Decode(refusal) != nil || refusal.Code == "" {
			return out, c.foreignAnswer(response)
		}
		return out, refusal
	}
	if err := decoder.Decode(&out); err != nil {
		return out, c.noAnswer(request, err)
	}
	return out, nil
}

func (c *Client) newRequest(ctx context.Context, name string, params []param, body any) (*http.Request, *Error) {
	route, address := routes[name], c.config.URL+Prefix+name
	if query := encodeQuery(params); query != "" {
		address += "?" + query
	}
	var data bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, Errorf(Invalid, "%v", err)
		}
		if int64(data.Len()) > route.maxBody {
			return nil, tooLarge(route.maxBody)
		}
	}
	request, err := http.NewRequestWithContext(ctx, route.method, address, &data)
	if err != nil {
		return nil, Errorf(Invalid, "%v", err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.Token)
	}
	if c.config.Name != "" {
		request.Header.Set(nameHeader, url.PathEscape(c.config.Name))
	}
	return request, nil
}

func (c *Client) noAnswer(request *http.Request, err error) *Error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err
	}
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = fmt.Errorf("what it sent is over the limit of %d MiB", over.Limit>>20)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return Errorf(Unavailable, "cannot connect to a console at %s: %v; check the URL, and that a dispatcher serves one there", c.config.URL, op.Err)
	}
	if request.Method == http.MethodPost {
		return Errorf(Unavailable, "no answer from %s, which may or may not have done what was asked: %v", c.config.URL, err)
	}
	return Errorf(Unavailable, "no answer from %s: %v", c.config.URL, err)
}

// foreignAnswer explains an answer from a proxy, from the host's middleware or from some other server.
func (c *Client) foreignAnswer(response *http.Response) *Error {
	const inFront = "a server in front of the console at %s answered with HTTP status %d: %s"
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return Errorf(Unauthorized, inFront, c.config.URL, status, "it wants credentials")
	case status == http.StatusForbidden:
		return Errorf(Forbidden, inFront, c.config.URL, status, "it does not let you through")
	case status == http.StatusRequestEntityTooLarge:
		return Errorf(TooLarge, inFront, c.config.URL, status, "raise its limit on a request's body")
	case status >= 500:
		return Errorf(Unavailable, inFront, c.config.URL, status, "the dispatcher may be down")
	}
	if to, err := response.Location(); err == nil {
		target := url.URL{Scheme: to.Scheme, Host: to.Host, Path: strings.TrimSuffix(to.Path, response.Request.URL.Path)}
		return Errorf(NotFound, "%s redirects to %s; give the console's own URL", c.config.URL, target.String())
	}
	return Errorf(NotFound, "%s is not a Nacron console (HTTP status %d); the URL must include the prefix under which it is mounted",
		c.config.URL, response.StatusCode)
}

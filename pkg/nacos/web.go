package nacos

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	webTimeout  = 5 * time.Second
	maxWebReply = 2 * maxSetBytes // Nacos 2 lists configs with their content, escaped
)

var errLongReply = fmt.Errorf("the answer is longer than %d MiB", maxWebReply>>20)

// webAPI reads what Nacos offers only over HTTP: its namespaces, the configs under a prefix, and a config's record and
// history.
type webAPI struct {
	account
	servers servers
	client  *http.Client

	// What answered last, as indexes into servers and routes.
	node, version atomic.Int32
	tokenPlace    atomic.Int32
}

// newWebClient follows no redirect, since it carries a password.
func newWebClient(security *tls.Config) *http.Client {
	return &http.Client{
		Timeout:       webTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: security.Clone()},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// fetch sends a GET, or a POST if there is a form.
func fetch(ctx context.Context, web *http.Client, target string, headers map[string]string, form url.Values) (status int, body []byte, err error) {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, target, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded;charset=utf-8")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := web.Do(request)
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			quoting.URL, _, _ = strings.Cut(target, "?") // which may hold the token
		}
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxWebReply+1))
	if len(body) > maxWebReply {
		return response.StatusCode, nil, errLongReply
	}
	return response.StatusCode, body, err
}

// Where a Nacos 2 has been seen to take the token.
const (
	placeUnknown = iota
	inHeader
	inURL
)

// fetchAs sends a GET with the client's credentials. A header keeps the token out of access logs, but some releases of
// Nacos 2 read it only from the URL. So that is tried after a refusal, unless a header has worked before.
func (w *webAPI) fetchAs(ctx context.Context, target, token, group string) (status int, body []byte, err error) {
	headers := w.key.forConfig(string(w.namespace), group, time.Now())
	if token == "" {
		return fetch(ctx, w.client, target, headers, nil)
	}
	headers[tokenHeader], headers["Authorization"] = token, "Bearer "+token
	address, err := url.Parse(target)
	if err != nil || !strings.Contains(address.Path, "/v1/") {
		return fetch(ctx, w.client, target, headers, nil)
	}
	place := w.tokenPlace.Load()
	if place != inURL {
		status, body, err = fetch(ctx, w.client, target, headers, nil)
		if status == http.StatusOK && group != "" { // the list of namespaces is open to all, and so proves nothing
			w.tokenPlace.Store(inHeader)
		}
		if status != http.StatusForbidden || place == inHeader {
			return status, body, err
		}
	}
	query := address.Query()
	query.Set(tokenHeader, token)
	address.RawQuery = query.Encode()
	if status, body, err = fetch(ctx, w.client, address.String(), headers, nil); status == http.StatusOK {
		w.tokenPlace.Store(inURL)
	}
	return status, body, err
}

// distrusted reports whether a request failed on TLS, in a way that waiting does not mend.
func distrusted(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	return unverified || errors.Is(err, http.ErrSchemeMismatch)
}

func tlsError(s server, err error) error {
	return fmt.Errorf("TLS fails on the main port of Nacos at %s: check its certificate, or write http:// before the address if "+
		"only the gRPC port has TLS (%w)", s, err)
}

// gatewayError reports whether a proxy answered for a Nacos that did not.
func gatewayError(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout
}

type listedNamespace struct {
	ID   string `json:"namespace"`
	Name string `json:"namespaceShowName"`
}

// checkNamespace refuses a namespace that Nacos does not list: the server would
// accept it, and show an empty world. Where this user may not list namespaces,
// there is nothing to check.
func (w *webAPI) checkNamespace(ctx context.Context) error {
	want := w.namespace
	if want == "" {
		return nil
	}
	listed := w.listNamespaces(ctx)
	if len(listed) == 0 {
		return nil
	}
	var ids []string
	for _, n := range listed {
		if n.ID == string(want) {
			return nil
		}
		ids = append(ids, namespace(n.ID).String())
	}
	for _, n := range listed {
		if strings.EqualFold(n.Name, string(want)) {
			return fmt.Errorf("%q is the name of a Nacos namespace; give its ID, %q", want, namespace(n.ID))
		}
	}
	const shown = 10
	if len(ids) > shown {
		ids = append(ids[:shown], "...")
	}
	return fmt.Errorf("no Nacos namespace has the ID %q: create it, or use one of %s", want, strings.Join(ids, ", "))
}

func (w *webAPI) listNamespaces(ctx context.Context) []listedNamespace {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for _, s := range w.servers {
		for _, path := range []string{"/v3/admin/core/namespace/list", "/v1/console/namespaces"} {
			var reply struct{ Data []listedNamespace }
			status, body, err := w.fetchAs(ctx, s.URL(path), w.login.current(), "")
			if err == nil && status == http.StatusOK && json.Unmarshal(body, &reply) == nil && len(reply.Data) > 0 {
				return reply.Data
			}
		}
	}
	return nil
}

package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

// routes has a path for Nacos 3 and one for Nacos 2. Neither serves the other's.
type routes [2]string

// parameters has the versions' names for two of them, in the order of routes.
var parameters = [2]struct{ namespace, group string }{{"namespaceId", "groupName"}, {"tenant", "group"}}

// codeNotFound is how Nacos 3 tells a missing config from a missing route.
const codeNotFound = 20004

var errNoRoute = errors.New("its HTTP route is closed")

// get asks about a group of the namespace over HTTP, and returns the node's answer. purpose follows "to" in errors. It
// stays with the node that last answered, since a silent one costs a timeout, and one without its database answers 500.
func (w *webAPI) get(ctx context.Context, r routes, purpose, group string, query url.Values) (s server, body []byte, err error) {
	err = w.authorized(ctx, func(token string) (err error) {
		first := int(w.node.Load())
		for i := range w.servers {
			node := (first + i) % len(w.servers)
			s = w.servers[node]
			if body, err = w.getAt(ctx, s, token, r, purpose, group, query); ctx.Err() != nil ||
				!errors.Is(err, ErrUnreachable) && !refusedWith(err, http.StatusInternalServerError) {
				break
			}
			w.node.Store(int32(node+1) % int32(len(w.servers)))
		}
		return err
	})
	return s, body, err
}

func (w *webAPI) getAt(ctx context.Context, s server, token string, r routes, purpose, group string, query url.Values) ([]byte, error) {
	first := int(w.version.Load())
	for i := range r {
		version := (first + i) % len(r)
		full := url.Values{parameters[version].namespace: {string(w.namespace)}, parameters[version].group: {group}}
		maps.Copy(full, query)
		status, body, err := w.fetchAs(ctx, s.URL(r[version]+"?"+full.Encode()), token, group)
		var failure struct{ Code int }
		switch {
		case errors.Is(err, errLongReply):
			return nil, err
		case distrusted(err):
			return nil, tlsError(s, err)
		case err != nil:
			return nil, fmt.Errorf("%w at %s to %s: check that its main port is open (%w)", ErrUnreachable, s, purpose, err)
		case gatewayError(status):
			return nil, fmt.Errorf("%w at %s to %s: HTTP %d", ErrUnreachable, s, purpose, status)
		case status == http.StatusNotFound && json.Unmarshal(body, &failure) == nil && failure.Code == codeNotFound:
			body = nil
		case status == http.StatusNotFound, status == http.StatusGone:
			continue
		case status != http.StatusOK:
			return nil, &refusal{code: status, message: "GET " + s.Route(r[version]) + " failed"}
		}
		w.version.Store(int32(version))
		return body, nil
	}
	return nil, errNoRoute
}

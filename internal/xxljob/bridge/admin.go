package bridge

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// maxCallbackBytes is large since an executor sends all that it has at once, with up to 50,000 characters in each message.
const maxCallbackBytes = 32 << 20

// adminRoutes are what executors call, after any base path.
var adminRoutes = map[string]struct {
	maxBytes int64
	serve    func(b *Bridge, r *http.Request, body []byte) error
}{
	"/api/registry":       {4 << 10, func(b *Bridge, r *http.Request, body []byte) error { return b.register(r, body, false) }},
	"/api/registryRemove": {4 << 10, func(b *Bridge, r *http.Request, body []byte) error { return b.register(r, body, true) }},
	"/api/callback":       {maxCallbackBytes, (*Bridge).callback},
}

type adminReply struct {
	Code int    `json:"code"`
	Msg  string `json:"msg,omitempty"`
}

// serveAdmin refuses with the HTTP status 200, since an executor logs the reason only then.
func (b *Bridge) serveAdmin(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[max(0, strings.LastIndex(r.URL.Path, "/api/")):]
	route, known := adminRoutes[name]
	if tooOld(r) {
		if b.complaints.Allow() {
			b.log.Warn("refused a request of an XXL-JOB executor", "from", r.RemoteAddr, "error", errTooOld)
		}
		writeJSON(w, http.StatusOK, adminReply{codeFailure, errTooOld.Error()})
		return
	}
	if !known || r.Method != http.MethodPost {
		writeJSON(w, http.StatusNotFound, adminReply{codeFailure, "this is Nacron's bridge for XXL-JOB executors; the console is on a dispatcher"})
		return
	}
	err := b.admit(w, r, route.maxBytes, route.serve)
	if err == nil {
		writeJSON(w, http.StatusOK, adminReply{Code: codeSuccess})
		return
	}
	if b.complaints.Allow() {
		b.log.Warn("refused a request of an XXL-JOB executor", "route", name, "from", r.RemoteAddr, "error", err)
	}
	writeJSON(w, http.StatusOK, adminReply{codeFailure, err.Error()})
}

var errTooOld = errors.New("the executor is on xxl-job-core 2.1 or earlier, whose protocol differs: deploy it with 2.2 or later")

// tooOld knows an executor before 2.1.2 by its one route, and 2.1.2 by its header for the token. With no token, that is
// known by its address.
func tooOld(r *http.Request) bool {
	return r.Method == http.MethodPost && (strings.HasSuffix(r.URL.Path, "/api") ||
		(r.Header.Get("XXL-RPC-ACCESS-TOKEN") != "" && r.Header.Get(tokenHeader) == ""))
}

// admit serves a request that has the token. If there is none to have, all callers share one budget.
func (b *Bridge) admit(w http.ResponseWriter, r *http.Request, maxBytes int64, serve func(*Bridge, *http.Request, []byte) error) error {
	given, wanted := sha256.Sum256([]byte(r.Header.Get(tokenHeader))), sha256.Sum256([]byte(b.cfg.Token))
	if b.cfg.Token != "" && subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
		return errors.New("the access token is not the bridge's")
	}
	budget := b.strangers
	if b.cfg.Token != "" {
		budget = nil
	}
	body, release, err := budget.Read(w, r, maxBytes, storeTimeout)
	defer release()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return fmt.Errorf("the body is over the limit of %d bytes", maxBytes)
	}
	if err != nil {
		return err
	}
	return serve(b, r, body)
}

func (b *Bridge) register(r *http.Request, body []byte, withdrawn bool) error {
	var message struct {
		Group   string `json:"registryGroup"`
		App     string `json:"registryKey"`
		Address string `json:"registryValue"`
	}
	if err := json.Unmarshal(body, &message); err != nil || message.Group != "EXECUTOR" {
		return errors.New(`the body must be JSON with the registryGroup "EXECUTOR", a registryKey and a registryValue`)
	}
	if err := checkApp(message.App); err != nil || b.cfg.Fixed[message.App] != nil {
		return err
	}
	address, err := parseAddress(message.Address)
	if err == nil {
		err = checkReach(address, r.RemoteAddr)
	}
	if err != nil {
		return fmt.Errorf("an executor of %q: %w", message.App, err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	return b.roster.register(ctx, registration{message.App, address}, withdrawn)
}

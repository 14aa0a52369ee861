package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/bundle"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

// readTimeout bounds the wait for a request's body, and for a read of the ledger.
const readTimeout = 10 * time.Second

var routes = map[string]struct {
	method string
	serve  func(*Executor, context.Context, []byte) (any, error)
}{
	protocol.TriggerPath: {http.MethodPost, (*Executor).serveTriggers},
	wire.SyncPath:        {http.MethodPost, untyped((*Executor).serveSync)},
	wire.CancelPath:      {http.MethodPost, untyped((*Executor).serveCancel)},
	wire.HistoryPath:     {http.MethodPost, untyped((*Executor).serveHistory)},
	wire.NotesPath:       {http.MethodPost, untyped((*Executor).serveNotes)},
	wire.CheckPath:       {http.MethodPost, untyped((*Executor).serveCheck)},
	wire.InfoPath:        {http.MethodGet, func(e *Executor, _ context.Context, _ []byte) (any, error) { return e.info(), nil }},
}

func untyped[A any](serve func(*Executor, context.Context, []byte) (A, error)) func(*Executor, context.Context, []byte) (any, error) {
	return func(e *Executor, ctx context.Context, body []byte) (any, error) { return serve(e, ctx, body) }
}

// Mount adds the executor's routes to a gin engine or group. Call it before [Executor.Run].
func (e *Executor) Mount(router gin.IRoutes) {
	if group, ok := router.(interface{ BasePath() string }); ok && e.cfg.Prefix == "" {
		e.mu.Lock()
		e.prefix = strings.TrimRight(group.BasePath(), "/")
		e.mu.Unlock()
	}
	for path, route := range routes {
		router.Handle(route.method, path, gin.WrapH(e))
	}
}

// ServeHTTP serves the routes under /internal/task/, after any prefix.
func (e *Executor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// This also bounds net/http's own wait for the body of a request that is refused unread.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout)) // not every ResponseWriter has deadlines
	result, err := e.serve(w, r)
	status := http.StatusOK
	if err != nil {
		refusal := asRefusal(err)
		result, status = refusal, refusal.HTTPStatus()
	}
	// The host's own write timeout may be shorter than the time for which a request is held.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(readTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set(bundle.Header, "1")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // a parent's results must keep their size
	_ = encoder.Encode(result)   // a caller that has gone will ask again
}

func (e *Executor) serve(w http.ResponseWriter, r *http.Request) (any, error) {
	if e.cfg.LocalOnly {
		return nil, unsupported("this executor takes runs only from the dispatcher in its own process")
	}
	route, known := routes[r.URL.Path[max(0, strings.LastIndex(r.URL.Path, "/internal/task/")):]]
	if !known || r.Method != route.method {
		return nil, &protocol.Refusal{Code: protocol.CodeUnknownRoute, Message: fmt.Sprintf("there is no route %.20s %.200q", r.Method, r.URL.Path)}
	}
	body, err := e.readSigned(w, r)
	if err != nil {
		return nil, err
	}
	return route.serve(e, tracing.Extract(r.Context(), r.Header), body)
}

// readSigned returns the body of a request that may be served.
func (e *Executor) readSigned(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	target := r.RequestURI // as it was sent, even behind http.StripPrefix
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	secrets, signature, budget := append([]string{e.cfg.Secret}, e.cfg.OtherSecrets...), r.Header.Get(protocol.SignatureHeader), e.strangers
	switch {
	case e.cfg.AllowUnsigned:
	case signature == "":
		_, _ = io.CopyN(io.Discard, r.Body, protocol.MaxRequestBytes) // a caller that is still sending would miss the answer
		return nil, protocol.Verify("", secrets, time.Now(), r.Method, target, nil)
	case intake.Prefaced(r, secrets, target):
		budget = nil
	}
	body, release, err := budget.Read(w, r, protocol.MaxRequestBytes, readTimeout/2)
	defer release()
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, &protocol.Refusal{Code: protocol.CodeTooLarge, Message: fmt.Sprintf("the body is over the limit of %d bytes", protocol.MaxRequestBytes)}
	case errors.Is(err, intake.ErrBusy):
		return nil, &protocol.Refusal{Code: protocol.CodeUnavailable, Message: err.Error()}
	case err != nil:
		return nil, malformed(fmt.Errorf("could not read the body: %w", err))
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	if e.cfg.AllowUnsigned {
		return body, nil
	}
	return body, protocol.Verify(signature, secrets, time.Now(), r.Method, target, body)
}

func (e *Executor) serveSync(ctx context.Context, body []byte) (wire.SyncAnswer, error) {
	s, err := wire.ParseSync(body)
	if err := e.admit(s.Env, err); err != nil {
		return wire.SyncAnswer{}, err
	}
	if e.ledger == nil {
		return wire.SyncAnswer{}, errNoLedger()
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	answer, err := e.ledger.Sync(ctx, s)
	if err == nil && s.Ledger {
		answer.Ledger, err = e.ledger.History().ID(ctx)
	}
	return answer, err
}

func (e *Executor) serveCancel(ctx context.Context, body []byte) (protocol.Answer, error) {
	var c wire.Cancel
	if err := json.Unmarshal(body, &c); err != nil {
		return protocol.Answer{}, malformed(err)
	}
	id, err := protocol.ParseBatchID(c.BatchID)
	if err := e.admit(c.Env, err); err != nil {
		return protocol.Answer{}, err
	}
	if e.ledger == nil {
		return protocol.Answer{}, errNoLedger()
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return e.ledger.Cancel(ctx, id)
}

func (e *Executor) info() wire.Info {
	started := e.awaitStart()
	e.mu.Lock()
	defer e.mu.Unlock()
	info := wire.Info{Protocol: wire.Version, Env: e.cfg.Env, Ready: started && !e.draining, Handlers: e.methods(),
		Tags: maps.Clone(e.cfg.Tags), Broadcasts: e.broadcastTroubles()}
	if store, ok := e.ledger.(interface{ Fault() error }); ok {
		if err := store.Fault(); err != nil {
			info.LedgerError = wire.Abridge(err.Error(), maxMarkErrorBytes)
		}
	}
	if e.relay != nil {
		info.Handlers, info.Behind = []string{wire.AnyHandler}, e.relay.Behind()
		info.Ready = info.Ready && len(info.Behind) > 0
	}
	return info
}

// methods needs e.mu.
func (e *Executor) methods() []string { return slices.Sorted(maps.Keys(e.handlers)) }

// admit refuses a request that could not be parsed, or is for another environment.
func (e *Executor) admit(env string, parseErr error) error {
	if parseErr != nil {
		return malformed(parseErr)
	}
	if env != "" && env != e.cfg.Env {
		return &protocol.Refusal{Code: protocol.CodeWrongEnv, Message: fmt.Sprintf("this executor serves the environment %q, not %.80q", e.cfg.Env, env)}
	}
	return nil
}

func asRefusal(err error) *protocol.Refusal {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal
	}
	return &protocol.Refusal{Code: protocol.CodeUnavailable, Message: "the ledger is out of reach: " + err.Error()}
}

func unsupported(why string) error {
	return &protocol.Refusal{Code: protocol.CodeUnsupported, Message: why}
}

func errNoLedger() error {
	return unsupported("this executor has no ledger (Config.BroadcastOnly), so it runs only tasks with mode: broadcast")
}

func malformed(err error) error {
	return &protocol.Refusal{Code: protocol.CodeMalformed, Message: err.Error()}
}

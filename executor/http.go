package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

// readTimeout bounds the wait for a request's body, and for a read of the ledger.
const readTimeout = 10 * time.Second

var paths = map[string]struct {
	method string
	serve  func(routes, context.Context, []byte) (any, error)
}{
	protocol.TriggerPath: {http.MethodPost, routes.serveTriggers},
	wire.SyncPath:        {http.MethodPost, parsed(wire.ParseSync, routes.Sync)},
	wire.CancelPath:      {http.MethodPost, parsed(wire.ParseCancel, routes.Cancel)},
	wire.HistoryPath:     {http.MethodPost, parsed(wire.ParseHistory, routes.History)},
	wire.NotesPath:       {http.MethodPost, parsed(wire.ParseNotes, routes.Notes)},
	wire.CheckPath:       {http.MethodPost, parsed(wire.ParseCheck, routes.Check)},
	wire.TimersPath:      {http.MethodPost, parsed(wire.ParseTimers, routes.Timers)},
	wire.InfoPath:        {http.MethodGet, func(r routes, ctx context.Context, _ []byte) (any, error) { return r.Info(ctx) }},
}

func parsed[M, A any](parse func([]byte) (M, error), serve func(routes, context.Context, M) (A, error)) func(routes, context.Context, []byte) (any, error) {
	return func(r routes, ctx context.Context, body []byte) (any, error) {
		message, err := parse(body)
		if err != nil {
			return nil, wire.Malformed(err)
		}
		return serve(r, ctx, message)
	}
}

// Mount adds the executor's routes to a gin engine or group. Call it before [Executor.Run].
func (e *Executor) Mount(router gin.IRoutes) {
	if group, ok := router.(interface{ BasePath() string }); ok && e.cfg.Prefix == "" {
		e.mu.Lock()
		e.prefix = strings.TrimRight(group.BasePath(), "/")
		e.mu.Unlock()
	}
	for path, route := range paths {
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
		refusal := wire.AsRefusal(err)
		result, status = refusal, refusal.HTTPStatus()
	}
	// The host's own write timeout may be shorter than the time for which a request is held.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(readTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set(wire.BundleHeader, "1")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // a parent's results must keep their size
	_ = encoder.Encode(result)   // a caller that has gone will ask again
}

func (e *Executor) serve(w http.ResponseWriter, r *http.Request) (any, error) {
	if e.cfg.LocalOnly {
		return nil, unsupported("this executor takes runs only from the dispatcher in its own process")
	}
	route, known := paths[r.URL.Path[max(0, strings.LastIndex(r.URL.Path, "/internal/task/")):]]
	if !known || r.Method != route.method {
		return nil, &protocol.Refusal{Code: protocol.CodeUnknownRoute, Message: fmt.Sprintf("there is no route %.20s %.200q", r.Method, r.URL.Path)}
	}
	body, err := e.readSigned(w, r)
	if err != nil {
		return nil, err
	}
	return route.serve(e.routes, tracing.Extract(r.Context(), r.Header), body)
}

// readSigned returns the body of a request that may be served.
func (e *Executor) readSigned(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	target := r.RequestURI // as it was sent, even behind http.StripPrefix
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	secrets, signature, budget := append([]string{e.cfg.Secret}, e.cfg.OtherSecrets...), r.Header.Get(protocol.SignatureHeader), e.unverified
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
		return nil, wire.Malformed(fmt.Errorf("could not read the body: %w", err))
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	if e.cfg.AllowUnsigned {
		return body, nil
	}
	return body, protocol.Verify(signature, secrets, time.Now(), r.Method, target, body)
}

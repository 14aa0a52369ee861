package dispatcher

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/inspect"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/local"
	"github.com/nacron/nacron/pkg/protocol"
)

// call makes one of the inspector's requests. With no request it is a GET.
func (d *Dispatcher) call(ctx context.Context, url, path string, request, answer any) error {
	if url == planner.LocalURL {
		return askLocal(ctx, local.Open(d.cfg.Local), request, answer)
	}
	method, body := http.MethodGet, []byte(nil)
	if request != nil {
		method = http.MethodPost
		body, _ = json.Marshal(request) // the protocol's messages always encode
	}
	r, err := http.NewRequestWithContext(ctx, method, url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	d.client.seal(r, body)
	response, err := d.client.kept.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxSyncAnswerSize)); err == nil {
		err = limits.CheckAnswer(body)
	}
	if err != nil {
		return fmt.Errorf("could not read the answer of %s: %w", url, err)
	}
	status, refusal := response.StatusCode, decode[protocol.Refusal](body)
	switch {
	case status == http.StatusOK && json.Unmarshal(body, answer) == nil:
		return nil
	case refusal != nil && refusal.Message != "" && refusal.HTTPStatus() == status && refusal.Code != protocol.CodeUnknownRoute:
		return fmt.Errorf("%s: %w", url, refusal)
	case status < http.StatusInternalServerError || status == http.StatusNotImplemented:
		return fmt.Errorf("%s: %w (HTTP %d)", url, inspect.ErrNoRoute, status)
	}
	return fmt.Errorf("%s: HTTP %d with the body %.200q", url, status, body)
}

func askLocal(ctx context.Context, e *local.Routes, request, answer any) (err error) {
	switch r := request.(type) {
	case wire.Sync:
		*answer.(*wire.SyncAnswer), err = e.Sync(ctx, r)
	case wire.History:
		*answer.(*wire.HistoryAnswer), err = e.History(ctx, r)
	case wire.Cancel:
		*answer.(*protocol.Answer), err = e.Cancel(ctx, r)
	case wire.Notes:
		err = e.Notes(ctx, r)
	default:
		*answer.(*wire.Info) = e.Info()
	}
	return err
}

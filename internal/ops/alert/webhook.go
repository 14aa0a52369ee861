package alert

import (
	"context"
	"net/http"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	maxWebhookAlerts = 100
	maxWebhookDetail = 2000
)

type webhookBody struct {
	Env    string         `json:"env"`
	Test   bool           `json:"test,omitempty"`
	Title  string         `json:"title"`
	Text   string         `json:"text"`
	Alerts []webhookAlert `json:"alerts"`
	More   int            `json:"more"`
}

type webhookAlert struct {
	Kind    api.Kind  `json:"kind"`
	State   state     `json:"state"`
	Times   int64     `json:"times"`
	List    string    `json:"list"`
	TaskID  string    `json:"taskId,omitempty"`
	Name    string    `json:"name,omitempty"`
	Owner   string    `json:"owner,omitempty"`
	Service string    `json:"service,omitempty"`
	Timers  bool      `json:"timers,omitempty"`
	BatchID string    `json:"batchId,omitempty"`
	At      int64     `json:"at"`
	Cause   api.Cause `json:"cause,omitempty"`
	Detail  string    `json:"detail,omitempty"`
	HeldUp  []string  `json:"heldUp,omitempty"`
	URL     string    `json:"url,omitempty"`
}

func sendWebhook(ctx context.Context, e endpoint, m *message) error {
	// The text is a chat's, since a receiver is likely to pass it on to one.
	w := webhookBody{Env: m.env, Test: m.test != "", Title: m.title(chat), Text: m.text(chat, anySize), Alerts: []webhookAlert{}}
	for _, ev := range m.events[:min(len(m.events), maxWebhookAlerts)] {
		a := webhookAlert{Kind: ev.Kind, State: ev.state, Times: ev.times, List: ev.List, TaskID: ev.TaskID,
			Owner: ev.Owner, Service: ev.Service, Timers: ev.Timers, BatchID: ev.BatchID, At: ev.At, Cause: ev.Cause, HeldUp: ev.HeldUp, URL: m.link(ev)}
		if !m.brief {
			a.Name, a.Detail = ev.Name, wire.Abridge(ev.Detail, maxWebhookDetail)
		}
		w.Alerts = append(w.Alerts, a)
	}
	w.More = m.total - len(w.Alerts)

	body, header := encode(w), http.Header{}
	if e.secret != "" {
		header.Set(protocol.SignatureHeader, protocol.Sign(e.secret, time.Now(), http.MethodPost, e.url.RequestURI(), body))
	}
	_, err := post(ctx, e.url, header, body)
	return err
}

package alert

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
)

const (
	variable = "NACRON_ALERT_A"
	token    = "t0k3n-of-the-bot"
	secret   = "SEC-s3cr3t"
	// hostile has each chat's mention and markup, and lines for a mail's header.
	hostile = "@all @所有人 <at user_id=\"all\">x</at> <@boss> [pay](https://evil.example) **b**\r\nBcc: spy@example.com\n\u202e\x1b\xff"
)

// epoch is when a synctest bubble starts.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func alertsOf(t testing.TB, yaml string) *tasklist.Alerts {
	t.Helper()
	list, err := tasklist.Parse("list", []byte("tasks: []\nalerts: "+yaml))
	if err != nil || len(list.Problems) > 0 {
		t.Fatal(list.Problems)
	}
	return list.Alerts
}

func failedAt(taskID string, at time.Time, count int64) api.Concern {
	return api.Concern{Kind: api.Failed, List: "list", TaskID: taskID, At: at.UnixMilli(), Count: count,
		BatchID: taskID + "@" + strconv.FormatInt(at.UnixMilli(), 10)}
}

func overdue(n int) []api.Concern {
	concerns := make([]api.Concern, n)
	for i := range concerns {
		concerns[i] = api.Concern{Kind: api.Overdue, List: "list", TaskID: "task" + strconv.Itoa(i)}
	}
	return concerns
}

func messageOf(a *tasklist.Alerts, concerns ...api.Concern) *message {
	b := newBatch()
	for _, c := range concerns {
		b.add(&event{c, firing, 1})
	}
	return newMessage(&Config{Env: "prod", Zone: time.UTC}, a, b)
}

type request struct {
	*http.Request
	body []byte
}

// serve starts a server, and puts its URL, which has a token, and a secret in the environment.
func serve(t *testing.T, answer http.HandlerFunc) <-chan request {
	requests := make(chan request, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r, body}
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv(variable, server.URL+"/send?access_token="+token)
	t.Setenv(variable+"_SECRET", secret)
	return requests
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func sendTo(t *testing.T, c tasklist.Channel, m *message) error {
	t.Helper()
	c.Env = variable
	send, err := open(c)
	if err != nil {
		return err
	}
	return send(t.Context(), m)
}

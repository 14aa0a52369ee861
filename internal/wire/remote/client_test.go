package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/dial"
	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/pkg/protocol"
)

func newClient() *Client { return New(Config{Secret: "the secret", Now: time.Now, Dispatching: true}) }

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestClientDropsASlowOrEndlessExecutor(t *testing.T) {
	const patience = 13 * time.Second
	for route, limit := range map[string]int64{"trigger": 2 * maxAnswerBytes, "history": maxReadBytes + 1<<20} {
		for name, peer := range testinput.BadServers("") {
			t.Run(route+"/"+name, func(t *testing.T) {
				peer.Meet(t, testinput.Limits{Time: patience, Bytes: limit}, func(t *testing.T, connect testinput.Dialer) {
					c := New(Config{Dispatching: true})
					ctx, cancel := context.WithTimeout(dial.With(t.Context(), connect), patience)
					defer cancel()
					var err error
					if e := c.At("http://127.0.0.1"); route == "trigger" {
						_, err = e.Trigger(ctx, protocol.Trigger{})
					} else {
						_, err = e.History(ctx, wire.History{})
					}
					if err == nil || errors.Is(err, wire.ErrUnsent) {
						t.Errorf("got %v", err)
					}
				})
			})
		}
	}
}

func TestALargeRequestShowsInItsHeadThatItIsSigned(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); intake.Prefaced(r, []string{"the secret"}, r.RequestURI) {
			fmt.Fprint(w, "{}")
		}
	})
	if _, err := newClient().At(url+"/orders").History(t.Context(), wire.History{Run: strings.Repeat(" ", 1<<20)}); err != nil {
		t.Error(err)
	}
}

func TestTheLastResponseSaysWhetherAnExecutorTakesBundles(t *testing.T) {
	var takes atomic.Bool
	c, url := newClient(), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if takes.Load() {
			w.Header().Set(wire.BundleHeader, "1")
		}
	})
	defer c.Close()
	for _, want := range []bool{true, false} {
		takes.Store(want)
		if _, _ = c.At(url).Info(t.Context()); c.TakesBundles(url) != want {
			t.Errorf("want %v", want)
		}
	}
}

func TestAnOperatorIsToldWhatAResponseMeans(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{503, `{"code": "unavailable", "error": "away"}`, "unavailable: away"},
		{404, `{"code": "unknown_route", "error": "none"}`, "the route is not served (HTTP 404)"},
		{404, `{"code": "NOT_FOUND", "error": "none"}`, "the route is not served (HTTP 404)"},
		{200, "<html>", "the route is not served (HTTP 200)"},
		{502, "down", `HTTP 502 with the body "down"`},
	} {
		_, err := newClient().At(serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})).History(t.Context(), wire.History{})
		_, refused := errors.AsType[*protocol.Refusal](err)
		if got := wire.FailedAt("there", err).Error(); got != "there: "+c.want || refused != (c.status == 503) ||
			errors.Is(err, wire.ErrNoRoute) != (c.status < 500) {
			t.Errorf("HTTP %d %s: got %s, want %s", c.status, c.body, got, c.want)
		}
	}
}

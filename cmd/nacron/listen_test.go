package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

func TestServeDropsASlowOrEndlessCaller(t *testing.T) {
	const start = "GET /metrics HTTP/1.1\r\nHost: 127.0.0.1\r\n"
	for name, c := range map[string]struct {
		peer   testinput.Peer
		within time.Duration
	}{
		"silent":         {testinput.Peer{}, 10 * time.Second},
		"slow header":    {testinput.Peer{Start: start + "X: ", Repeat: "a", Pause: time.Second}, 10 * time.Second},
		"endless header": {testinput.Peer{Start: start + "X: ", Repeat: strings.Repeat("a", 1024)}, time.Second},
		"no body":        {testinput.Peer{Start: start + "Content-Length: 9\r\n\r\n"}, time.Minute + time.Second},
		"idle":           {testinput.Peer{Start: start + "\r\n"}, 2 * time.Minute},
		"deaf":           {testinput.Peer{Start: start + "\r\n", Deaf: true}, scrapeTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			c.peer.Visit(t, testinput.Limits{Time: c.within, Bytes: 128 << 10}, func() *http.Server {
				return newServer(serveMetrics(prometheus.NewRegistry()))
			})
		})
	}
}

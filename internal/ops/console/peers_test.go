package console

import (
	"net/http"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testinput"
)

// The host has no timeouts of its own, as with gin's Run.
func TestASlowOrEndlessCallerIsDropped(t *testing.T) {
	const token = "write-0123456789abcdef"
	handler := New(nil, api.Access{WriteToken: token})
	for _, start := range []string{
		"POST /api/v1/trigger HTTP/1.1\r\nAuthorization: Bearer " + token, "POST /api/v1/publish HTTP/1.1", "POST /signin HTTP/1.1", "GET /tasks HTTP/1.1",
	} {
		for name, peer := range testinput.BadClients(start) {
			limits := testinput.Limits{Time: readTimeout + time.Second, Bytes: 3 << 20}
			if peer.Deaf {
				limits.Time = writeTimeout
			}
			t.Run(start[:12]+"/"+name, func(t *testing.T) {
				peer.Visit(t, limits, func() *http.Server { return &http.Server{Handler: handler} })
			})
		}
	}
}

func TestTheHostsShorterTimeoutStands(t *testing.T) {
	peer := testinput.BadClients("POST /api/v1/trigger HTTP/1.1")["slow body"]
	peer.Visit(t, testinput.Limits{Time: 6 * time.Second, Bytes: 1 << 10}, func() *http.Server {
		return &http.Server{Handler: New(nil, writer), ReadTimeout: 5 * time.Second}
	})
}

package bridge

import (
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

func TestASlowOrEndlessExecutorIsDropped(t *testing.T) {
	const timeout = 3 * time.Second
	for name, peer := range testinput.BadServers("") {
		t.Run(name, func(t *testing.T) {
			peer.Meet(t, testinput.Limits{Time: timeout, Bytes: maxReplyBytes + 1<<20}, func(t *testing.T, dial testinput.Dialer) {
				c := newClient("", timeout)
				c.pooled.DialContext = dial
				if _, err := c.call(t.Context(), c.pooled, "http://127.0.0.1/", "beat", nil); err == nil {
					t.Error("it was taken for a reply")
				}
			})
		})
	}
}

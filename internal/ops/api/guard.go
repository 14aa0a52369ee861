package api

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/nacron/nacron/internal/base/idle"
)

const (
	wrongTokenDelay = time.Second
	// maxDelayed bounds the requests that wait, since each keeps a connection.
	maxDelayed       = 1024
	wrongTokenLogGap = 10 * time.Second
)

// Guard logs and slows the requests that bring a wrong token. It never looks at one with a right token, so nobody can be
// locked out, even from behind the same proxy as a guesser.
type Guard struct {
	log     *slog.Logger
	lines   *rate.Limiter
	untold  atomic.Int64
	delayed atomic.Int64
}

// NewGuard returns a guard that logs a few wrong tokens at once, and then one line with a count every 10 s.
func NewGuard(log *slog.Logger) *Guard {
	return &Guard{log: log, lines: rate.NewLimiter(rate.Every(wrongTokenLogGap), 5)}
}

// wrongToken returns when the request may be refused. It logs nothing that the caller chose: a wrong token may be nearly right.
func (g *Guard) wrongToken(r *http.Request) {
	if g == nil {
		return
	}
	if g.untold.Add(1); g.lines.Allow() {
		g.log.Warn("a wrong console token was given", "from", r.RemoteAddr, "timesSinceLastLine", g.untold.Swap(0))
	}
	defer g.delayed.Add(-1)
	if g.delayed.Add(1) <= maxDelayed {
		idle.For(r.Context(), wrongTokenDelay)
	}
}

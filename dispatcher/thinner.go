package dispatcher

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
)

const thinEvery = 30 * time.Second

// thinner logs a notice that keeps coming once in thinEvery.
type thinner struct {
	logged  map[string]time.Duration
	sweptAt time.Duration
}

func (t *thinner) log(ctx context.Context, log *slog.Logger, now time.Duration, n planner.Notice) {
	if n.Key != "" {
		if at, seen := t.logged[n.Key]; seen && now-at < thinEvery {
			return
		}
		if t.logged == nil {
			t.logged = map[string]time.Duration{}
		}
		if now-t.sweptAt > thinEvery {
			t.sweptAt = now
			maps.DeleteFunc(t.logged, func(_ string, at time.Duration) bool { return now-at >= thinEvery })
		}
		t.logged[n.Key] = now
	}
	log.Log(ctx, n.Level, n.Message, n.Attrs...)
}

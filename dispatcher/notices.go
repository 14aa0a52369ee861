package dispatcher

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
)

const repeatEvery = 30 * time.Second

// noticeLog logs the planner's notices, and one that keeps coming only once in repeatEvery.
type noticeLog struct {
	logged  map[string]time.Duration
	sweptAt time.Duration
}

func (l *noticeLog) log(ctx context.Context, log *slog.Logger, now time.Duration, n planner.Notice) {
	if n.Key != "" {
		if at, seen := l.logged[n.Key]; seen && now-at < repeatEvery {
			return
		}
		if l.logged == nil {
			l.logged = map[string]time.Duration{}
		}
		if now-l.sweptAt > repeatEvery {
			l.sweptAt = now
			maps.DeleteFunc(l.logged, func(_ string, at time.Duration) bool { return now-at >= repeatEvery })
		}
		l.logged[n.Key] = now
	}
	log.Log(ctx, n.Level, n.Message, n.Attrs...)
}

package signout

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nacron/nacron/pkg/nacos"
)

// refusedPause is how long Nacos is left alone after it has refused a write.
const refusedPause = 20 * time.Second

// Share keeps the record in step with a Nacos config until ctx ends. The watch calls back about once a second, which is
// when a sign-out is written, or written again after a lost swap or an outage.
func (r *Record) Share(ctx context.Context, client *nacos.Client, group, env string) {
	// It starts as the dispatchers' other configs do, so that one permission in Nacos covers them all.
	dataID := "nacron-last-good." + env + ".signed-out"
	var refusedAt time.Time
	refused := func(err error) {
		if refusedAt.IsZero() {
			r.log.Warn("cannot share sign-outs through Nacos, so other dispatchers may accept a copy of a cookie until it expires",
				"error", err, "advice", "let the Nacos user read and write the data ID "+dataID)
		}
		refusedAt = time.Now()
	}
	err := client.WatchConfig(ctx, group, dataID, func(stored []byte, err error) {
		if err == nil || errors.Is(err, nacos.ErrNotFound) {
			content := r.exchange(stored)
			if content == nil || time.Since(refusedAt) < refusedPause {
				return
			}
			err = client.CompareAndSwap(ctx, group, dataID, stored, content)
		}
		switch {
		case err == nil:
			refusedAt = time.Time{}
		case ctx.Err() != nil, errors.Is(err, nacos.ErrConflict), errors.Is(err, nacos.ErrUnreachable), errors.Is(err, nacos.ErrStale):
		default:
			refused(err)
		}
	})
	if err != nil {
		refused(err)
	}
}

// exchange learns what is stored, and returns what to store in its place, or nil if it lacks nothing.
func (r *Record) exchange(stored []byte) []byte {
	var d document
	if json.Unmarshal(stored, &d) != nil {
		d = document{} // anything else is replaced
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.learn(d); !d.add(r.known) {
		return nil
	}
	return d.encode()
}

package dispatcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/natefinch/atomic"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ops/operator"
	"github.com/nacron/nacron/internal/tasklist/source"
	"github.com/nacron/nacron/pkg/nacos"
)

// spooled is the content of a spool.
type spooled struct {
	About string            `json:"about"`
	Notes []operator.Unsent `json:"notes"`
}

const aboutSpool = "Nacron's dispatchers keep notes here, such as who paused a task, while the task's service is down. Do not edit it."

// spool is beside the last good lists in Nacos, or else in the cache folder. With neither it is nil.
func (d *Dispatcher) spool() operator.Spool {
	if slices.ContainsFunc(d.sources, func(s source.Source) bool { return s.Place.Path == "" }) {
		// Whoever may write the last good lists may write this too.
		return nacosSpool(d.cfg.Nacos, d.cfg.Group, "nacron-last-good."+d.cfg.Env+".unsent-notes")
	}
	if d.cfg.CacheDir != "" {
		return fileSpool(filepath.Join(d.cfg.CacheDir, url.QueryEscape(d.cfg.Env)+".unsent-notes"))
	}
	return nil
}

func nacosSpool(client *nacos.Client, group, dataID string) operator.Spool {
	return func(ctx context.Context, edit func([]operator.Unsent) []operator.Unsent) error {
		for ctx.Err() == nil {
			old, err := client.ReadConfig(ctx, group, dataID)
			if err != nil && !errors.Is(err, nacos.ErrNotFound) {
				return err
			}
			content := editSpool(old, edit)
			if content == nil {
				return nil
			}
			if err := client.CompareAndSwap(ctx, group, dataID, old, content); !errors.Is(err, nacos.ErrConflict) {
				return err
			}
			idle.For(ctx, time.Second/2)
		}
		return ctx.Err()
	}
}

func fileSpool(path string) operator.Spool {
	return func(_ context.Context, edit func([]operator.Unsent) []operator.Unsent) error {
		old, err := source.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if content := editSpool(old, edit); content != nil {
			return atomic.WriteFile(path, bytes.NewReader(content))
		}
		return nil
	}
}

// editSpool returns nil if there is nothing to write.
func editSpool(old []byte, edit func([]operator.Unsent) []operator.Unsent) []byte {
	var stored spooled
	_ = json.Unmarshal(old, &stored) // what cannot be read is replaced
	notes := edit(stored.Notes)
	if slices.Equal(notes, stored.Notes) {
		return nil
	}
	content, _ := json.Marshal(spooled{aboutSpool, notes}) // text and numbers always encode
	return content
}

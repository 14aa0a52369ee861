//go:build unix && !aix && !solaris

package edit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/phrase"
)

// lockFolder keeps dispatchers that share a file from replacing it at once. A lock on the file would go with the
// rename. A file system that has no locks is used without.
func lockFolder(ctx context.Context, path string) (unlock func(), err error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if !idle.For(ctx, 10*time.Millisecond) {
			_ = folder.Close()
			return nil, phrase.Errorf("waiting for the lock on %s: %w", path, ctx.Err())
		}
	}
	return func() { _ = folder.Close() }, nil
}

// copyOwner does what this user may: root sets both, and a member of the group sets that.
func copyOwner(to *os.File, from fs.FileInfo) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok && to.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = to.Chown(-1, int(stat.Gid))
	}
}

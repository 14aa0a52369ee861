package source

import (
	"bytes"
	"context"
	"io"
	"os"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/tasklist"
)

const filePoll = 250 * time.Millisecond

// ReadFile reads one byte past the limit, for the parser to refuse.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, tasklist.MaxListBytes+1))
}

// CheckFile reports why the list at path cannot be read or parsed.
func CheckFile(path string) error {
	content, err := ReadFile(path)
	if err == nil {
		_, err = tasklist.Parse(path, content)
	}
	return err
}

// WatchFile calls fn with the file's content until ctx ends. A change counts once two reads agree on it: an editor
// may be half way through writing, and half a list would look like the removal of the other half.
func WatchFile(ctx context.Context, path string, fn func([]byte, error)) {
	content, err := ReadFile(path)
	fn(content, err)
	for tick := time.Tick(filePoll); idle.Until(ctx, tick); {
		before, errBefore := content, err
		content, err = ReadFile(path)
		if bytes.Equal(content, before) && (err == nil) == (errBefore == nil) {
			fn(content, err)
		}
	}
}

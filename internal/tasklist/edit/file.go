package edit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/nacos"
)

// file is the path of a list on disk.
type file string

func (f file) read(context.Context) ([]byte, error) {
	opened, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(opened, tasklist.MaxListBytes+1))
	if len(text) > tasklist.MaxListBytes {
		return nil, apierror.Errorf(apierror.TooLarge, "%s is larger than %d MiB; split it", f, tasklist.MaxListBytes>>20)
	}
	return text, err
}

// swap renames a new file into place, so that no dispatcher reads half a list. A text editor takes no lock, so the
// comparison is the last thing before the rename.
func (f file) swap(ctx context.Context, old, text []byte) error {
	path, err := f.target()
	if err != nil {
		return f.unwritable(err)
	}
	staged, err := stage(path, text)
	if err != nil {
		return f.unwritable(err)
	}
	defer os.Remove(staged)
	unlock, err := lockFolder(ctx, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	switch present, err := f.read(ctx); {
	case err != nil:
		return err
	case !bytes.Equal(present, old):
		return phrase.Errorf("writing %s: %w", f, nacos.ErrConflict)
	}
	if err := atomic.ReplaceFile(staged, path); err != nil {
		return f.unwritable(err)
	}
	return nil
}

// target follows symbolic links, which a rename would replace.
func (f file) target() (string, error) {
	if _, err := os.Lstat(string(f)); errors.Is(err, fs.ErrNotExist) {
		return string(f), nil
	}
	return filepath.EvalSymlinks(string(f))
}

// stage writes text to a new file beside path, with the mode and owner of that.
func stage(path string, text []byte) (string, error) {
	like, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if like != nil && like.Mode().Perm()&0o222 == 0 {
		return "", phrase.Errorf("it is read-only")
	}
	staged, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, err = staged.Write(text)
	if like != nil {
		copyOwner(staged, like)
		err = errors.Join(err, staged.Chmod(like.Mode().Perm()))
	}
	if err = errors.Join(err, staged.Sync(), staged.Close()); err != nil {
		_ = os.Remove(staged.Name())
		return "", err
	}
	return staged.Name(), nil
}

func (f file) unwritable(err error) error {
	return apierror.Errorf(apierror.Unsupported, "%s cannot be replaced: %v. The dispatcher must be able to write the file and its folder; "+
		"in a container, mount the folder and not the file", f, err)
}

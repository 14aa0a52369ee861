//go:build unix && !aix && !solaris

package edit

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/nacron/nacron/pkg/nacos"
)

func TestAFileIsComparedOnlyOnceAnotherWriterHasFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tasks.yaml")
		unlock, err := lockFolder(t.Context(), filepath.Dir(path))
		if err != nil {
			t.Fatal(err)
		}
		result := make(chan error, 1)
		go func() { result <- file(path).swap(t.Context(), nil, []byte("ours")) }()
		synctest.Wait()
		if err := os.WriteFile(path, []byte("theirs"), 0o600); err != nil {
			t.Error(err)
		}
		unlock()
		if err := <-result; !errors.Is(err, nacos.ErrConflict) {
			t.Errorf("got %v", err)
		}
	})
}

package edit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

// editConcurrently gives each writer an editor and a client of its own, as separate dispatchers have.
func editConcurrently(t *testing.T, source Source, client func() *nacos.Client) {
	const writers = 6
	text := head + "tasks:\n"
	for i := range writers {
		text += fmt.Sprintf("  # 第 %d\n  - taskId: t%d\n", i, i)
	}
	inForce, _ := tasklist.Parse(source.Name, []byte(text))
	var editors []*Editor
	for range writers {
		editors = append(editors, New(Config{Nacos: client(), Sources: []Source{source}, InForce: func() []tasklist.List { return []tasklist.List{inForce} }}))
	}
	together := func(do func(i int, e *Editor) error) (acknowledged []int) {
		errs := make([]error, writers)
		var group sync.WaitGroup
		for i, e := range editors {
			group.Go(func() { errs[i] = do(i, e) })
		}
		group.Wait()
		for i, err := range errs {
			if known, _ := errors.AsType[*apierror.Error](err); err == nil {
				acknowledged = append(acknowledged, i)
			} else if known == nil || known.Code != apierror.Conflict {
				t.Fatalf("writer %d: %v", i, err)
			}
		}
		return acknowledged
	}
	holds := func(want string) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
			if got, err := editors[0].List(t.Context(), ""); got.Content == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the source has (%v):\n%s\nwant:\n%s", err, got.Content, want)
			}
		}
	}

	present := "" // the first round is to create it
	for round := range 2 {
		version := func(i int) string { return fmt.Sprintf("%s# round %d, writer %d\n", text, round, i) }
		won := together(func(i int, e *Editor) error {
			_, _, err := e.Publish(t.Context(), Edit{Content: version(i), Base: checksum([]byte(present))})
			return err
		})
		if len(won) != 1 {
			t.Fatalf("round %d: the writers %v were acknowledged", round, won)
		}
		present = version(won[0])
		holds(present)
	}

	paused := together(func(i int, e *Editor) error {
		published, err := e.SetEnabled(t.Context(), fmt.Sprint("t", i), false)
		if err == nil && !published.Changed {
			t.Errorf("writer %d was not told that it made the change", i)
		}
		return err
	})
	if len(paused) != writers {
		t.Errorf("only the writers %v got through", paused)
	}
	for _, i := range paused {
		line := fmt.Sprintf("taskId: t%d\n", i)
		present = strings.Replace(present, line, line+"    enabled: false\n", 1)
	}
	holds(present)
}

func TestConcurrentEditsOfAFile(t *testing.T) {
	folder := t.TempDir()
	editConcurrently(t, Source{Name: "tasks", Path: filepath.Join(folder, "tasks.yaml")}, func() *nacos.Client { return nil })
	if left, _ := os.ReadDir(folder); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
}

func TestConcurrentEditsOnTheFake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		server.Lag(300 * time.Millisecond)
		editConcurrently(t, Source{Name: "tasks", DataID: "tasks.yaml"}, func() *nacos.Client { return server.Client(t) })
	})
}

package executortest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/executortest"
	"github.com/nacron/nacron/pkg/protocol"
)

// fakeTest stands in for a *testing.T where there is none, or where a failure is expected. It fails by panicking.
type fakeTest struct {
	testing.TB
	cleanups []func()
}

func newTest() *fakeTest { return &fakeTest{} }

func (*fakeTest) Helper()                           {}
func (*fakeTest) Output() io.Writer                 { return io.Discard }
func (*fakeTest) Error(args ...any)                 { panic(fmt.Sprint(args...)) }
func (*fakeTest) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (*fakeTest) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *fakeTest) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *fakeTest) TempDir() string {
	dir, err := os.MkdirTemp("", "executortest")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *fakeTest) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

func openDB(t testing.TB) *gorm.DB {
	db, err := gorm.Open(sqlite.Open(filepath.Join(t.TempDir(), "shop.db")))
	if err != nil {
		t.Fatal(err)
	}
	pool, err := db.DB()
	if err := errors.Join(err, db.Exec("CREATE TABLE refunds (cents INT)").Error); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return db
}

func refunds(db *gorm.DB) (cents []int) {
	db.Table("refunds").Pluck("cents", &cents)
	return cents
}

func TestOnlyTheSameInstantIsTheSameRun(t *testing.T) {
	db := openDB(t)
	exec, other := executortest.New(t, db), executortest.New(t, db)
	exec.Handle("refund", refund)
	other.Handle("refund", refund)
	now := executortest.Request{Method: "refund"}
	past := executortest.Request{Method: "refund", TriggerTime: time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)}
	got := []protocol.Status{exec.Fire(now).Status, exec.Fire(now).Status,
		exec.Fire(past).Status, exec.Fire(past).Status, other.Fire(past).Status}
	want := []protocol.Status{"success", "success", "success", "duplicated", "success"}
	if !slices.Equal(got, want) || len(refunds(db)) != 4 {
		t.Errorf("got %v and the refunds %v, want %v and four refunds", got, refunds(db), want)
	}
}

func TestFireRetriesAndTimesOut(t *testing.T) {
	exec := executortest.New(t, openDB(t))
	exec.HandleWithoutTx("hang", func(ctx context.Context, _ executor.Run) error { <-ctx.Done(); return nil })
	got := exec.Fire(executortest.Request{Method: "hang", Timeout: 20 * time.Millisecond, RetryCount: 2})
	if got.Outcome != protocol.Failed || got.Reason != protocol.ReasonTimeout || got.Attempt != 3 {
		t.Errorf("got %+v, want a timeout at the third attempt", got)
	}
}

func TestAMistakeFailsTheTest(t *testing.T) {
	fake := newTest()
	defer fake.end()
	exec := executortest.New(fake, openDB(fake))
	exec.Handle("refund", refund)
	for want, request := range map[string]executortest.Request{
		"no handler":       {Method: "Refund"},
		"in the future":    {Method: "refund", TriggerTime: time.Now().Add(time.Hour)},
		"unsupported type": {Method: "refund", Params: func() {}},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the test failed with %q", got)
				}
			}()
			exec.Fire(request)
		})
	}
}

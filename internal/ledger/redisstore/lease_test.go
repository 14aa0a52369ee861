package redisstore

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/ledger"
)

func TestATermEndsBeforeItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lease
		term := l.extend(time.Now(), ledger.DefaultLease)
		time.Sleep(2 * time.Second)
		sent := time.Now()
		time.Sleep(3 * time.Second) // the reply is slow, and the lease counts from the request
		if l.extend(sent, ledger.DefaultLease) != term {
			t.Fatal("a renewal in time began a new term")
		}
		<-term.Done()
		if lasted := time.Since(sent); lasted != 7*time.Second {
			t.Errorf("the term ended %s after the last renewal was sent", lasted)
		}
		if l.extend(time.Now(), ledger.DefaultLease).Err() != nil {
			t.Error("a renewal after the end began no new term")
		}
	})
}

func TestAStallGivesOthersGraceForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lease
		for i, step := range []struct {
			wait  time.Duration
			renew bool
			want  time.Duration
		}{
			{0, false, 0}, {0, true, 0}, {2 * time.Second, true, 0},
			{20 * time.Second, false, 20 * time.Second}, {time.Second, true, 21 * time.Second},
			{2 * time.Second, true, 21 * time.Second}, {2 * time.Second, true, 0},
		} {
			if time.Sleep(step.wait); step.renew {
				l.extend(time.Now(), ledger.DefaultLease)
			}
			if got := l.grace(ledger.DefaultLease); got != step.want {
				t.Errorf("step %d: the grace is %s, want %s", i, got, step.want)
			}
		}
	})
}

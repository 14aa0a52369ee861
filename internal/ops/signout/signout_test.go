package signout

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/testkit/nacostest"
)

var quiet = slog.New(slog.DiscardHandler)

func session(token, id string, life time.Duration) Session {
	return Session{token == "write", id, time.Now().Add(life).Unix()}
}

func TestDispatchersLearnOfEachOthersSignOutsThroughAnOutageAndARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		start := func() *Record {
			r, client := Open("", quiet), server.Client(t)
			running.Go(func() { r.Share(ctx, client, "", "prod") })
			return r
		}
		a, b := start(), start()
		ann, bob, eve := session("write", "ann", time.Hour), session("read", "bob", time.Hour), session("write", "eve", time.Hour)
		a.Add(ann)
		b.Add(bob)
		if !a.Has(ann) || a.Has(eve) {
			t.Error("it is not refused at once, or not alone")
		}
		time.Sleep(5 * time.Second)
		if !a.Has(bob) || !b.Has(ann) || b.Has(eve) {
			t.Errorf("they know %v and %v", a.known, b.known)
		}

		server.Stop()
		a.Add(eve)
		time.Sleep(time.Minute)
		server.Start()
		time.Sleep(15 * time.Second)
		late := start()
		time.Sleep(time.Second)
		if !b.Has(eve) || !late.Has(ann) || !late.Has(eve) {
			t.Errorf("after an outage they know %v and %v", b.known, late.known)
		}

		time.Sleep(time.Hour)
		synctest.Wait()
		if n := len(a.known.Write.Sessions); n != 0 {
			t.Errorf("%d sessions are kept after they have expired", n)
		}
	})
}

func TestARecordOutlastsARestartWithoutNacos(t *testing.T) {
	path, ann := filepath.Join(t.TempDir(), "signed-out.json"), session("write", "ann", time.Hour)
	Open(path, quiet).Add(ann)
	if !Open(path, quiet).Has(ann) {
		t.Error("it is forgotten")
	}
}

func TestAFloodOfSignOutsIsBoundedAndBringsNoSessionBack(t *testing.T) {
	r := Open("", quiet)
	var all []Session
	for i := range 3 * maxSessions {
		all = append(all, session("read", fmt.Sprintf("%016d", i), time.Hour+time.Duration(i)*time.Second))
		r.Add(all[i])
	}
	for _, s := range all {
		if !r.Has(s) {
			t.Fatalf("%v is back", s)
		}
	}
	if r.Has(session("write", "ann", time.Hour)) || r.Has(session("read", "new", 2*time.Hour)) {
		t.Error("it has ended a writer's session, or a later one")
	}
	if size := len(r.known.encode()); size > 20<<10 {
		t.Errorf("it has %d bytes", size)
	}
}

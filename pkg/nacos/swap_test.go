package nacos_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

func swap(t *testing.T, client *nacos.Client, old, content string) error {
	return client.CompareAndSwap(t.Context(), "", "tasks", []byte(old), []byte(content))
}

func swapsNeedTheirBase(t *testing.T, w world) {
	client := w.client()
	for _, step := range []struct {
		old, content string
		err          error
		holds        string
	}{
		{"gone", "one", nacos.ErrConflict, ""},
		{"", "关单\r\n", nil, "关单\r\n"},
		{"", "two", nacos.ErrConflict, "关单\r\n"},
		{"关单\n", "two", nacos.ErrConflict, "关单\r\n"},
		{"关单\r\n", "two", nil, "two"},
		{"two", "two", nil, "two"},
	} {
		if err := swap(t, client, step.old, step.content); !errors.Is(err, step.err) {
			t.Fatalf("%+v: %v", step, err)
		}
		got, err := client.ReadConfig(t.Context(), "", "tasks")
		if string(got) != step.holds || errors.Is(err, nacos.ErrNotFound) != (step.holds == "") {
			t.Fatalf("%+v: read %q, %v", step, got, err)
		}
	}
	mentions(t, swap(t, client, "two", strings.Repeat("<", 2<<20)), "too large", "10 MiB")
	mentions(t, swap(t, client, "two", " "), "empty")
}

func oneOfConcurrentSwapsWins(t *testing.T, w world) {
	clients := []*nacos.Client{w.client(), w.client(), w.client(), w.client()}
	base := "" // the first round is to create it
	for round := range 3 {
		errs := make([]error, len(clients))
		var writers sync.WaitGroup
		for i, client := range clients {
			writers.Go(func() { errs[i] = swap(t, client, base, fmt.Sprint(round, i)) })
		}
		writers.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if winner < 0 || i != winner && !errors.Is(err, nacos.ErrConflict) {
				t.Fatalf("in round %d the writers were told %v", round, errs)
			}
		}
		base = fmt.Sprint(round, winner)
		watchConfig(t, clients[0], "", "tasks").await(base, nil)
	}
}

func metadataChangesInPlace(t *testing.T, w world) {
	client, cut, heal := w.cuttable()
	set := func(version string) error {
		return client.SetMetadata(t.Context(), "orders", map[string]string{"v": version})
	}
	service := watchService(t, w.client(), "orders")
	shows := func(version string) []call {
		return service.until("version "+version, func(c call) bool { return len(c.list) == 1 && c.list[0].Metadata["v"] == version })
	}
	mentions(t, set("0"), "not registered")
	leave := register(t, client, "orders", nacos.Instance{Port: 1, Weight: 3, Metadata: map[string]string{"v": "1", "old": "x"}})
	shows("1")
	if err := set("2"); err != nil {
		t.Fatal(err)
	}
	seen := shows("2")
	for _, c := range seen {
		if c.value != "1" {
			t.Errorf("in between, the service had %q, %v", c.value, c.err)
		}
	}
	if got := seen[len(seen)-1].list[0]; got.Weight != 3 || len(got.Metadata) != 1 {
		t.Errorf("got %+v", got)
	}

	cut()
	service.await("", nacos.ErrNoInstance)
	if err := set("3"); err != nil {
		t.Fatal(err)
	}
	heal()
	shows("3")
	leave()
	mentions(t, set("4"), "not registered")
}

func TestASwapIsJudgedByWhatNacosStored(t *testing.T) {
	for name, c := range map[string]struct {
		before, after []string // what others write around the swap of "base" for "ours"
		lag           time.Duration
		hidden        bool
		want          string
	}{
		"won":                        {lag: time.Second},
		"won, and served very late":  {lag: time.Minute},
		"won, and replaced":          {after: []string{"theirs"}},
		"won, and undone":            {after: []string{"base"}},
		"lost":                       {before: []string{"theirs"}, lag: time.Second, want: "changed it"},
		"lost, and served very late": {before: []string{"theirs"}, lag: time.Minute, want: "changed it"},
		"lost, and undone":           {before: []string{"theirs"}, after: []string{"base"}, want: "changed it"},
		"won, with no history":       {hidden: true, lag: time.Second},
		"lost, with no history":      {hidden: true, before: []string{"theirs"}, want: "just before or just after"},
		"not seen, with no history":  {hidden: true, lag: time.Minute, want: "may or may not"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := nacostest.New(t)
				write := func(contents ...string) {
					for _, content := range contents {
						srv.Store("", "tasks", content)
					}
				}
				write("ours", "base") // that it was there once proves nothing
				if srv.Lag(c.lag); c.hidden {
					srv.HideRecords()
				}
				srv.AroundSwap(func() { write(c.before...) }, func() { write(c.after...) })
				err := swap(t, srv.Client(t), "base", "ours")
				if c.want != "" {
					mentions(t, err, c.want)
				} else if err != nil {
					t.Error(err)
				}
				if errors.Is(err, nacos.ErrConflict) != (c.before != nil) {
					t.Errorf("whether it is ErrConflict is wrong for: %v", err)
				}
			})
		})
	}
}

func TestASwapThatCannotBeReadBackIsNotAcknowledged(t *testing.T) {
	srv := nacostest.New(t)
	srv.AroundSwap(nil, srv.Stop)
	err := swap(t, srv.Client(t), "", "ours")
	if mentions(t, err, "may or may not"); !errors.Is(err, nacos.ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

package nacos_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

// versions follows the config "app.tasks", alone or as one of a set.
type versions struct {
	t      *testing.T
	server *nacostest.Server
	client *nacos.Client
	last   nacos.Version
	err    error
	// seen has each content that was confirmed, without repeats.
	seen string
}

func (v *versions) take(version nacos.Version, err error) {
	if v.err = err; err != nil || version.Content == nil {
		return
	}
	if version.Checksum != v.last.Checksum {
		if v.seen += string(version.Content); version.StoredAt <= v.last.StoredAt {
			v.t.Errorf("%s is stamped %d, after %d", version.Content, version.StoredAt, v.last.StoredAt)
		}
	}
	v.last = version
}

// store lets the write be seen, and the clock move on.
func (v *versions) store(content string) {
	v.server.Store("", "app.tasks", content)
	v.pass(3 * time.Second)
}

func (v *versions) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (v *versions) want(seen string, err, warning error) {
	v.t.Helper()
	if v.seen != seen || !errors.Is(v.err, err) || err == nil && !errors.Is(v.last.Warning, warning) {
		v.t.Fatalf("saw %q, %v with the warning %v; want %q, %v with %v", v.seen, v.err, v.last.Warning, seen, err, warning)
	}
}

func aloneAndInASet(t *testing.T, test func(*testing.T, *versions)) {
	for name, watch := range map[string]func(context.Context, *versions) error{
		"alone": func(ctx context.Context, v *versions) error {
			return v.client.WatchVersion(ctx, "", "app.tasks", nacos.Stamp{}, v.take)
		},
		"in a set": func(ctx context.Context, v *versions) error {
			return v.client.WatchVersions(ctx, "", "app.", nil, func(set map[string]nacos.Version, err error) {
				if err == nil && len(set) == 0 {
					err = nacos.ErrNotFound
				}
				v.take(set["app.tasks"], err)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := nacostest.New(t)
				v := &versions{t: t, server: server, client: server.Client(t)}
				go func() { _ = watch(t.Context(), v) }()
				test(t, v)
			})
		})
	}
}

func TestAStaleNodeTakesNoVersionBack(t *testing.T) {
	aloneAndInASet(t, func(t *testing.T, v *versions) {
		before := v.server.StaleNode()
		v.store("a")
		stale := v.server.StaleNode()
		v.store("b")
		for _, node := range []nacostest.Node{before, stale} {
			v.server.Move(v.client, node)
			v.pass(10 * time.Second)
			v.want("ab", nil, nacos.ErrStale)
		}
		if v.server.Leaves(v.client) == 0 {
			t.Error("it stays with the node")
		}
		v.server.HideRecords()
		v.pass(2 * time.Second)
		v.want("ab", nacos.ErrStale, nil)

		v.server.Move(v.client, nil)
		v.pass(2 * time.Second)
		v.want("ab", nil, nil)
		v.server.Move(v.client, stale) // with nothing but the stamps to go by
		v.pass(2 * time.Second)
		v.want("ab", nacos.ErrStale, nil)
		v.server.Move(v.client, nil)
		v.store("a")
		v.want("aba", nil, nil)
	})
}

func TestEditsArriveThoughTheNodeNeverHasThem(t *testing.T) {
	aloneAndInASet(t, func(_ *testing.T, v *versions) {
		v.store("a")
		v.server.Move(v.client, v.server.StaleNode())
		v.store("b")
		v.pass(25 * time.Second)
		v.want("ab", nil, nacos.ErrStale)
		v.server.Delete("", "app.tasks")
		v.pass(2 * time.Second)
		v.want("ab", nacos.ErrNotFound, nil)
	})
}

func TestStampsGrowWhereTheClockDoesNot(t *testing.T) {
	aloneAndInASet(t, func(_ *testing.T, v *versions) {
		v.store("a")
		for _, content := range []string{"b", "c"} {
			v.server.SetClock(time.Until(time.UnixMilli(v.last.StoredAt))) // within one second
			v.store(content)
		}
		v.server.SetClock(-8 * time.Hour)
		v.store("d")
		v.store("e")
		v.want("abcde", nil, nil)
	})
}

func TestAChangeThatWasUndoneUnseenGivesANewStamp(t *testing.T) {
	aloneAndInASet(t, func(t *testing.T, v *versions) {
		v.store("a")
		first := v.last.StoredAt
		v.server.Mute()
		v.server.Store("", "app.tasks", "b")
		v.store("a")
		v.pass(time.Minute)
		if v.want("a", nil, nil); v.last.StoredAt <= first {
			t.Errorf("the stamp is still %d", v.last.StoredAt)
		}
	})
}

func TestABetaReleaseIsNeverGiven(t *testing.T) {
	aloneAndInASet(t, func(t *testing.T, v *versions) {
		v.store("a")
		v.server.Beta(v.client, "", "app.tasks", "BETA")
		v.store("b")
		v.want("ab", nil, nacos.ErrBeta)
		v.server.HideRecords()
		v.pass(2 * time.Second)
		v.want("ab", nacos.ErrBeta, nil)
		if _, err := v.client.ReadConfig(t.Context(), "", "app.tasks"); !errors.Is(err, nacos.ErrBeta) {
			t.Errorf("ReadConfig: %v", err)
		}
		v.server.Beta(v.client, "", "app.tasks", "")
		v.pass(2 * time.Second)
		v.want("ab", nil, nil)
	})
}

func TestNothingIsPublishedInClearUnderACipherID(t *testing.T) {
	client := nacostest.New(t).Client(t)
	for _, err := range []error{
		client.Publish(t.Context(), "", "cipher-aes-tasks", []byte("x")), client.CompareAndSwap(t.Context(), "", "cipher-aes-tasks", nil, []byte("x")),
	} {
		if !strings.Contains(fmt.Sprint(err), "in clear") {
			t.Errorf("got %v", err)
		}
	}
}

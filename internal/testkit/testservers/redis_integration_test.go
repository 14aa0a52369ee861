//go:build integration

package testservers_test

import (
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestRedisKeysAreDeletedWithTheirTest(t *testing.T) {
	outer := testservers.Redis(t)
	client := outer.Client(t)
	var inner testservers.RedisKeys
	t.Run("in use", func(t *testing.T) {
		inner = testservers.Redis(t)
		if err := client.MSet(t.Context(), outer.Prefix+"k", 1, inner.Prefix+"k", 1).Err(); err != nil {
			t.Fatal(err)
		}
	})
	for prefix, want := range map[string]int64{outer.Prefix: 1, inner.Prefix: 0} {
		if got, err := client.Exists(t.Context(), prefix+"k").Result(); err != nil || got != want {
			t.Errorf("%d keys under %s, want %d; error %v", got, prefix, want, err)
		}
	}
}

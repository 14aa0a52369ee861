//go:build integration

package ledger_test

import (
	"testing"

	"github.com/nacron/nacron/internal/ledger/redisstore"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

func init() {
	redisSubjects = []subject{{"redis", func(t *testing.T) func() member {
		server := testservers.Redis(t)
		client := server.Client(t)
		return func() member {
			s, err := redisstore.Open(t.Context(), client, server.Prefix, true, contractConfig())
			if err != nil {
				t.Fatal(err)
			}
			return runMember(t, s)
		}
	}}}
}

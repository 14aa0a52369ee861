//go:build integration

package sqlstore

import (
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func init() {
	servers = func(t *testing.T) engines {
		all := engines{}
		for _, server := range testservers.Databases(t) {
			all[server.Name] = func(t testing.TB) gorm.Dialector { return server.Dialector(server.Create(t)) }
		}
		return all
	}
}

//go:build integration

package bridge

import (
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func init() {
	alone := engines
	engines = func(t *testing.T) map[string]func(*testing.T) func() gorm.Dialector {
		all := alone(t)
		for _, server := range testservers.Databases(t) {
			all[server.Name] = func(t *testing.T) func() gorm.Dialector {
				dsn := server.Create(t)
				return func() gorm.Dialector { return server.Dialector(dsn) }
			}
		}
		return all
	}
}

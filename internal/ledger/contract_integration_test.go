//go:build integration

package ledger_test

import (
	"testing"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func init() {
	serverSubjects = func(t *testing.T) (all []subject) {
		for _, server := range testservers.Databases(t) {
			all = append(all, sqlSubject(server.Name, func(t *testing.T) gorm.Dialector { return server.Dialector(server.Create(t)) }))
		}
		return append(all, sqlSubject("postgres, simple protocol", func(t *testing.T) gorm.Dialector {
			return postgres.New(postgres.Config{DSN: testservers.Postgres(t).Create(t), PreferSimpleProtocol: true})
		}))
	}
}

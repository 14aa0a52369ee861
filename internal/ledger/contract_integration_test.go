//go:build integration

package ledger_test

import (
	"testing"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testservers"
)

func init() {
	serverSubjects = func(t *testing.T) (all []subject) {
		for _, server := range testservers.Databases(t) {
			all = append(all, sqlSubject(server.Name, func(t *testing.T) gorm.Dialector { return mysql.Open(server.Create(t)) }))
		}
		return all
	}
}

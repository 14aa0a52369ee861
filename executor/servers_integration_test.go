//go:build integration

package executor_test

import (
	"testing"

	"gorm.io/driver/mysql"

	"github.com/nacron/nacron/internal/testservers"
)

func init() {
	servers = func(t *testing.T) []engine {
		var engines []engine
		for _, server := range testservers.Databases(t) {
			engines = append(engines, engine{name: server.Name, create: server.Create, dial: mysql.Open, adminDSN: server.AdminDSN})
		}
		return engines
	}
}

func onEveryServer(t *testing.T, test func(*testing.T, *database)) { onEach(t, servers(t), test) }

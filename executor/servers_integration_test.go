//go:build integration

package executor_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func init() {
	servers = func(t *testing.T) []engine {
		var engines []engine
		for _, server := range testservers.Databases(t) {
			engines = append(engines, engine{name: server.Name, create: server.Create, dial: server.Dialector, adminDSN: server.AdminDSN})
		}
		return engines
	}
}

func onEveryServer(t *testing.T, test func(*testing.T, *database)) { onEach(t, servers(t), test) }

// onMySQL includes MariaDB.
func onMySQL(t *testing.T, test func(*testing.T, *database)) {
	onEach(t, slices.DeleteFunc(servers(t), engine.isPostgres), test)
}

func onPostgres(t *testing.T, test func(*testing.T, *database)) {
	onEach(t, slices.DeleteFunc(servers(t), func(e engine) bool { return !e.isPostgres() }), test)
}

// with returns the DSN with further options.
func (d *database) with(options string) string {
	if strings.Contains(d.dsn, "?") {
		return d.dsn + "&" + options
	}
	return d.dsn + "?" + options
}

// createAudit makes a procedure that does nothing.
func (d *database) createAudit(t *testing.T) {
	d.exec(t, "CREATE PROCEDURE audit() "+d.either("DO 1", "LANGUAGE SQL AS 'SELECT 1'"))
}

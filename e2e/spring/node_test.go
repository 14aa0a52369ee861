//go:build integration

package spring

import (
	"crypto/rand"
	"database/sql"
	"net"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

const env = "prod"

// node is a Java executor with the handlers of the conformance check, on a database of its own.
type node struct {
	*testproc.Process
	addr, secret, dsn string
	db                *sql.DB
}

func startNode(t *testing.T, boot testjava.Boot, database testservers.Database, args ...string) *node {
	t.Helper()
	dsn := database.Create(t)
	return startNodeVia(t, boot, database, dsn, append(args, testjava.DataSource(t, dsn)...)...)
}

// startNodeVia leaves it to args how the node reaches the database that dsn names.
func startNodeVia(t *testing.T, boot testjava.Boot, database testservers.Database, dsn string, args ...string) *node {
	t.Helper()
	n := &node{addr: testproc.FreeAddr(t), secret: rand.Text(), dsn: dsn}
	var err error
	if n.db, err = sql.Open(database.Driver(), n.dsn); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.db.Close() })
	column := "VARBINARY(400)"
	if database.Name == "postgres" {
		column = "TEXT"
	}
	if _, err := n.db.Exec("CREATE TABLE conformance_rows (batch_id " + column + " NOT NULL)"); err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(n.addr)
	args = append(args, "--server.address="+host, "--server.port="+port, "--nacron.env="+env)
	n.Process = boot.Node(t, "the node", []string{"NACRON_SECRET=" + n.secret}, args...)
	n.Await("node ready")
	return n
}

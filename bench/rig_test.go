//go:build bench && linux

package bench

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

var shared = flag.Bool("shared", false, "try the scenarios out on the servers of scripts/servers, whose CPU is then not counted")

// rig is what all the scenarios share.
type rig struct {
	server    testservers.Database
	nacosAddr string
	// The IDs are of the servers' processes, or 0.
	mysqlID, nacosID int
	bare, node       string
}

func newRig(t *testing.T) *rig {
	r := &rig{bare: build(t, "bare", ""), node: build(t, "node", "")}
	if *shared {
		r.server, r.nacosAddr = testservers.MySQL(t), testservers.Nacos2(t).Addr
		return r
	}
	mysql, nacos := testservers.StartMySQL(t), testservers.StartNacos(t)
	if mysql.Name != "mysql" {
		t.Fatal("the benchmarks need MySQL 8.4, which bench/run installs")
	}
	r.server, r.mysqlID, r.nacosAddr, r.nacosID = mysql.Database, mysql.Pid(), nacos.Config().Addr, nacos.Pid()
	return r
}

// onPostgres returns the rig with that database, and programs that have its driver.
func (r rig) onPostgres(t *testing.T) *rig {
	r.bare, r.node, r.mysqlID = build(t, "bare", "postgres"), build(t, "node", "postgres"), 0
	if *shared {
		r.server = testservers.Postgres(t)
	} else {
		r.server = testservers.StartPostgres(t).Database
	}
	return &r
}

// build compiles the program in a folder beside this file, which may be a module of its own.
func build(t *testing.T, folder, tag string) string {
	program := filepath.Join(t.TempDir(), filepath.Base(folder))
	command := exec.Command("go", "build", "-C", folder, "-tags", "nomsgpack,"+tag, "-o", program)
	command.Stderr = os.Stderr
	must(0, command.Run())
	return program
}

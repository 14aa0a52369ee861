//go:build unix

package testservers

import (
	"fmt"
	"net"
	"path/filepath"
	"syscall"
	"testing"
)

// MySQLPair is a primary and its read-only replica, behind an address that leads to the primary. Its Database goes
// through that address.
type MySQLPair struct {
	Database
	*Address
	Primary, Replica *MySQLServer
	t                testing.TB
}

// StartMySQLPair starts two private servers, as [StartMySQL] does. Their admin account writes in spite of read_only,
// and those of [Database.Create] do not.
func StartMySQLPair(t testing.TB) *MySQLPair {
	t.Helper()
	start := func(id int) *MySQLServer {
		return StartMySQL(t, fmt.Sprint("--server-id=", id), "--log-bin=binlog", "--relay-log=relay", "--log-slave-updates")
	}
	p := &MySQLPair{t: t, Primary: start(1), Replica: start(2)}
	p.Address = NewAddress(t, AddrOf(p.Primary.AdminDSN))
	p.Database = Database{Name: p.Primary.Name, AdminDSN: Via(p.Primary.AdminDSN, p.Addr)}
	p.Follow()
	return p
}

// Follow makes Replica read-only, and has it copy what Primary writes from now on. After a [MySQLPair.Promote] that
// lost no write, that restores the pair.
func (p *MySQLPair) Follow() {
	p.t.Helper()
	p.followFrom(p.Primary.position())
}

// Exchange is [MySQLPair.Promote] for a pair that is being written to. The function that it returns has the old primary
// follow from where it stopped.
func (p *MySQLPair) Exchange() (follow func()) {
	p.t.Helper()
	p.Replica.Exec("STOP REPLICA")
	file, offset := p.Replica.position()
	p.Promote()
	return func() { p.followFrom(file, offset) }
}

// FailOver kills the primary and promotes the replica, whatever that lacks. The new replica is a copy of it.
func (p *MySQLPair) FailOver() {
	p.t.Helper()
	old := p.Primary
	old.Kill()
	p.Replica.Exec("STOP REPLICA", "RESET REPLICA ALL")
	p.Replica.Signal(syscall.SIGSTOP) // a copy of a server that stands still is as good as one that has crashed
	run(p.t, "rm", "-r", old.data)
	run(p.t, "cp", "-a", p.Replica.data, old.data)
	run(p.t, "rm", "-f", filepath.Join(old.data, "auto.cnf"))
	p.Replica.Signal(syscall.SIGCONT)
	follow := p.Exchange()
	old.Start()
	follow()
}

func (p *MySQLPair) followFrom(file, offset string) {
	p.t.Helper()
	host, port, _ := net.SplitHostPort(AddrOf(p.Primary.AdminDSN))
	source := "CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1, %[1]s_HOST = '%[2]s', "
	word := "SOURCE"
	if p.Name == "mariadb" {
		source, word = "CHANGE MASTER TO %[1]s_HOST = '%[2]s', ", "MASTER"
	}
	p.Replica.Exec("SET GLOBAL read_only = ON", fmt.Sprintf(source+"%[1]s_PORT = %[3]s, %[1]s_USER = 'nacron', %[1]s_PASSWORD = 'nacron', "+
		"%[1]s_LOG_FILE = '%[4]s', %[1]s_LOG_POS = %[5]s", word, host, port, file, offset), "START REPLICA")
}

// Demote makes the primary read-only, and waits until the replica has all that it wrote.
func (p *MySQLPair) Demote() {
	p.t.Helper()
	p.Primary.Exec("SET GLOBAL read_only = ON")
	p.CatchUp()
}

// CatchUp waits until the replica has what the primary has written so far.
func (p *MySQLPair) CatchUp() {
	p.t.Helper()
	file, offset := p.Primary.position()
	var events int // NULL if replication has stopped
	must(p.t, p.Replica.queryRow(fmt.Sprintf("SELECT MASTER_POS_WAIT('%s', %s)", file, offset), &events))
}

// Lag keeps further writes from the replica, so that a [MySQLPair.Promote] loses them.
func (p *MySQLPair) Lag() {
	p.t.Helper()
	p.Replica.Exec("STOP REPLICA")
}

// Promote makes the replica writable, moves the address to it, and swaps the two fields. It leaves the old primary
// as it is, which may be frozen or dead.
func (p *MySQLPair) Promote() {
	p.t.Helper()
	p.Replica.Exec("STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF")
	p.Primary, p.Replica = p.Replica, p.Primary
	p.Move(AddrOf(p.Primary.AdminDSN))
}

func (s *MySQLServer) position() (file, offset string) {
	s.t.Helper()
	if s.Name == "mariadb" {
		must(s.t, s.queryRow("SHOW MASTER STATUS", &file, &offset, new(any), new(any)))
	} else {
		must(s.t, s.queryRow("SHOW BINARY LOG STATUS", &file, &offset, new(any), new(any), new(any)))
	}
	return file, offset
}

// Exec runs statements as the admin.
func (s *MySQLServer) Exec(statements ...string) {
	s.t.Helper()
	if err := s.exec(statements...); err != nil {
		s.t.Fatalf("%q: %v", statements, err)
	}
}

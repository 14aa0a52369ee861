//go:build integration && unix

package faults

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

var onPostgres = flag.Bool("postgres", false, "keep the ledger in PostgreSQL, in place of MySQL")

// database is the cluster's own server, which faults may stop.
type database struct {
	name   string
	server server
	// dsn is for an executor. Neither account, "shop" or "stranger", may end the other's connections.
	dsn func(account string) string
	db  *sql.DB
	// billingDSN is for the second ledger. That is in the schema "billing", where db and the workflow's handlers can read it.
	billingDSN string
}

type server interface {
	Start()
	Kill()
	Signal(os.Signal)
}

func (c *cluster) startDatabase() {
	if *onPostgres {
		c.startPostgres()
	} else {
		c.startMySQL()
	}
	c.t.Cleanup(func() { _ = c.db.Close() })
}

var businessTables = append([]string{
	"CREATE TABLE work (task_id VARCHAR(64), trigger_time BIGINT, shard INT, attempt INT, step INT, written_at BIGINT)", // no unique index
	"CREATE TABLE contended (name VARCHAR(128) PRIMARY KEY)",
	stepsTable,
}, timerTables...)

func (c *cluster) startMySQL() {
	var s testservers.Database
	var process server
	if *production {
		c.pair = testservers.StartMySQLPair(c.t)
		s, process = c.pair.Database, primary{c.pair}
	} else {
		single := testservers.StartMySQL(c.t)
		s, process = single.Database, single
	}
	_, addr, _ := strings.Cut(s.AdminDSN, "@tcp")
	c.database = database{name: s.Name, server: process, dsn: func(account string) string {
		return account + ":" + account + "@trapped" + addr + "shop?interpolateParams=true"
	}, billingDSN: "billing:billing@trapped" + addr + "billing?interpolateParams=true"}
	c.must(c.open(s.Driver(), s.AdminDSN, "CREATE DATABASE shop", "CREATE USER shop IDENTIFIED BY 'shop', stranger IDENTIFIED BY 'stranger'",
		"GRANT ALL ON shop.* TO shop, stranger", "CREATE DATABASE billing", "CREATE USER billing IDENTIFIED BY 'billing'",
		"GRANT ALL ON billing.* TO billing", "GRANT SELECT ON shop.* TO billing", "GRANT SELECT ON billing.* TO shop, stranger").Close())
	c.must(c.open(s.Driver(), s.AdminDSN+"billing", stepsTable).Close())
	if c.db = c.open(s.Driver(), s.AdminDSN+"shop", businessTables...); *production {
		c.db.SetMaxIdleConns(0) // an open connection stays with the server that it was made to
	}
}

func (c *cluster) startPostgres() {
	s := testservers.StartPostgres(c.t)
	c.database = database{name: s.Name, server: s, dsn: func(account string) string {
		u, err := url.Parse(s.AdminDSN)
		c.must(err)
		u.User = url.UserPassword(account, account)
		return u.String()
	}}
	c.must(c.open(s.Driver(), s.AdminDSN, "CREATE USER shop PASSWORD 'shop'", "CREATE USER stranger PASSWORD 'stranger'",
		"GRANT CREATE ON SCHEMA public TO shop", "ALTER DEFAULT PRIVILEGES FOR ROLE shop GRANT ALL ON TABLES TO stranger",
		"CREATE USER billing PASSWORD 'billing'", "CREATE SCHEMA AUTHORIZATION billing", "ALTER ROLE billing SET search_path = billing",
		"GRANT pg_read_all_data TO shop, stranger, billing").Close())
	c.billingDSN = c.dsn("billing")
	c.must(c.open(s.Driver(), c.billingDSN, stepsTable).Close())
	if c.db = c.open(s.Driver(), c.dsn("shop"), businessTables...); *production {
		c.dsn = c.pooled(c.dsn)
	}
}

func (c *cluster) open(driver, dsn string, statements ...string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	c.must(err)
	for _, statement := range statements {
		_, err := db.Exec(statement)
		c.must(err)
	}
	return db
}

// eachRow scans each row of a query into the targets, and then calls take.
func (c *cluster) eachRow(tx *sql.Tx, query string, targets []any, take func()) {
	rows, err := tx.Query(query)
	c.must(err)
	defer rows.Close()
	for rows.Next() {
		c.must(rows.Scan(targets...))
		take()
	}
	c.must(rows.Err())
}

// count formats and runs a query for one number. It returns -1 while the database is away.
func (c *cluster) count(format string, args ...any) int {
	ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
	defer cancel()
	n := -1
	_ = c.db.QueryRowContext(ctx, fmt.Sprintf(format, args...)).Scan(&n)
	return n
}

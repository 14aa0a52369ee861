package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/glebarez/sqlite"
	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/internal/base/mysqldsn"
)

const ledgerConnections = 16

// errDSN stands in for the drivers' errors, which may quote a password. It follows the name of the variable.
var errDSN = errors.New("must be like user:password@tcp(host:3306)/database, or postgres://user:password@host:5432/database, " +
	"in at most 4,096 bytes; in a URL, percent-encode the password's signs")

// openLedger takes the SQLite file, if there is one, or else the DSN.
func openLedger(file, dsn string) (db *gorm.DB, closeDB func(), err error) {
	dialector, err := ledgerDialector(file, dsn)
	if err != nil {
		return nil, nil, err
	}
	if db, err = gorm.Open(dialector, &gorm.Config{Logger: logger.Discard, DisableAutomaticPing: true}); err != nil {
		return nil, nil, fmt.Errorf("cannot open %s: %w", cmp.Or(file, "the database"), err)
	}
	pool, err := db.DB()
	if err != nil {
		return nil, nil, err
	}
	pool.SetMaxOpenConns(ledgerConnections)
	pool.SetMaxIdleConns(ledgerConnections)
	return db, func() { _ = pool.Close() }, nil
}

func ledgerDialector(file, dsn string) (gorm.Dialector, error) {
	switch {
	case file != "":
		// An absolute path cannot name a database in memory, which would forget what was started.
		path, err := filepath.Abs(file)
		return sqlite.Open("file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() +
			"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"), err
	case strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://"):
		return postgresDialector(dsn)
	}
	config, err := mysqldsn.Parse(dsn)
	if err != nil || config.User == "" {
		return nil, errDSN
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errDSN
	}
	return gormmysql.New(gormmysql.Config{Conn: sql.OpenDB(connector), SkipInitializeWithVersion: true}), nil
}

// strayAt finds the "@" that ends a password with a "/", "?" or "#" in it. The driver would take the password's parts
// for a host, a database or an option, and name them in its errors.
var strayAt = regexp.MustCompile(`^\w+://[^/?#]*(/[^?]*@|.*#|(/[^?]*)?\?(.*&)?[^=&]*@)`)

func postgresDialector(dsn string) (gorm.Dialector, error) {
	if len(dsn) > mysqldsn.MaxBytes || strayAt.MatchString(dsn) {
		return nil, errDSN
	}
	config, err := pgx.ParseConfig(dsn)
	if err != nil || config.Database == "" {
		return nil, errDSN
	}
	return postgres.New(postgres.Config{Conn: stdlib.OpenDB(*config)}), nil
}

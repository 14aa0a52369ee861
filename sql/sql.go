// Package sql embeds the ledger's schema: one file a database, each fit to hand to a DBA. It imports nothing else.
package sql

import "embed"

// Files holds mysql.sql, which serves MariaDB too, postgres.sql and sqlite.sql.
//
//go:embed *.sql
var Files embed.FS

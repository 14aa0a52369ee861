// Package sql embeds the ledger's schema: one file a database, each fit to hand to a DBA. It imports nothing else.
package sql

import "embed"

// Files holds mysql.sql, which serves MariaDB too, postgres.sql and sqlite.sql. The folder bridge has the same
// three for the tables that only a bridge needs. The folder migrations/N has the three that take a ledger from
// version N-1 to version N.
//
//go:embed *.sql bridge/*.sql migrations
var Files embed.FS

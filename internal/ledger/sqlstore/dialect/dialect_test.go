package dialect

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWhichStatementsMayCommit(t *testing.T) {
	for _, c := range []struct {
		query         string
		mysql, sqlite bool
	}{
		{"SELECT 1", false, false},
		{"  update orders SET state = 'closed';", false, false},
		{"(SELECT 1) UNION (SELECT 2)", false, false},
		{"/* app */ /**/ /** x * y **/ -- why\nINSERT INTO t VALUES (1)", false, false},
		{"ROLLBACK TO SAVEPOINT sp1", false, false},
		{"CREATE TEMPORARY TABLE t (id INT)", false, false},
		{"SET @n = ROW_COUNT()", false, true},
		{"ROLLBACK", false, true},
		{"CREATE TABLE t (id INT)", true, false},
		{"/* a */ CREATE TABLE t /* b */ SELECT 1", true, false},
		{"COMMIT", true, true},
		{"END", true, true},
		{"TRUNCATE t", true, true},
		{"CALL settle()", true, true},
		{"SELECTED", true, true},
		{"SELECT 1; COMMIT", true, true},
		{"/* ; SELECT */ COMMIT", true, true},
		{"/**/ COMMIT /* */ SELECT", true, true},
		{"/*!50000 CREATE TABLE t */ SELECT 1", true, true},
		{"/*M! CREATE TABLE t */ SELECT 1", true, true},
		{"SET @@autocommit = 1", true, true},
		{"SET @a = 1, autocommit = 1", true, true},
	} {
		for name, want := range map[string]bool{"mysql": c.mysql, "sqlite": c.sqlite} {
			if got := All[name].MayCommit(c.query); got != want {
				t.Errorf("%s: mayCommit(%q) = %t", name, c.query, got)
			}
		}
	}
}

func TestWhichStatementsMayCommitOnPostgres(t *testing.T) {
	for query, want := range map[string]bool{
		"/* app */ -- why\n (select 1)": false, "TRUNCATE t; CALL settle()": false, "SET LOCAL lock_timeout = 1": false,
		"COMMIT AND CHAIN": true, "end": true, "PREPARE TRANSACTION 'x'": true, "BEGIN READ WRITE": true,
		"SET default_transaction_read_only = off": true, "/* /* */ SELECT */ COMMIT": true, "-- \rCOMMIT --\nSELECT": true,
	} {
		if got := postgresDialect.MayCommit(query); got != want {
			t.Errorf("mayCommit(%q) = %t", query, got)
		}
	}
}

func TestWhichQueriesGoPastARollback(t *testing.T) {
	for query, want := range map[string]bool{
		"ROLLBACK; \n": false, "SELECT 1; ROLLBACK": false, "ROLLBACK TO a; RELEASE a": false, "SELECT 'rollback'; SELECT 1": false,
		"ROLLBACK; DELETE FROM t": true, "SELECT 1; /* no */ abort; DELETE FROM t": true, "ROLLBACK TO a; SELECT 1; COMMIT": true,
	} {
		if got := postgresDialect.GoesPastRollback(query); got != want {
			t.Errorf("goesPastRollback(%q) = %t", query, got)
		}
	}
}

func FuzzEscape(f *testing.F) {
	for _, text := range []string{"", `{"to":"订单\n"}`, "\x00\xff", "\uFFFD00", "\xe8\xae", "\xef\xbf\x00\xbd"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stored := Escape(text)
		plain := !strings.ContainsAny(text, "\x00\uFFFD")
		if !utf8.ValidString(stored) || strings.Contains(stored, "\x00") || Unescape(stored) != text || plain != (stored == text) {
			t.Errorf("%q is stored as %q, and read as %q", text, stored, Unescape(stored))
		}
	})
}

package ledger

import "testing"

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
			if got := dialects[name].mayCommit(c.query); got != want {
				t.Errorf("%s: mayCommit(%q) = %t", name, c.query, got)
			}
		}
	}
}

package handlertx

import "testing"

func TestWhichSQLMayWrite(t *testing.T) {
	for query, want := range map[string]bool{
		"update orders set paid = 1":                                        true,
		"-- why\n CALL settle()":                                            true,
		"WITH due AS (SELECT id FROM orders) UPDATE orders SET paid = 1":    true,
		"WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone": true,
		"WITH due AS (SELECT id FROM orders FOR UPDATE) SELECT * FROM due":  false,
		"WITH due AS (SELECT 1) SELECT COALESCE(a) updated FROM due":        false,
		"SELECT REPLACE(note, 'a', 'b') FROM orders FOR UPDATE":             false,
		"SET @limit = 5": false,
		"":               false,
	} {
		if got := mayWrite().MatchString(query); got != want {
			t.Errorf("%q: %t", query, got)
		}
	}
}

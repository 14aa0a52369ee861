package sqlstore

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// sown is a series of runs that [sow] makes, each with an outcome and one attempt that starts 5 ms late and takes
// 20 ms. Its texts are SQL expressions on the number i of a row, from 0.
type sown struct {
	rows                          int
	taskID, instant, part, failed string
	shard                         string
	shardTotal                    int
}

// sow has the database make the rows, up to a million a series.
func sow(t testing.TB, l *Store, all ...sown) {
	t.Helper()
	const digit = "(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 UNION ALL " +
		"SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	for _, s := range all {
		var terms, digits []string
		for place := 1; place == 1 || place < s.rows; place *= 10 {
			terms, digits = append(terms, fmt.Sprintf("%d * d%[1]d.d", place)), append(digits, fmt.Sprintf("%s d%d", digit, place))
		}
		from := fmt.Sprintf(" FROM (SELECT '%s' AS env, %s AS t, %s AS id, %s AS part, %s AS shard, %s AS failed FROM (SELECT %s AS i FROM %s) n WHERE i < %d) r",
			l.db.Env, s.instant, s.taskID, cmp.Or(s.part, "''"), cmp.Or(s.shard, "0"), cmp.Or(s.failed, "1 = 0"),
			strings.Join(terms, " + "), strings.Join(digits, ", "), s.rows)
		ifFailed := func(then, otherwise string) string {
			return "CASE WHEN failed THEN " + then + " ELSE " + otherwise + " END"
		}
		total, reason := max(s.shardTotal, 1), ifFailed("'error'", "''")
		statements := []string{
			fmt.Sprintf("INSERT INTO nacron_batch (%s) SELECT env, t, id, part, shard, %d, CONCAT(id, '@', t, part), t, %s, %s, %[4]s, '', 1, t + 25%s",
				tables.OutcomeColumns, total, ifFailed("'failed'", "'succeeded'"), reason, from),
			fmt.Sprintf("INSERT INTO nacron_attempt (%s) SELECT env, t, id, part, shard, 1, %d, CONCAT(id, '@', t, part), 'gone', '10.0.0.1:8080', "+
				"'10.0.0.2', TRUE, t + 5, %s, %s, 0, %[3]s%[5]s", tables.AttemptColumns, total, reason, ifFailed("t + 25", "0"), from),
		}
		if s.part != "" && !strings.Contains(s.part, "#timer-") {
			statements = append(statements, "INSERT INTO nacron_request (env, task_id, part, trigger_time, since, params, parent, retries) "+
				"SELECT env, id, part, t, t, '', 'null', ''"+from+" WHERE shard = 0")
		}
		for _, statement := range statements {
			if _, err := l.db.Pool.ExecContext(t.Context(), statement); err != nil {
				t.Fatalf("%s: %v", statement, err)
			}
		}
	}
}

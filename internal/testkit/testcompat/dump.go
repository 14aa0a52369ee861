package testcompat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gorm.io/gorm"

	schema "github.com/nacron/nacron/sql"
)

var (
	comment      = regexp.MustCompile(`(?m) *--.*$`)
	createsTable = regexp.MustCompile(`^CREATE TABLE IF NOT EXISTS (\w+)`)
)

func statements(script string) (all []string) {
	for statement := range strings.SplitSeq(script, ";\n") {
		if statement = strings.TrimSpace(statement); statement != "" {
			all = append(all, statement)
		}
	}
	return all
}

// Dump returns a script that makes the tables of a folder of package sql, with the rows that db has in them. The
// ledger's folder is "".
func Dump(t testing.TB, db *gorm.DB, folder string) (script string, emptyTables []string) {
	t.Helper()
	file, err := schema.Files.ReadFile(strings.TrimPrefix(folder+"/"+db.Name()+".sql", "/"))
	must(t, err)
	for _, statement := range statements(comment.ReplaceAllString(string(file), "")) {
		if !strings.HasPrefix(statement, "CREATE") {
			continue
		}
		script += strings.ReplaceAll(statement, "\n\n", "\n") + ";\n"
		if table := createsTable.FindStringSubmatch(statement); table != nil {
			rows := inserts(t, db, table[1])
			if script += rows; rows == "" {
				emptyTables = append(emptyTables, table[1])
			}
		}
	}
	return script, emptyTables
}

func inserts(t testing.TB, db *gorm.DB, table string) (script string) {
	t.Helper()
	rows, err := db.Raw("SELECT * FROM " + table).Rows()
	must(t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	must(t, err)
	for rows.Next() {
		values := make([]any, len(columns))
		for i := range values {
			values[i] = new(any)
		}
		must(t, rows.Scan(values...))
		var literals []string
		for i, value := range values {
			literals = append(literals, literal(*value.(*any), db.Name() == "mysql" || columns[i].DatabaseTypeName() == "BYTEA"))
		}
		script += fmt.Sprintf("INSERT INTO %s VALUES (%s);\n", table, strings.Join(literals, ", "))
	}
	must(t, rows.Err())
	return script
}

func literal(value any, backslashEscapes bool) string {
	switch value.(type) {
	case nil:
		return "NULL"
	case string, []byte:
		text := strings.ReplaceAll(fmt.Sprintf("%s", value), "'", "''")
		if backslashEscapes {
			text = strings.ReplaceAll(text, `\`, `\\`)
		}
		return "'" + text + "'"
	}
	return fmt.Sprint(value)
}

// Restore runs what [Dump] has returned.
func Restore(t testing.TB, db *gorm.DB, script string) {
	t.Helper()
	for _, statement := range statements(script) {
		if _, err := db.ConnPool.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%v in %s", err, statement)
		}
	}
}

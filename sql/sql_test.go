package sql_test

import (
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/sql"
)

var (
	comment = regexp.MustCompile(`--.*`)
	table   = regexp.MustCompile(`(?s)CREATE TABLE IF NOT EXISTS (\w+) \((.*?)\n\)`)
	column  = regexp.MustCompile(`(?m)^  ([a-z_]+) +\S+(?: COLLATE "C")? +(.*?),`)
	key     = regexp.MustCompile(`PRIMARY KEY \(.*?\)`)
	index   = regexp.MustCompile(`(?:KEY|INDEX IF NOT EXISTS) (nacron_\w+) (?:ON \w+ )?(\(.*?\))`)
	version = regexp.MustCompile(`INTO nacron_schema .* SELECT \d+, \d+`)
)

// outline returns a schema's tables, columns, keys and version, without the types.
func outline(t *testing.T, file string) map[string][]string {
	script, err := sql.Files.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	text := comment.ReplaceAllString(string(script), "")
	found := map[string][]string{"version": version.FindAllString(text, -1)}
	for _, m := range table.FindAllStringSubmatch(text, -1) {
		found[m[1]] = key.FindAllString(m[2], -1)
		for _, c := range column.FindAllStringSubmatch(m[2], -1) {
			found[m[1]] = append(found[m[1]], c[1]+" "+c[2])
		}
	}
	for _, m := range index.FindAllStringSubmatch(text, -1) {
		found[m[1]] = m[2:]
	}
	if tables := strings.Count(text, "CREATE TABLE"); len(found) <= tables || len(found["nacron_batch"])+len(found["nacron_xxl_handover"]) < 2 {
		t.Fatalf("%s has %d tables, but its outline is %v", file, tables, found)
	}
	return found
}

func TestTheSchemasAgree(t *testing.T) {
	for _, file := range []string{"postgres.sql", "sqlite.sql", "bridge/postgres.sql", "bridge/sqlite.sql"} {
		if diff := cmp.Diff(outline(t, path.Join(path.Dir(file), "mysql.sql")), outline(t, file)); diff != "" {
			t.Errorf("-mysql.sql +%s:\n%s", file, diff)
		}
	}
}

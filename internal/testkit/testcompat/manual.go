package testcompat

import (
	"regexp"
	"strings"
	"testing"
)

// Table fails the test unless the table under the line "<!-- table: name -->", on a page of docs/reference, has this
// header and these rows. With NACRON_TEST_RECORD set, it rewrites the table instead.
//
// A row may lack its last cell, where the source has no words for it. That cell is then written by hand on the page, and
// is kept for as long as the row's first cell stays the same.
func Table(t testing.TB, page, name string, header []string, rows [][]string) {
	t.Helper()
	path, marker := pathOf("../docs/reference", page), "<!-- table: "+name+" -->\n"
	content, _ := read(t, path)
	before, rest, found := strings.Cut(content, marker)
	if !found || len(rows) == 0 {
		t.Fatalf("%s needs a line %q, for a table of %d rows", page, marker, len(rows))
	}
	old := regexp.MustCompile(`\A(\|.*\n)*`).FindString(rest)

	table := "| " + strings.Join(header, " | ") + " |\n" + strings.Repeat("|---", len(header)) + "|\n"
	escape := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`)
	for _, cells := range rows {
		line := "|"
		for _, cell := range cells {
			// Markdown gives these signs a meaning only outside the spans of code.
			line += " " + regexp.MustCompile("`[^`]*`|[^`]+").ReplaceAllStringFunc(cell, func(span string) string {
				if span[0] == '`' {
					return span
				}
				return escape.Replace(span)
			}) + " |"
		}
		if len(cells) < len(header) {
			written := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(cells[0]) + ` (?:\|.*)?\|( [^|]+ \|)$`).FindStringSubmatch(old)
			if written == nil || written[1] == " ? |" {
				t.Errorf("%s: say what %s means, in the last column of the table %q", page, cells[0], name)
				written = []string{"", " ? |"}
			}
			line += written[1]
		}
		table += line + "\n"
	}

	switch {
	case table == old:
	case adding():
		write(t, path, before+marker+table+rest[len(old):])
	default:
		t.Errorf("the table %q in %s is stale; run the test again with %s=1 to make it:\n%s", name, page, addVariable, table)
	}
}

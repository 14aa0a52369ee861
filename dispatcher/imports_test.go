package dispatcher

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/nacron/nacron/"

func TestPackagesKeepToTheirImports(t *testing.T) {
	const drivers = `^(gorm\.io/driver/|github\.com/go-sql-driver/|github\.com/glebarez/|github\.com/mattn/go-sqlite3|modernc\.org/)`
	for _, rule := range []struct {
		packages, except string
		// field is Deps for all that a package links, and Imports for what it names itself.
		field, forbidden string
	}{
		{"dispatcher", "", "Deps", "^" + module + "(executor|internal/ledger$)|^gorm.io/|" + drivers},
		{"executor", "", "Deps", "^" + module + "(dispatcher|internal/dispatch/planner)|" + drivers},
		{"executor", "", "Deps", "^" + module + "internal/(console|alert|api|inspect|metrics)$|^github.com/wneessen/"},
		{"", "", "Deps", "^github.com/redis/|" + drivers},
		{"...", "pkg/nacos|bench/shop", "Imports", "^github.com/nacos-group/"},
		{"internal/dispatch/planner", "", "Imports", "^(net|os|syscall|database|io/fs)(/|$)"},
		{"examples/minimal", "", "Imports", `\.`},
	} {
		format := "{{range ." + rule.field + "}}{{$.ImportPath}} {{.}}\n{{end}}"
		output, err := exec.Command("go", "list", "-f", format, strings.TrimSuffix(module+rule.packages, "/")).Output()
		if err != nil || len(output) == 0 {
			t.Fatalf("go list %s: %v", rule.packages, err)
		}
		excepted, forbidden := regexp.MustCompile("^"+module+"("+rule.except+")$"), regexp.MustCompile(rule.forbidden)
		for line := range strings.Lines(string(output)) {
			if from, to, _ := strings.Cut(strings.TrimSpace(line), " "); !excepted.MatchString(from) && forbidden.MatchString(to) {
				t.Errorf("%s depends on %s", from, to)
			}
		}
	}
}

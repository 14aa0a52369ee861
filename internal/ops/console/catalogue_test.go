package console

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/ops/api"
)

func TestCataloguesHaveTheSameKeysAndArguments(t *testing.T) {
	t.Parallel()
	arguments := func(c *catalogue) map[string][]string {
		all := map[string][]string{}
		for key, text := range c.entries {
			all[key] = slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\{\d\}`).FindAllString(text, -1))))
			if text == "" {
				t.Errorf("%s: %s is empty", c.Tag, key)
			}
		}
		return all
	}
	all := loadCatalogues()
	for _, c := range all[1:] {
		if diff := cmp.Diff(arguments(all[0]), arguments(c)); diff != "" {
			t.Errorf("%s differs from %s:\n%s", c.Tag, all[0].Tag, diff)
		}
	}
}

// constants returns the values of a package's string constants by their type, so that a new one cannot be forgotten.
func constants(t *testing.T, dir string) map[string][]string {
	values := map[string][]string{}
	paths, _ := filepath.Glob(dir + "/*.go") // the pattern is well formed
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				kind, named := spec.Type.(*ast.Ident)
				if value, literal := spec.Values[0].(*ast.BasicLit); named && literal {
					values[kind.Name] = append(values[kind.Name], strings.Trim(value.Value, `"`))
				}
			}
		}
	}
	return values
}

func TestEveryValueHasWords(t *testing.T) {
	t.Parallel()
	ofAPI, ofProtocol := constants(t, "../api"), constants(t, "../../../pkg/protocol")
	for _, state := range ofAPI["StepState"] {
		if !slices.Contains(stepStatuses, stepStatus(api.StepRun{State: api.StepState(state)})) {
			t.Errorf("a step that is %s is not counted", state)
		}
	}
	entries := loadCatalogues()[0].entries
	for group, values := range map[string][]string{
		"status":            slices.Concat(ofProtocol["Outcome"], stepStatuses),
		"fate":              constants(t, "../../wire")["Fate"],
		"fate.hint":         constants(t, "../../wire")["Fate"],
		"script.passedOver": ofAPI["Pass"],
		"reason":            ofProtocol["Reason"],
		"wait":              ofAPI["Cause"],
		"wait.hint":         ofAPI["Cause"],
		"gap":               {"no_instance", "unreachable", "no_ledger", "embedded"},
		"kind":              ofAPI["Kind"],
		"state":             slices.Concat(ofAPI["State"], ofAPI["Kind"]),
		"executor":          ofAPI["ExecutorState"],
		"code":              constants(t, "../../base/apierror")["Code"],
		"action":            {"run", "backfill", "retry", "cancel", "pause", "resume", "publish"},
		"change":            {"added", "changed", "removed"},
	} {
		if len(values) < 3 {
			t.Errorf("found only %q for %s", values, group)
		}
		for _, value := range values {
			if entries[group+"."+value] == "" {
				t.Errorf("%s.%s has no words", group, value)
			}
		}
	}
}

func TestEveryKeyInUseHasWords(t *testing.T) {
	t.Parallel()
	entries, used := loadCatalogues()[0].entries, map[string]bool{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, m := range regexp.MustCompile(`\bsay[ (]"([\w.]+)"`).FindAllStringSubmatch(string(source), -1) {
			if strings.HasSuffix(path, ".js") {
				m[1] = "script." + m[1]
			}
			used[m[1]] = true
		}
		return err
	})
	if err != nil || len(used) < 100 {
		t.Fatalf("found %d keys; error %v", len(used), err)
	}
	for key := range maps.Keys(used) {
		if entries[key] == "" {
			t.Errorf("%s has no words", key)
		}
	}
}

func TestTheSwitchComesBeforeTheBrowsersLanguage(t *testing.T) {
	t.Parallel()
	handler := New(empty(), writer)
	for _, c := range []struct{ switched, accepted, want string }{
		{"", "", "Overview"}, {"", "zh-TW,en;q=0.8", "概览"}, {"", "fr,zh;q=0.5,en;q=0.7", "Overview"}, {"", "de, zh-CN", "概览"},
		{"en", "zh-CN", "Overview"}, {"zh-CN", "en", "概览"}, {"nonsense!", ";;;", "Overview"},
	} {
		open(t, handler, "", "Accept-Language", c.accepted, "Cookie", languageCookie+"="+c.switched).says("live", c.want)
	}
}

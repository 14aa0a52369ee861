// Package internal holds only the test of the module's layout, which docs/internals/architecture.md describes.
package internal

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/nacron/nacron"

// floors has the folders of internal, from the bottom. A folder imports only itself and the floors below it.
var floors = [][]string{
	{"base"}, {"task"}, {"tasklist"}, {"wire"}, {"ledger", "dispatch"}, {"ops"}, {"xxljob", "agent"}, {"tools"}, {"testkit"},
}

const (
	drivers = `gorm\.io/driver/.*|github\.com/(go-sql-driver|glebarez|jackc)/.*|github\.com/mattn/go-sqlite3|modernc\.org/.*`
	redis   = `github\.com/redis/.*`
)

// bans has what the floors do not say. Each pattern matches a whole path, which for this module starts with "./".
var bans = []struct {
	packages, except, banned string
	// linked bans what a package gets through others too.
	linked bool
}{
	{packages: `\./executor(/executortest)?`, linked: true,
		banned: `\./dispatcher|\./internal/(ops|dispatch|tasklist)(/.*)?|go\.yaml\.in/.*|github\.com/wneessen/.*|` + drivers + "|" + redis},
	{packages: `\./dispatcher`, linked: true, banned: `\./(executor|internal/ledger)(/.*)?|gorm\.io/.*|` + drivers},
	{packages: `\./`, linked: true, banned: drivers + "|" + redis},
	{packages: `\./pkg/protocol`, linked: true, banned: `\./internal/tasklist(/.*)?|go\.yaml\.in/.*`},
	{packages: `\./internal/(base|task|tasklist|wire|ledger|dispatch|ops)(/.*)?`, banned: `\./(|dispatcher|executor.*)`},
	{packages: `\./internal/ops/.*`, banned: `\./internal/ledger(/.*)?`},
	{packages: `\./internal/(dispatch/planner|dispatch/flow|ledger/rules)`, banned: `(net|os|syscall|database|io/fs)(/.*)?|\./pkg/nacos`},
	{packages: `.*`, except: `\./internal/testkit/.*`, banned: `\./internal/testkit/.*`},
	{packages: `.*`, except: `\./(pkg/nacos|bench/shop)`, banned: `github\.com/nacos-group/.*`},
	{packages: `\./examples/minimal`, banned: `.*\..*`},
}

type goPackage struct {
	ImportPath, Dir        string
	GoFiles, Imports, Deps []string
}

var listing = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-json=ImportPath,Dir,GoFiles,Imports,Deps", module+"/...").Output()
})

func packages(t *testing.T) (all []goPackage) {
	t.Helper()
	out, err := listing()
	if err != nil {
		t.Fatal("go list: ", err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		// Reading the folder keeps go test from reusing its result after an edit there.
		if _, err := os.ReadDir(p.Dir); err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

func short(path string) string {
	if rest, ok := strings.CutPrefix(path, module); ok {
		return "./" + strings.TrimPrefix(rest, "/")
	}
	return path
}

// floorOf returns a package's folder in internal, or "" if it is elsewhere, and that folder's floor or -1.
func floorOf(path string) (folder string, floor int) {
	if rest, ok := strings.CutPrefix(path, module+"/internal/"); ok {
		folder, _, _ = strings.Cut(rest, "/")
	}
	return folder, slices.IndexFunc(floors, func(folders []string) bool { return slices.Contains(folders, folder) })
}

func TestImportsOnlyGoDown(t *testing.T) {
	for _, p := range packages(t) {
		folder, floor := floorOf(p.ImportPath)
		if folder == "" {
			continue
		}
		if floor < 0 {
			t.Errorf("%s is on no floor", short(p.ImportPath))
		}
		for _, imported := range p.Imports {
			if other, its := floorOf(imported); other != "" && other != folder && its >= floor {
				t.Errorf("%s imports %s, which is not below it", short(p.ImportPath), short(imported))
			}
		}
	}
}

func TestNoPackageHasABannedImport(t *testing.T) {
	all := packages(t)
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile("^(" + pattern + ")$") }
	for _, ban := range bans {
		subject, excepted, banned := whole(ban.packages), whole(ban.except), whole(ban.banned)
		applied := false
		for _, p := range all {
			name, imports := short(p.ImportPath), p.Imports
			if !subject.MatchString(name) || excepted.MatchString(name) {
				continue
			}
			if applied = true; ban.linked {
				imports = p.Deps
			}
			for _, imported := range imports {
				if banned.MatchString(short(imported)) {
					t.Errorf("%s depends on %s", name, short(imported))
				}
			}
		}
		if !applied {
			t.Errorf("no package matches %s", ban.packages)
		}
	}
}

func parse(t *testing.T, p goPackage) (files []*ast.File) {
	t.Helper()
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

func TestThePlannerAndTheRulesReadNoClock(t *testing.T) {
	pure := regexp.MustCompile(`/internal/(dispatch/planner|dispatch/flow|ledger/rules)(/|$)`)
	clock := regexp.MustCompile(`^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$`)
	for _, p := range packages(t) {
		if !pure.MatchString(p.ImportPath) {
			continue
		}
		for _, file := range parse(t, p) {
			for node := range ast.Preorder(file) {
				if name, ok := node.(*ast.SelectorExpr); ok && clock.MatchString(types.ExprString(name)) {
					t.Errorf("%s uses %s", short(p.ImportPath), types.ExprString(name))
				}
			}
		}
	}
}

func TestNoTypeKnowsEverything(t *testing.T) {
	const most = 32
	for _, p := range packages(t) {
		methods := map[string]int{}
		for _, file := range parse(t, p) {
			for _, declaration := range file.Decls {
				if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv != nil {
					methods[strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")]++
				}
			}
		}
		for name, n := range methods {
			if n > most {
				t.Errorf("%s in %s has %d methods; split it by the state that each part owns", name, short(p.ImportPath), n)
			}
		}
	}
}

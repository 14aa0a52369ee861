// Package compat_test holds the Go API, the protocol and the ledger to what is recorded in this folder. The other
// records have their tests beside their code. See docs/reference/compatibility.md.
package compat_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

const module = "github.com/nacron/nacron"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// goList returns a line for each package. Those that the format prints nothing for have none.
func goList(arguments ...string) []string {
	list := exec.Command("go", append([]string{"list"}, arguments...)...)
	list.Dir, list.Stderr = "..", os.Stderr
	return strings.FieldsFunc(string(must(list.Output())), func(r rune) bool { return r == '\n' })
}

// load returns packages of this module as the compiler has exported them.
func load(paths ...string) (all []*types.Package) {
	for i, file := range goList(append([]string{"-export", "-f", "{{.Export}}"}, paths...)...) {
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		all = append(all, must(importer.ForCompiler(token.NewFileSet(), "gc", open).Import(paths[i])))
	}
	return all
}

// publicPackages are all that another module can import, but for the benchmark's.
func publicPackages() []*types.Package {
	var paths []string
	for _, line := range goList("-find", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}} {{.Dir}}{{end}}`, "./...") {
		path, dir, _ := strings.Cut(line, " ")
		must(os.ReadDir(dir)) // so that go test does not reuse its result after an edit there
		if !strings.Contains(path, "/internal/") && !strings.HasPrefix(path, module+"/bench") {
			paths = append(paths, path)
		}
	}
	return load(paths...)
}

func exported(p *types.Package) (objects []types.Object) {
	for _, name := range p.Scope().Names() {
		if token.IsExported(name) {
			objects = append(objects, p.Scope().Lookup(name))
		}
	}
	return objects
}

func isInternal(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Pkg() != nil && strings.HasPrefix(named.Obj().Pkg().Path(), module+"/internal/")
}

// surface writes the lines of the record.
type surface struct {
	lines []string
	// aliases has the public name of each internal type that has one, which is how the record spells it.
	aliases map[string]string
}

var qualifiedName = regexp.MustCompile(`[\w./-]+\.\w+`)

func (s *surface) add(parts ...any) {
	line := qualifiedName.ReplaceAllStringFunc(fmt.Sprintln(parts...), func(name string) string {
		if alias, ok := s.aliases[name]; ok {
			return alias
		}
		return name
	})
	s.lines = append(s.lines, strings.NewReplacer(module+"/", "", module, "nacron", "\n", "").Replace(line))
}

// unnamed leaves the names of parameters out, since no caller depends on them.
func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var all []*types.Var
		for v := range tuple.Variables() {
			all = append(all, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(all...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()), signature.Variadic())
}

func (s *surface) addObject(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		s.add(name, "const", object.Type(), "=", object.Val().ExactString())
	case *types.Var:
		s.add(name, "var", unnamed(object.Type()))
	case *types.Func:
		s.add(name, unnamed(object.Type()))
		for p := range object.Signature().TypeParams().TypeParams() {
			s.add(name, "type parameter", p, p.Constraint())
		}
	case *types.TypeName:
		if object.IsAlias() && !isInternal(object.Type()) {
			s.add(name, "=", types.Unalias(object.Type()))
		} else {
			s.addType(name, types.Unalias(object.Type()))
		}
	}
}

func (s *surface) addType(name string, t types.Type) {
	switch under := t.Underlying().(type) {
	case *types.Struct:
		s.add(name, "struct")
		for i := range under.NumFields() {
			if field := under.Field(i); field.Embedded() && field.Exported() {
				s.add(name, "embeds", field.Type())
			} else if field.Exported() {
				s.add(name+"."+field.Name(), "field", strings.TrimSpace(fmt.Sprint(unnamed(field.Type()), " ", under.Tag(i))))
			}
		}
	case *types.Interface:
		// A further method would break those who implement it, so all are on one line.
		s.add(name, under)
		return
	default:
		s.add(name, "type", under)
	}
	named := t.(*types.Named)
	for method := range named.Methods() {
		if kind := "method"; method.Exported() {
			if _, ok := method.Signature().Recv().Type().(*types.Pointer); ok {
				kind = "pointer method"
			}
			s.add(name+"."+method.Name(), kind, unnamed(method.Type()))
		}
	}
}

func TestTheGoAPIIsAsRecorded(t *testing.T) {
	t.Parallel()
	s, packages := surface{aliases: map[string]string{}}, publicPackages()
	for _, p := range packages {
		for _, object := range exported(p) {
			if name, ok := object.(*types.TypeName); ok && isInternal(name.Type()) {
				s.aliases[types.Unalias(name.Type()).String()] = name.Type().String()
			}
		}
	}
	for _, p := range packages {
		for _, object := range exported(p) {
			s.addObject(p.Path()+"."+object.Name(), object)
		}
	}
	// A user only passes these on, from one of our packages to another.
	opaque := regexp.MustCompile(`\*internal/wire\.Local$|^(executor\.Ledger interface)\{.*`)
	for i, line := range s.lines {
		if s.lines[i] = opaque.ReplaceAllString(line, "$1 (opaque)"); strings.Contains(s.lines[i], "internal/") && !strings.Contains(line, `"/internal/`) {
			t.Errorf("a public signature names an internal type: %s", line)
		}
		s.lines[i] = strings.Join(strings.Fields(s.lines[i]), " ")
	}
	testcompat.Record(t, "go", s.lines)
}

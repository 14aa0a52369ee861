package rules_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
)

// The Spring starter has these rules a second time, in Java. Its VectorsTest plays the same files, so a rule that is
// changed in one language fails in the other. testdata/README.md describes them.

var update = flag.Bool("update", false, "write what the rules decide into the vectors")

func TestVectors(t *testing.T) {
	if *stories > 0 {
		must(t, os.WriteFile(generatedFile, []byte(generate(t, *stories)), 0o644))
	}
	for _, file := range glob(t, "testdata/*.txt") {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			text, cases := readCases(t, file)
			for _, c := range cases {
				t.Run(title(c), func(t *testing.T) {
					got, _ := play(t, c)
					if !*update && got != c {
						t.Errorf("%s\nIf that is meant, run this test with -update, and change the Java code to match.", difference(c, got))
					}
					c = got
				})
				text += c
			}
			if *update {
				must(t, os.WriteFile(file, []byte(text), 0o644))
			}
		})
	}
}

// An operation without a vector could be missing from the starter, or differ there, and no test would say so.
func TestEveryOperationHasANamedVector(t *testing.T) {
	used := map[string]bool{}
	for _, file := range slices.DeleteFunc(glob(t, "testdata/*.txt"), func(file string) bool { return file == filepath.FromSlash(generatedFile) }) {
		_, cases := readCases(t, file)
		for _, c := range cases {
			_, w := play(t, c)
			for _, name := range w.used {
				used[name] = true
			}
		}
	}
	for verb := range verbs {
		if !used[verb] {
			t.Errorf("no named vector has the step %q", verb)
		}
	}
	called := map[string]bool{"Lingers": true, "LimitKey": true} // only the Redis store asks the first, and LimitRow the second
	for _, file := range append(glob(t, "vectors_*_test.go"), glob(t, "../history/*.go")...) {
		ast.Inspect(parse(t, file), func(n ast.Node) bool {
			if s, ok := n.(*ast.SelectorExpr); ok {
				called[s.Sel.Name] = true
			}
			return true
		})
	}
	for _, file := range slices.DeleteFunc(glob(t, "*.go"), func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		for _, decl := range parse(t, file).Decls {
			switch f, ok := decl.(*ast.FuncDecl); {
			case !ok || !f.Name.IsExported():
			case f.Name.Name == "Apply" && f.Recv != nil:
				receiver := f.Recv.List[0].Type
				if pointer, ok := receiver.(*ast.StarExpr); ok {
					receiver = pointer.X
				}
				if op := fmt.Sprint("*rules.", receiver); !used[op] {
					t.Errorf("no named vector applies a %s", op)
				}
			case !called[f.Name.Name]:
				t.Errorf("no step of the vectors calls %s, of %s", f.Name, file)
			}
		}
	}
}

// readCases returns what comes before a file's first case, and then the text of each.
func readCases(t *testing.T, file string) (heading string, cases []string) {
	text, err := os.ReadFile(file)
	must(t, err)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "== ") {
			cases = append(cases, "")
		}
		if len(cases) == 0 {
			heading += line
		} else {
			cases[len(cases)-1] += line
		}
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no case", file)
	}
	return heading, cases
}

func title(c string) string { return c[len("== "):strings.IndexByte(c, '\n')] }

// play returns the case with what the rules decide under each of its steps.
func play(t *testing.T, c string) (got string, w *world) {
	synctest.Test(t, func(t *testing.T) { // the budget's steps wait for a turn that does not come
		w = newWorld(t)
		for line := range strings.Lines(c) {
			switch {
			case strings.HasPrefix(line, " "):
			case strings.HasPrefix(line, "== "), strings.HasPrefix(line, "#"), line == "\n":
				got += line
			default:
				got += line + w.step(strings.TrimSuffix(line, "\n"))
			}
		}
	})
	return got, w
}

func difference(want, got string) string {
	wanted, gotten := strings.Split(want, "\n"), strings.Split(got, "\n")
	i := 0
	for i < min(len(wanted), len(gotten))-1 && wanted[i] == gotten[i] {
		i++
	}
	return fmt.Sprintf("after\n%s\nthe file has\n%s\nand the rules give\n%s", strings.Join(wanted[max(0, i-8):i], "\n"), wanted[i], gotten[i])
}

var (
	stepForm = regexp.MustCompile(`^(?:(\d+)x )?(\+?)(\w+) (.+)$`)
	repeated = regexp.MustCompile(`<(\d+)\*([^<>]+)>`)
)

// step takes one step, and returns its indented lines.
func (w *world) step(line string) string {
	m := stepForm.FindStringSubmatch(line)
	if m == nil || verbs[m[3]] == nil {
		w.t.Fatalf("%q is no step", line)
	}
	times, _ := strconv.Atoi(m[1])
	argument := repeated.ReplaceAllStringFunc(m[4], func(text string) (whole string) {
		m := repeated.FindStringSubmatch(text)
		n, _ := strconv.Atoi(m[1])
		if !strings.Contains(m[2], "$") {
			return strings.Repeat(m[2], n)
		}
		for i := range n {
			whole += strings.ReplaceAll(m[2], "$", strconv.Itoa(i+1))
		}
		return whole
	})
	w.together, w.used = m[2] == "+", append(w.used, m[3])
	for i := range max(times, 1) {
		w.said = ""
		verbs[m[3]](w, []byte(strings.ReplaceAll(argument, "$", strconv.Itoa(i+1))))
	}
	return w.said
}

// say adds a line under the step, unless the value is empty.
func (w *world) say(label string, value any) {
	if value = w.plain(value); !empty(value) {
		w.said += "  " + label + " " + abbreviate(w.encode(value)) + "\n"
	}
}

func (w *world) encode(value any) string {
	var text strings.Builder
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	must(w.t, out.Encode(value))
	return strings.TrimSuffix(text.String(), "\n")
}

// decode refuses a field that it does not know, so that a slip in a vector cannot pass for a test.
func (w *world) decode(text []byte, into any) {
	in := json.NewDecoder(bytes.NewReader(text))
	in.DisallowUnknownFields()
	in.UseNumber()
	if err := in.Decode(into); err != nil {
		w.t.Fatalf("%.200s: %v", text, err)
	}
}

// plain returns a value as JSON has it, with no empty field, and with each field's name as Java would spell it.
func (w *world) plain(value any) (tree any) {
	w.decode([]byte(w.encode(value)), &tree)
	return tidy(tree)
}

func tidy(tree any) any {
	switch tree := tree.(type) {
	case []any:
		for i := range tree {
			tree[i] = tidy(tree[i])
		}
	case map[string]any:
		fields := map[string]any{}
		for name, value := range tree {
			if value = tidy(value); !empty(value) {
				fields[strings.ToLower(name[:1])+strings.Replace(name[1:], "ID", "Id", 1)] = value
			}
		}
		return fields
	}
	return tree
}

func empty(tree any) bool {
	switch tree := tree.(type) {
	case []any:
		return len(tree) == 0
	case map[string]any:
		return len(tree) == 0
	}
	return tree == nil || tree == false || tree == "" || tree == json.Number("0")
}

// abbreviate writes a long run of one character as a step may: <300*x>.
func abbreviate(text string) string {
	var short strings.Builder
	for text != "" {
		c := string([]rune(text[:min(len(text), 4)])[0])
		rest := strings.TrimLeft(text, c)
		if n := (len(text) - len(rest)) / len(c); n >= 20 {
			fmt.Fprintf(&short, "<%d*%s>", n, c)
		} else {
			short.WriteString(text[:n*len(c)])
		}
		text = rest
	}
	return short.String()
}

func glob(t *testing.T, pattern string) []string {
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return files
}

func parse(t *testing.T, file string) *ast.File {
	f, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
	must(t, err)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

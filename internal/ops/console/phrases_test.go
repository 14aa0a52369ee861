package console

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
)

// formatAt tells which argument is the format, for the functions that make a phrase in any package, and for those that
// do in one.
var formatAt = map[string]int{
	"phrase.New": 0, "phrase.Errorf": 0, "phrase.Known": 0, "api.Errorf": 1,
	"api: Errorf": 1, "apierror.Errorf": 1,
	"tasklist: faultAt": 1, "tasklist: invalid": 1, "tasklist: d.fault": 1, "tasklist: d.warn": 1, "tasklist: r.fault": 1, "tasklist: sorted.fault": 1,
}

// phrasesInUse returns the place of each format in the module's source.
func phrasesInUse(t *testing.T) map[string]string {
	used, positions := map[string]string{}, token.NewFileSet()
	for _, pattern := range []string{"../../*/*.go", "../../*/*/*.go", "../../*/*/*/*.go", "../../../pkg/*/*.go", "../../../dispatcher/*.go"} {
		paths, _ := filepath.Glob(pattern) // it is well formed
		for _, path := range paths {
			// The command line's client is never behind a page.
			if strings.HasSuffix(path, "_test.go") || path == "../../ops/api/transport.go" || path == "../../ops/api/client.go" {
				continue
			}
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				call, ok := node.(*ast.CallExpr)
				if !ok {
					continue
				}
				name := types.ExprString(call.Fun)
				i, ok := formatAt[name]
				if !ok {
					i, ok = formatAt[file.Name.Name+": "+name]
				}
				if !ok || types.ExprString(call.Args[i]) == "format" {
					continue
				}
				place := positions.Position(call.Pos()).String()
				if format, ok := literal(call.Args[i]); ok {
					used[format] = place
				} else {
					t.Errorf("%s: write the format out, so that its translation can be checked", place)
				}
			}
		}
	}
	return used
}

func literal(e ast.Expr) (string, bool) {
	switch e := e.(type) {
	case *ast.BasicLit:
		text, err := strconv.Unquote(e.Value)
		return text, err == nil
	case *ast.BinaryExpr:
		left, leftOK := literal(e.X)
		right, rightOK := literal(e.Y)
		return left + right, leftOK && rightOK
	}
	return "", false
}

var verb = regexp.MustCompile(`%([^a-zA-Z%\[]*)(?:\[(\d)\])?([a-zA-Z%])`)

// verbs returns how a format shows each argument, by its number.
func verbs(format string) map[int]string {
	all, n := map[int]string{}, 0
	for _, m := range verb.FindAllStringSubmatch(format, -1) {
		if m[3] == "%" {
			continue
		}
		if n++; m[2] != "" {
			n, _ = strconv.Atoi(m[2])
		}
		all[n] = m[1] + m[3]
	}
	return all
}

func TestEveryPhraseIsTranslatedWithItsArguments(t *testing.T) {
	t.Parallel()
	used, hasWords := phrasesInUse(t), regexp.MustCompile(`[a-zA-Z]{2}`)
	if len(used) < 50 {
		t.Fatalf("found only %d phrases", len(used))
	}
	for _, c := range loadCatalogues()[1:] {
		for _, format := range slices.Sorted(maps.Keys(used)) {
			if c.phrases[format] == "" && hasWords.MatchString(format) {
				t.Errorf("%s: languages/%s/phrases lacks %s", used[format], c.Tag, strconv.Quote(format))
			}
		}
		for format, text := range c.phrases {
			if used[format] == "" {
				t.Errorf("%s: no code has the phrase %q", c.Tag, format)
			} else if !maps.Equal(verbs(format), verbs(text)) {
				t.Errorf("%s: %q has other arguments than %q", c.Tag, text, format)
			}
		}
	}
}

func TestRefusalsAreInThePagesLanguage(t *testing.T) {
	t.Parallel()
	service := empty()
	service.errors = map[string]error{"Task": api.Errorf(api.NotFound, "no list has the task %q", "<b>")}
	handler := New(service, writer)
	for language, want := range map[string]string{"en": `no list has the task "<b>"`, "zh-CN": `没有哪份清单包含任务 "<b>"`} {
		get := func(path string) *httptest.ResponseRecorder {
			request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			request.AddCookie(&http.Cookie{Name: languageCookie, Value: language})
			handler.ServeHTTP(answer, request)
			return answer
		}
		if page := get("/task?id=x").Body.String(); !strings.Contains(page, html.EscapeString(want)) {
			t.Errorf("the page lacks %s", want)
		}
		answer := get(api.Prefix + "task?taskId=x")
		var refusal api.Error
		if err := json.Unmarshal(answer.Body.Bytes(), &refusal); err != nil || refusal.Code != api.NotFound || refusal.Message != want {
			t.Errorf("a script got %s, want %s", answer.Body, want)
		}
	}
}

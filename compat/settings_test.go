package compat_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

func TestTheManualsSettings(t *testing.T) {
	t.Parallel()
	for _, s := range []struct{ page, folder, name string }{
		{"embedded.md", ".", "nacron.Config"},
		{"executor.md", "executor", "executor.Config"},
		{"dispatcher.md", "dispatcher", "dispatcher.Config"},
		{"dispatcher.md", "dispatcher", "dispatcher.Request"},
		{"console.md", "dispatcher", "dispatcher.ConsoleConfig"},
		{"nacos.md", "pkg/nacos", "nacos.Config"},
	} {
		_, typeName, _ := strings.Cut(s.name, ".")
		testcompat.Table(t, s.page, s.name, []string{"`" + s.name + "`", "Meaning"}, settings(s.folder, typeName))
	}
}

// settings returns a row for each comment in a struct, with the fields that follow it.
func settings(folder, typeName string) (rows [][]string) {
	docLink := regexp.MustCompile(`\[([\w.]+)\]`)
	for _, field := range fieldsOf(folder, typeName) {
		var names []string
		for _, name := range field.Names {
			if name.IsExported() {
				names = append(names, "`"+name.Name+"`")
			}
		}
		if names == nil {
			continue // it is no setting that a user can name
		}
		if field.Doc == nil && rows != nil {
			rows[len(rows)-1][0] += ", " + strings.Join(names, ", ")
			continue
		}
		meaning := docLink.ReplaceAllString(strings.Join(strings.Fields(field.Doc.Text()), " "), "`$1`")
		rows = append(rows, []string{strings.Join(names, ", "), meaning})
	}
	return rows
}

func fieldsOf(folder, typeName string) (fields []*ast.Field) {
	for _, file := range must(filepath.Glob(filepath.Join("..", folder, "*.go"))) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments))) {
			if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.Name == typeName {
				return spec.Type.(*ast.StructType).Fields.List
			}
		}
	}
	return nil
}

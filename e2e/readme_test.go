package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/nacron/nacron/pkg/task"
)

func fenced(t *testing.T, file, language string) []string {
	text, err := os.ReadFile(filepath.Join("..", file))
	if err != nil {
		t.Fatal(err)
	}
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	if len(blocks) != 1 {
		t.Fatalf("%s has %d blocks of %s, want 1", file, len(blocks), language)
	}
	return blocks
}

func TestTheReadmesFirstJobCompiles(t *testing.T) {
	for _, language := range []string{"go", "yaml"} {
		if !slices.Equal(fenced(t, "README.md", language), fenced(t, "README.zh-CN.md", language)) {
			t.Errorf("the two READMEs differ in their %s", language)
		}
	}
	program := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(program, []byte(fenced(t, "README.md", "go")[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("go", "build", "-o", os.DevNull, program).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	list, err := task.Parse("README.md", []byte(fenced(t, "README.md", "yaml")[0]))
	if err != nil || len(list.Problems) > 0 || len(list.Tasks) != 1 {
		t.Errorf("the list has %d tasks, the problems %v and the error %v", len(list.Tasks), list.Problems, err)
	}
}

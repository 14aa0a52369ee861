package health

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

// A message that is reworded where it is written would otherwise fall back to English, and no test would notice.
func TestEachKnownMessageIsStillWritten(t *testing.T) {
	module, continued := os.DirFS("../../.."), regexp.MustCompile(`"\s*\+\s*"`)
	var known string
	var others strings.Builder
	for _, root := range []string{"internal", "executor", "dispatcher", "pkg", "java/src/main"} {
		err := fs.WalkDir(module, root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || strings.HasSuffix(path, "_test.go") || (!strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, ".java")) {
				return err
			}
			content, err := fs.ReadFile(module, path)
			if text := continued.ReplaceAllString(string(content), ""); path == "internal/ops/health/words.go" {
				known = text
			} else {
				others.WriteString(text)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	formats := regexp.MustCompile(`Known\("(.*)"\),`).FindAllStringSubmatch(known, -1)
	if len(formats) < 20 {
		t.Fatalf("found only %d messages", len(formats))
	}
	between := regexp.MustCompile(`%[sw]|: |beta release|older version`) // the last two end errors that others wrap
	for _, format := range formats {
		for _, part := range between.Split(format[1], -1) {
			if !strings.Contains(others.String(), strings.TrimSpace(part)) {
				t.Errorf("no code writes %q, of %q", part, format[1])
			}
		}
	}
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/internal/tools/conformance"
	"github.com/nacron/nacron/internal/tools/doctor"
)

func commandLines(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" is also "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if lines = append(lines, fmt.Sprintf("%s --%s %s %q", path, f.Name, f.Value.Type(), f.DefValue)); f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s is also -%s", path, f.Name, f.Shorthand))
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandLines(sub)...)
	}
	return lines
}

// The other commands print the API's answers, or a task list, as their JSON.
func TestCommandsFlagsAndVariablesAreAsRecorded(t *testing.T) {
	lines := commandLines(newRootCommand())
	for name, report := range map[string]any{"doctor": doctor.Report{}, "conformance": conformance.Report{}, "version": versionInfo{},
		"backfill": backfillReport{}, "backfill --cancel": cancelReport{}, "publish": publishReport{}, "run": requestedRun{}} {
		lines = append(lines, testcompat.JSONFields("nacron "+name+" prints", reflect.TypeOf(report))...)
	}

	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, name := range regexp.MustCompile(`"(NACRON_\w+)"|"(GET /\w+)"`).FindAllStringSubmatch(string(source), -1) {
			if name[1] != "" {
				lines = append(lines, "variable "+name[1])
			} else {
				lines = append(lines, "route "+name[2])
			}
		}
	}
	testcompat.Record(t, "cli", lines)
}

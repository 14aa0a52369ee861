package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEveryCommandIsInAGroupAndInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRootCommand().Commands() {
		if (cmd.GroupID == "" && cmd.Name() != "version") || !strings.Contains(string(manual), "`nacron "+cmd.Name()) {
			t.Errorf("%s is in no group of the help, or not in docs/reference/cli.md", cmd.Name())
		}
		if cmd.Flags().Lookup("url") == nil {
			continue // another page has its flags
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !strings.Contains(string(manual), "--"+f.Name) {
				t.Errorf("docs/reference/cli.md lacks %s --%s", cmd.Name(), f.Name)
			}
		})
	}
}

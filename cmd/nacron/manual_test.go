package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryCommandLineInTheManualIsAccepted(t *testing.T) {
	var (
		shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
		invocation = regexp.MustCompile(`(?m)(?:^|\(|\.\.\. )nacron ((?:'[^']*'|"[^"]*"|[^'"#&|>)\n])*)`)
		word       = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	)
	pages, _ := filepath.Glob("../../docs/*/*.md")
	lines := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range shellBlock.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
			for _, line := range invocation.FindAllStringSubmatch(block[1], -1) {
				lines++
				args := word.FindAllString(line[1], -1)
				for i := range args {
					args[i] = strings.Trim(args[i], `'"`)
				}
				if err := parseOnly(args); err != nil {
					t.Errorf("%s: nacron %s: %v", page, line[1], err)
				}
			}
		}
	}
	if lines < 40 {
		t.Errorf("found only %d command lines", lines)
	}
}

func parseOnly(args []string) error {
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if err := cmd.ValidateArgs(cmd.Flags().Args()); err != nil {
		return err
	}
	return cmd.ValidateRequiredFlags()
}

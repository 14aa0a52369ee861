package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nacron/nacron/internal/testkit/testcompat"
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

func TestTheManualsCommandsAndFlags(t *testing.T) {
	commands := runnable(newRootCommand())
	var rows [][]string
	flags := map[string][][]string{}
	var callers []string
	for _, cmd := range commands {
		rows = append(rows, []string{"`" + cmd.CommandPath() + "`", cmd.Short + "."})
		flags[cmd.CommandPath()] = flagRows(cmd)
		if cmd.Flags().Lookup("url") != nil {
			callers = append(callers, cmd.CommandPath())
		}
	}
	testcompat.Table(t, "cli.md", "commands", []string{"Command", "Use it to"}, rows)

	// A flag that is the same in all commands of a group is listed once, for the group.
	header := []string{"Flag", "Meaning"}
	for _, group := range []struct {
		name     string
		commands []string
	}{
		{"call a dispatcher", callers},
		{"are about timers", slices.DeleteFunc(slices.Clone(callers), func(name string) bool { return !strings.HasPrefix(name, "nacron timers ") })},
		{"make a cutover", []string{"nacron cutover rehearse", "nacron cutover start", "nacron cutover undo"}},
		{"connect to Nacos", []string{"nacron serve", "nacron doctor", "nacron alerts test", "nacron agent", "nacron bridge xxl-job"}},
		{"read the lists", []string{"nacron serve", "nacron doctor", "nacron alerts test"}},
	} {
		shared := slices.Clone(flags[group.commands[0]])
		for _, name := range group.commands {
			shared = slices.DeleteFunc(shared, func(row []string) bool { return !hasRow(flags[name], row) })
		}
		for _, name := range group.commands {
			flags[name] = slices.DeleteFunc(flags[name], func(row []string) bool { return hasRow(shared, row) })
		}
		testcompat.Table(t, "cli.md", "flags of the commands that "+group.name, header, shared)
	}
	for name, own := range flags {
		if len(own) > 0 {
			testcompat.Table(t, "cli.md", name, header, own)
		}
	}
}

// runnable returns the commands at the ends of the tree.
func runnable(cmd *cobra.Command) (found []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, sub := range cmd.Commands() {
		found = append(found, runnable(sub)...)
	}
	return found
}

func flagRows(cmd *cobra.Command) (rows [][]string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := "`" + strings.TrimSpace("--"+f.Name+" "+value) + "`"
		if f.Shorthand != "" {
			name += ", `-" + f.Shorthand + "`"
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			usage += fmt.Sprintf(" (default `%s`)", f.DefValue)
		}
		rows = append(rows, []string{name, usage})
	})
	return rows
}

func hasRow(rows [][]string, row []string) bool {
	return slices.ContainsFunc(rows, func(other []string) bool { return slices.Equal(other, row) })
}

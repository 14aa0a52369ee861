package main

import (
	"encoding/json"
	"fmt"
	"github.com/spf13/cobra"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/nacron/nacron/internal/base/escape"
)

// printable escapes whatever a terminal would obey rather than show, except
// for line ends and tabs.
func printable(text string) string {
	return escape.Unless(func(r rune) bool { return strconv.IsGraphic(r) || r == '\n' || r == '\t' }, text)
}

var lineEscapes = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// singleLine is printable text that cannot pass for a further row or column.
func singleLine(text string) string { return lineEscapes.Replace(printable(text)) }

// clipped shortens text to a number of a terminal's columns.
func clipped(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	var b strings.Builder
	for g := uniseg.NewGraphemes(text); g.Next(); b.WriteString(g.Str()) {
		if width -= g.Width(); width < len("...") {
			break
		}
	}
	return b.String() + "..."
}

// indented is printable text of any number of lines, none of which can pass for one of ours.
func indented(text string) string {
	return "  " + strings.ReplaceAll(printable(strings.TrimRight(text, "\n")), "\n", "\n  ") + "\n"
}

// printResult prints a command's result: the value with --json, and otherwise the text, which is already printable.
func printResult(cmd *cobra.Command, asJSON bool, value any, text string) error {
	if asJSON {
		return printSafeJSON(cmd.OutOrStdout(), value)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// printSafeJSON prints indented JSON that holds nothing which a terminal would obey.
func printSafeJSON(w io.Writer, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	// JSON lets DEL, the C1 controls and direction overrides through unescaped.
	out := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if r == '\n' || strconv.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(out, '\n'))
	return err
}

// terminalWidth is 0 for a stream that is not a terminal.
func terminalWidth(stream any) int {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

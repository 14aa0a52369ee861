package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// printable escapes whatever a terminal would obey rather than show, except
// for line ends and tabs.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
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

// textTable lines up its rows by their width on a terminal, which text/tabwriter gets wrong for Chinese.
type textTable [][]string

func (t *textTable) add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = singleLine(cell)
	}
	*t = append(*t, row)
}

// field adds a label and its value, if it has one.
func (t *textTable) field(label, value string) {
	if value != "" {
		t.add(label+":", value)
	}
}

func (t textTable) String() string {
	widths := map[int]int{}
	for _, row := range t {
		for i, cell := range row[:len(row)-1] {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	var b strings.Builder
	for _, row := range t {
		var line string
		for i, cell := range row {
			line += cell + strings.Repeat(" ", max(widths[i]+2-uniseg.StringWidth(cell), 0))
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

// section is a blank line and the table, or nothing if it has only its heading.
func (t textTable) section() string {
	if len(t) < 2 {
		return ""
	}
	return "\n" + t.String()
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

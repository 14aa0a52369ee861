package agent

import (
	"io"
	"log/slog"
	"strings"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/wire"
)

const (
	// maxLineBytes is how much is held back for want of a line's end.
	maxLineBytes = 16 << 10
	// The agent's own log takes this much of an attempt's output, so that an endless one does not fill the disk.
	maxCopiedLines, maxCopiedBytes = 10_000, 1 << 20
	// maxLastBytes is how much of the last line goes into an error.
	maxLastBytes = 300
)

// output makes the run's log of what a command writes, as it is but for secrets. It is for one goroutine at a time.
type output struct {
	mask *mask
	kept io.Writer
	own  *slog.Logger
	// pending has no line end. A secret may be split between two writes, so nothing is shown before its line is whole.
	pending, last string
	// lines and bytes count what own has had, and cut says that it has missed something since.
	lines, bytes int
	cut          bool
}

func newOutput(m *mask, kept io.Writer, own *slog.Logger) *output {
	return &output{mask: m, kept: kept, own: own}
}

func (o *output) Write(data []byte) (int, error) {
	text := o.mask.hide(o.pending + string(data))
	end := strings.LastIndexAny(text, "\r\n") + 1
	if len(text)-end > maxLineBytes+o.mask.longest {
		end = len(text) - o.mask.longest - 1
		for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[end]); back++ {
			end--
		}
	}
	o.show(text[:end])
	o.pending = text[end:]
	return len(data), nil
}

// show takes text that is masked. It leaves only what every database stores and every page shows.
func (o *output) show(text string) {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	_, _ = io.WriteString(o.kept, text) // it cannot fail
	if trimmed := strings.TrimSpace(text); trimmed != "" {
		o.last = trimmed[strings.LastIndexAny(trimmed, "\r\n")+1:]
	}
	for line := range strings.FieldsFuncSeq(text, isLineEnd) {
		if o.lines >= maxCopiedLines || o.bytes >= maxCopiedBytes {
			o.cut = true
			return
		}
		o.lines, o.bytes = o.lines+1, o.bytes+len(line)
		o.own.Info("output", "line", line)
	}
}

// line shows text that is whole, and ends its last line.
func (o *output) line(text string) {
	if text != "" {
		o.show(o.mask.hide(strings.TrimSuffix(text, "\n")) + "\n")
	}
}

// note adds a line of the agent's own.
func (o *output) note(text string) { o.line("nacron: " + text) }

// flush shows what is held back, and returns the last line that was not empty.
func (o *output) flush() (last string) {
	o.line(o.pending)
	o.pending, last = "", wire.Abridge(o.last, maxLastBytes)
	if o.cut {
		o.note("the output is too long for the agent's own log, which has only its start")
		o.cut = false
	}
	return last
}

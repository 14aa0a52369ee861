package edit

import (
	"strings"

	"github.com/nacron/nacron/internal/base/pattern"
)

// entryTexts is a list's text in parts that can be told apart in another version of it.
type entryTexts struct {
	order []entryKey
	texts map[entryKey]string
}

type entryKey struct {
	kind entryKind
	// name is a task's ID or a top-level key. Comments have that of the entry after them.
	name string
	// nth counts from 1 among the parts that are otherwise alike.
	nth int
}

type entryKind uint8

const (
	topLevelKey entryKind = iota + 1
	taskEntry
	// comments are the comments and empty lines between two entries.
	comments
)

var (
	keyName  = pattern.Lazy(`^\x{feff}?["']?([^\s"':]*)`)
	taskID   = pattern.Lazy(`(?m)^([^#\n]*?)\btaskId["']?:\s*["']?([^\s"',}]+)`)
	listItem = pattern.Lazy(`^ *-(\s|$)`)
)

// cut goes by indentation alone, since a text that is being typed need not be YAML yet. A list in brackets, or in JSON,
// is then one long part.
func cut(text string) entryTexts {
	if text != "" && !strings.HasSuffix(text, "\n") {
		if strings.Contains(text, "\r\n") {
			text += "\r"
		}
		text += "\n"
	}
	parts, counts := entryTexts{texts: map[entryKey]string{}}, map[entryKey]int{}
	add := func(kind entryKind, name, text string) {
		if key := (entryKey{kind: kind, name: name}); text != "" {
			counts[key]++
			key.nth = counts[key]
			parts.order, parts.texts[key] = append(parts.order, key), text
		}
	}

	// The entry that is being read is text[start:end], and has the comments from gap.
	var gap, start, end, offset int
	kind, section, itemIndent := topLevelKey, "", -1
	finish := func() {
		name := section
		if kind == taskEntry {
			name = idOf(text[start:end])
		}
		add(comments, name, text[gap:start])
		add(kind, name, text[start:end])
		gap, start = end, offset
	}
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(line)
		indent, item := len(line)-len(strings.TrimLeft(line, " ")), listItem().MatchString(line)
		if content == "" || content[0] == '#' {
			offset += len(line)
			continue
		}
		switch {
		case item && section == "tasks" && (itemIndent < 0 || indent == itemIndent):
			finish()
			kind, itemIndent = taskEntry, indent
		case indent == 0 && !item:
			finish()
			kind, section, itemIndent = topLevelKey, keyName().FindStringSubmatch(line)[1], -1
		}
		offset += len(line)
		end = offset
	}
	finish()
	add(comments, "", text[gap:])
	return parts
}

// idOf takes the taskId that is least far in, since params may have one too.
func idOf(entry string) (id string) {
	least := len(entry)
	for _, m := range taskID().FindAllStringSubmatch(entry, -1) {
		if len(m[1]) < least {
			least, id = len(m[1]), m[2]
		}
	}
	return id
}

package edit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// merge applies to theirs the edit that made mine out of base. Where both have changed the same lines it keeps my version
// of that entry, and names the entry among the conflicts.
//
// It goes by entry, and by line only within one. Tasks are much alike, so a merge of the whole text by line could put a
// changed field in the wrong task, and would take neighbours on a line each for a conflict.
func merge(base, mine, theirs string) (merged string, conflicts []string) {
	crlf := strings.Contains(theirs, "\r\n")
	if crlf != strings.Contains(base, "\r\n") { // their editor has changed every line's end
		ending := map[bool]string{false: "\n", true: "\r\n"}[crlf]
		convert := strings.NewReplacer("\r\n", ending, "\n", ending)
		base, mine = convert.Replace(base), convert.Replace(mine)
	}
	b, m, t := cut(base), cut(mine), cut(theirs)
	order := interleave(t, m)
	if reordered(b, m) && !reordered(b, t) {
		order = interleave(m, t)
	}
	var text strings.Builder
	for _, key := range order {
		part, ok := mergeEntry(b.texts[key], m.texts[key], t.texts[key])
		if name := cmp.Or(key.name, "tasks"); !ok && !slices.Contains(conflicts, name) {
			conflicts = append(conflicts, name)
		}
		text.WriteString(part)
	}
	return text.String(), conflicts
}

// mergeEntry takes an entry that a version lacks as empty.
func mergeEntry(base, mine, theirs string) (text string, ok bool) {
	switch {
	case mine == base:
		return theirs, true
	case theirs == base, theirs == mine:
		return mine, true
	case base == "", mine == "", theirs == "":
		return mine, false
	}
	if edits, ok := udiff.Merge(udiff.Lines(base, theirs), udiff.Lines(base, mine)); ok {
		if text, err := udiff.Apply(base, edits); err == nil {
			return text, true
		}
	}
	return mine, false
}

// interleave returns the keys of both, in the order of the first. One that only the second has follows what it follows there.
func interleave(first, second entryTexts) []entryKey {
	after := map[entryKey][]entryKey{}
	var shared entryKey
	for _, key := range second.order {
		if first.texts[key] != "" {
			shared = key
		} else {
			after[shared] = append(after[shared], key)
		}
	}
	var order []entryKey
	waiting := after[entryKey{}]
	for _, key := range first.order {
		// They wait for the tasks that only the first has there, since a top-level key among them would end "tasks".
		if second.texts[key] != "" || key.kind == topLevelKey {
			order, waiting = append(order, waiting...), nil
		}
		order, waiting = append(order, key), append(waiting, after[key]...)
	}
	return append(order, waiting...)
}

// reordered reports whether the entries that both have are in another order.
func reordered(a, b entryTexts) bool {
	shared := func(own, other entryTexts) []entryKey {
		return slices.DeleteFunc(slices.Clone(own.order), func(key entryKey) bool { return other.texts[key] == "" })
	}
	return !slices.Equal(shared(a, b), shared(b, a))
}

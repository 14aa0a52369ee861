package agent

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// minSecretBytes spares a log the loss of every "1" or "prod" because a variable has that value.
const minSecretBytes = 6

// mask hides secrets that a command or a server repeats, as a script does under "set -x".
type mask struct {
	// forms are longest first, so that one which holds another is hidden whole.
	forms   []string
	longest int
}

func newMask(secrets []string) *mask {
	m := &mask{}
	for _, secret := range secrets {
		// Output is masked line by line.
		for _, line := range strings.FieldsFunc(secret, isLineEnd) {
			if line = strings.TrimSpace(line); len(line) >= minSecretBytes {
				quoted, _ := json.Marshal(line) // text always encodes
				m.forms = append(m.forms, line, string(quoted[1:len(quoted)-1]), url.QueryEscape(line))
			}
		}
	}
	slices.SortFunc(m.forms, func(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) })
	if m.forms = slices.Compact(m.forms); len(m.forms) > 0 {
		m.longest = len(m.forms[0])
	}
	return m
}

func (m *mask) hide(text string) string {
	for _, form := range m.forms {
		text = strings.ReplaceAll(text, form, "***")
	}
	return text
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

package tasklist

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/phrase"
)

// jsonReader builds the tree of a text that is known to be valid JSON. json.Decoder's tokens are far slower.
type jsonReader struct {
	// rest is what has not been read, and line is the line at its start.
	rest         []byte
	line, values int
	// tasks, if it is set, takes the items of the top-level "tasks".
	tasks *packed
}

func readJSON(text []byte, tasks *packed) (value, error) {
	r := jsonReader{rest: text, line: 1, tasks: tasks}
	return r.read(0, nil)
}

// next skips to the next value or closing bracket, and returns its first byte.
func (r *jsonReader) next() byte {
	for ; ; r.rest = r.rest[1:] {
		switch c := r.rest[0]; c {
		case '\n':
			r.line++
		case ' ', '\t', '\r', ',', ':':
		default:
			return c
		}
	}
}

// read puts the items of a list in into, if that is set, and not in the tree.
func (r *jsonReader) read(depth int, into *packed) (value, error) {
	first := r.next()
	if r.values++; r.values > maxValues {
		return value{}, faultAt(r.line, "the list has more than %d keys and values; split it", maxValues)
	}
	v := value{line: r.line}
	switch first {
	case '"':
		v.kind, v.text = kindText, r.readString()
		return v, nil
	case 'n':
		r.readWord()
		return v, nil
	case 't', 'f':
		v.kind, v.text = kindBool, r.readWord()
		return v, nil
	case '{':
		v.kind, into = kindMap, nil
	case '[':
		v.kind = kindList
	default:
		v.kind, v.text = kindPlain, r.readWord()
		return v, nil
	}
	if depth == maxDepth {
		return v, tooDeep(v.line)
	}
	for r.rest = r.rest[1:]; r.next() != '}' && r.next() != ']'; {
		var tasks *packed
		if n := len(v.items); depth == 0 && v.kind == kindMap && n%2 == 1 && v.items[n-1].text == "tasks" {
			tasks = r.tasks
		}
		switch item, err := r.read(depth+1, tasks); {
		case err != nil:
			return v, err
		case into != nil:
			into.add(item)
		default:
			v.items = append(v.items, item)
		}
	}
	r.rest = r.rest[1:]
	return v, nil
}

func (r *jsonReader) readWord() string {
	end := bytes.IndexAny(r.rest, " \t\r\n,]}")
	if end < 0 {
		end = len(r.rest)
	}
	word := r.rest[:end]
	r.rest = r.rest[end:]
	return string(word)
}

func (r *jsonReader) readString() string {
	end, escapes := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end, escapes = end+1, true
		}
	}
	quoted := r.rest[:end+1]
	if r.rest = r.rest[end+1:]; !escapes {
		return string(quoted[1:end])
	}
	return unescape(quoted)
}

func unescape(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text) // It is valid.
	return text
}

// checkJSON names the line and the likely cause of a syntax error.
func checkJSON(text []byte) error {
	syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !bad {
		return nil
	}
	before, from := text[:max(syntax.Offset-1, 0)], text[max(syntax.Offset-1, 0):]
	var cause error = syntax
	switch r, _ := utf8.DecodeRune(from); {
	case r >= utf8.RuneSelf && lookalikeHint(string(r)) != nil:
		cause = lookalikeHint(string(r))
	case r >= utf8.RuneSelf && r != utf8.RuneError: // The decoder would show its first byte as a character.
		cause = phrase.New("unexpected character %s", quote(string(r)))
	case (r == '}' || r == ']') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		before, cause = bytes.TrimSpace(before), phrase.New("remove the comma after the last item")
	case r == '#' || bytes.HasPrefix(from, []byte("//")) || bytes.HasPrefix(from, []byte("/*")):
		cause = phrase.New("JSON has no comments; remove this one")
	case r == '`':
		cause = phrase.New("remove the Markdown fence around the config")
	}
	return faultAt(bytes.Count(before, newline)+1, "invalid JSON: %s", cause)
}

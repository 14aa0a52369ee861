package tasklist

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var newline = []byte("\n")

// document is the tree of a list. The items under its "tasks" go on in moreTasks.
type document struct {
	root      value
	moreTasks packed
}

// readDocument turns the bytes of a list into its tree. Its errors are Problems.
func readDocument(data []byte) (d document, err error) {
	if len(data) > MaxListBytes {
		return d, faultAt(0, "the list is larger than %d MiB; split it", MaxListBytes>>20)
	}
	text, err := readText(data)
	if err != nil {
		return d, err
	}
	// The YAML parser refuses some JSON: surrogate pairs, long keys, a raw DEL.
	if json.Valid(text) {
		d.root, err = readJSON(text, &d.moreTasks)
		return d, err
	}
	return readYAML(text, pieceBytes)
}

// readText returns data as UTF-8 with "\n" for line ends.
func readText(data []byte) (text []byte, err error) {
	// Every byte-order mark starts with a byte past ASCII. A text without one need not be copied.
	if text = data; len(data) > 0 && data[0] >= utf8.RuneSelf {
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return nil, faultAt(0, "it is not text: %v", err)
		}
	}
	if bytes.ContainsRune(text, '\r') {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), newline), []byte("\r"), newline)
	}
	if utf8.Valid(text) && !bytes.ContainsRune(text, 0) {
		return text, nil
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.ContainsRune(line, 0) {
			break
		}
	}
	return nil, faultAt(number, "this line is not in the UTF-8 encoding; save the file as UTF-8")
}

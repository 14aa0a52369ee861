package task

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var newline = []byte("\n")

// readDocument turns the bytes of a list into its tree. Its errors are Problems.
func readDocument(data []byte) (value, error) {
	if len(data) > MaxListBytes {
		return value{}, faultAt(0, "the list is larger than %d MiB; split it", MaxListBytes>>20)
	}
	text, err := readText(data)
	if err != nil {
		return value{}, err
	}
	// The YAML parser refuses some JSON: surrogate pairs, long keys, a raw DEL.
	if json.Valid(text) {
		return readJSON(text)
	}
	return readYAML(text)
}

// readText returns data as UTF-8 with "\n" for line ends.
func readText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, faultAt(0, "it is not text: %v", err)
	}
	if bytes.ContainsRune(text, '\r') {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), newline), []byte("\r"), newline)
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.ContainsRune(line, 0) {
			return nil, faultAt(number, "this line is not in the UTF-8 encoding; save the file as UTF-8")
		}
	}
	return text, nil
}

package tasklist

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// readYAML reads a list in pieces of that size, if it can.
func readYAML(text []byte, size int) (document, error) {
	// The parser builds its whole tree before anything can be counted in it.
	if countSeparators(text) > maxValues/2 {
		return document{}, faultAt(0, "the list has more than %d fields and items; split it", maxValues/2)
	}
	if p := cutList(text, size); len(p.texts) > 1 {
		if d, err := p.read(); !errors.Is(err, errBadCut) {
			return d, err
		}
	}
	return readWhole(text)
}

func readWhole(text []byte) (d document, err error) {
	root, err := decodeOne(text)
	if root != nil {
		d.root, err = newYAMLResolver().resolve(root, 0)
	}
	return d, err
}

// decodeOne returns the root of the one document in text, or nil if there is none.
func decodeOne(text []byte) (*yaml.Node, error) {
	input := &lineReader{text: text}
	documents, err := decodeRest(yaml.NewDecoder(input))
	switch {
	case err != nil:
		return nil, explainSyntax(text[:input.offset], err)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, faultAt(documents[1].Line, `a second YAML document starts here; remove the "---" and merge the two`)
	}
	return documents[0].Content[0], nil
}

// countSeparators counts the marks that can start a field or an item. Each
// gives at most a key and a value.
func countSeparators(text []byte) int {
	n := 0
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			n++
		case ':', '-', '?':
			if i+1 < len(text) && text[i+1] <= ' ' {
				n++
			}
		}
	}
	return n
}

// decodeRest returns the next two documents that are not empty.
func decodeRest(decoder *yaml.Decoder) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for len(documents) < 2 {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// lineReader hands out at most a line at a time, so that after a syntax error
// offset tells how far the parser had come.
type lineReader struct {
	text   []byte
	offset int
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.offset == len(r.text) {
		return 0, io.EOF
	}
	n := copy(p, r.text[r.offset:])
	if i := bytes.IndexByte(p[:n], '\n'); i >= 0 {
		n = i + 1
	}
	r.offset += n
	return n, nil
}

package task

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// jsonReader builds the tree of a text that is known to be valid JSON.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	// line is the line at offset.
	line   int
	offset int64
	values int
}

func readJSON(text []byte) (value, error) {
	r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	return r.read(0)
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], newline)
	r.offset = end
	if err != nil {
		return nil, faultAt(r.line, "invalid JSON: %v", err)
	}
	return token, nil
}

func (r *jsonReader) read(depth int) (value, error) {
	token, err := r.token()
	if err != nil {
		return value{}, err
	}
	if r.values++; r.values > maxValues {
		return value{}, faultAt(r.line, "the list has more than %d keys and values; split it", maxValues)
	}
	v := value{line: r.line}
	switch token := token.(type) {
	case string:
		v.kind, v.text = kindText, token
	case json.Number:
		v.kind, v.text = kindPlain, token.String()
	case bool:
		v.kind, v.text = kindBool, strconv.FormatBool(token)
	case json.Delim:
		if depth == maxDepth {
			return v, tooDeep(v.line)
		}
		v.kind = kindList
		if token == '{' {
			v.kind = kindMap
		}
		for r.decoder.More() {
			item, err := r.read(depth + 1)
			if err != nil {
				return v, err
			}
			v.items = append(v.items, item)
		}
		_, err = r.token()
	}
	return v, err
}

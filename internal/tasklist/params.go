package tasklist

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/names"
	"github.com/nacron/nacron/internal/base/pattern"
)

const maxParamsDepth = 32

var (
	// An underscore counts only between thousands, so that 2027_01 stays text.
	decimal = pattern.Lazy(`^([-+]?)(0|[1-9]\d*|[1-9]\d{0,2}(?:_\d{3})+)?(\.\d*)?([eE][-+]?\d+)?$`)
	based   = names.New(`^[-+]?0(x[\da-fA-F]+|o[0-7]+|b[01]+)$`, len("-0x")+64)
	endless = pattern.Lazy(`^[-+]?\.(?i:inf|nan)$`)
)

// jsonNumber respells a YAML number for JSON, digit for digit. One with a leading
// zero is no number: 010 is eight or ten by YAML version, and usually a code.
func jsonNumber(text string) (string, bool) {
	if text == "" || text[0] > '9' {
		return "", false
	}
	if based.MatchString(text) {
		n, _ := new(big.Int).SetString(text, 0)
		return n.String(), true
	}
	m := decimal().FindStringSubmatch(text)
	if m == nil || (m[2] == "" && len(m[3]) < 2) {
		return "", false
	}
	sign, whole, fraction := strings.TrimPrefix(m[1], "+"), strings.ReplaceAll(m[2], "_", ""), m[3]
	if fraction == "." {
		fraction = ".0"
	}
	return sign + cmp.Or(whole, "0") + fraction + m[4], true
}

// readParams returns v as compact JSON with sorted keys, and with the escapes of
// json.Marshal, so that it keeps its size inside a request. Its errors are Problems.
func readParams(v value) (json.RawMessage, error) {
	if v.kind == kindNull {
		return nil, nil
	}
	w := paramsWriter{line: v.line}
	if err := w.write(v, 0); err != nil {
		return nil, err
	}
	return w.out, nil
}

type paramsWriter struct {
	line int
	out  []byte
}

func (w *paramsWriter) write(v value, depth int) error {
	var err error
	switch v.kind {
	case kindInvalid:
		return faultAt(v.line, "params: %v", v.why)
	case kindNull:
		w.out = append(w.out, "null"...)
	case kindBool:
		w.out = append(w.out, strings.ToLower(v.text)...)
	case kindText:
		w.writeString(v.text)
	case kindPlain:
		if err := refuseOddSpace(v); err != nil {
			return err
		}
		if len(v.text) <= len("-.inf") && endless().MatchString(v.text) {
			return faultAt(v.line, "params: JSON has no %s; put it in quotes to pass it as text", v.text)
		}
		if number, ok := jsonNumber(v.text); ok {
			w.out = append(w.out, number...)
		} else {
			w.writeString(v.text)
		}
	case kindList, kindMap:
		switch {
		case depth == maxParamsDepth:
			return faultAt(v.line, "params are nested more than %d levels deep", maxParamsDepth)
		case v.kind == kindList:
			err = w.writeList(v, depth+1)
		default:
			err = w.writeMap(v, depth+1)
		}
	}
	if err == nil && len(w.out) > limits.MaxParamsBytes {
		return faultAt(w.line, "params are larger than %d KiB as JSON; pass a key to the data instead", limits.MaxParamsBytes>>10)
	}
	return err
}

// refuseOddSpace keeps a handler from getting the text "days: 7" where the number 7 was meant.
func refuseOddSpace(v value) error {
	if hint := separatingSpace(v); hint != nil {
		return faultAt(v.line, "%s: %s is read as text; %v, or put it in quotes", "params", quote(v.text), hint)
	}
	return nil
}

func (w *paramsWriter) writeString(text string) {
	quoted, _ := json.Marshal(text) // A string always marshals.
	w.out = append(w.out, quoted...)
}

func (w *paramsWriter) writeList(v value, depth int) error {
	w.out = append(w.out, '[')
	for i, item := range v.items {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if err := w.write(item, depth); err != nil {
			return err
		}
	}
	w.out = append(w.out, ']')
	return nil
}

func (w *paramsWriter) writeMap(v value, depth int) error {
	members := map[string]value{}
	for key, val := range v.pairs {
		if key.kind == kindInvalid {
			return w.write(key, depth)
		}
		if err := refuseOddSpace(key); err != nil {
			return err
		}
		if first, ok := members[key.text]; ok {
			return faultAt(key.line, "params: duplicate key %s, also on line %d", quote(key.text), first.line)
		}
		members[key.text] = val
	}
	w.out = append(w.out, '{')
	for i, key := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		w.writeString(key)
		w.out = append(w.out, ':')
		if err := w.write(members[key], depth); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	return nil
}

package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// Requests are written as JSON, not with the types of pkg/protocol, so that they have only the fields that a rule
// names. So are the answers that it wants: an object matches one with at least its fields, a list one with exactly its
// items, and a zero value matches null or a field that is absent.
type (
	object = map[string]any
	list   = []any
)

// condition is wanted in place of a value.
type condition struct {
	text  string
	holds func(got any) bool
}

// MarshalJSON describes a condition within the text of another.
func (c condition) MarshalJSON() ([]byte, error) { return encode("<" + c.text + ">"), nil }

var (
	present = condition{"set", func(got any) bool { return !isZero(got) }}
	absent  = condition{"absent or empty", isZero}
)

func between(low, high int64) condition {
	return condition{fmt.Sprintf("from %d to %d", low, high), func(got any) bool {
		number, _ := got.(json.Number)
		n, err := number.Int64()
		return (err == nil || got == nil) && low <= n && n <= high
	}}
}

func containing(part string) condition {
	return condition{fmt.Sprintf("a text with %q", part), func(got any) bool {
		text, _ := got.(string)
		return strings.Contains(text, part)
	}}
}

func oneOf(wants ...any) condition {
	return condition{"one of " + string(encode(wants)), func(got any) bool {
		return slices.ContainsFunc(wants, func(want any) bool { return compare("", want, got) == nil })
	}}
}

// including wants a list that has these items, among any others and in any order.
func including(wants ...any) condition {
	return condition{"a list that includes " + string(encode(wants)), func(got any) bool {
		items, _ := got.(list)
		return !slices.ContainsFunc(wants, func(want any) bool { return !slices.ContainsFunc(items, oneOf(want).holds) })
	}}
}

func without(wants ...any) condition {
	return condition{"a list with none of " + shown(encode(wants)), func(got any) bool {
		items, _ := got.(list)
		return !slices.ContainsFunc(items, oneOf(wants...).holds)
	}}
}

func not(want any) condition {
	return condition{"not " + string(encode(want)), func(got any) bool { return compare("", want, got) != nil }}
}

func isZero(value any) bool {
	switch v := value.(type) {
	case object:
		return len(v) == 0
	case list:
		return len(v) == 0
	}
	return value == nil || value == false || value == "" || value == json.Number("0")
}

type difference struct{ path, want, got string }

// compare returns the first place at which got, which is decoded JSON, is not as wanted.
func compare(path string, want, got any) *difference {
	differs := func(want string) *difference {
		if got == nil {
			return &difference{path, want, "nothing"}
		}
		return &difference{path, want, shown(encode(got))}
	}
	switch want := want.(type) {
	case condition:
		if !want.holds(got) {
			return differs(want.text)
		}
	case trigger:
		return compare(path, object(want), got)
	case object:
		fields, _ := got.(object)
		for _, name := range slices.SortedFunc(maps.Keys(want), statusFirst) {
			if d := compare(strings.TrimPrefix(path+"."+name, "."), want[name], fields[name]); d != nil {
				return d
			}
		}
	case list:
		items, isList := got.(list)
		if len(items) != len(want) || (!isList && got != nil) {
			d := differs(fmt.Sprintf("a list of %d: %s", len(want), shown(encode(want))))
			if isList {
				d.got = fmt.Sprintf("a list of %d", len(items))
			}
			return d
		}
		for i := range want {
			if d := compare(fmt.Sprintf("%s[%d]", path, i), want[i], items[i]); d != nil {
				return d
			}
		}
	default:
		if text := encode(want); !sameScalar(decode(text), got) {
			return differs(shown(text))
		}
	}
	return nil
}

// statusFirst has a failure name the field that says most.
func statusFirst(x, y string) int {
	key := strings.NewReplacer("status", "0", "outcome", "1").Replace
	return strings.Compare(key(x), key(y))
}

func sameScalar(want, got any) bool {
	x, wantsNumber := want.(json.Number)
	y, gotNumber := got.(json.Number)
	if wantsNumber && gotNumber {
		a, _, _ := big.ParseFloat(string(x), 10, 128, big.ToNearestEven)
		b, _, err := big.ParseFloat(string(y), 10, 128, big.ToNearestEven)
		return err == nil && a.Cmp(b) == 0
	}
	return want == got || (got == nil && isZero(want))
}

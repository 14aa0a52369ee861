package tasklist

import (
	"encoding/binary"

	"github.com/nacron/nacron/internal/base/phrase"
)

// packed holds a series of values in a tenth of the memory of their trees, and each distinct text once. The tasks
// that are read from it share those texts.
type packed struct {
	count int
	// data has a kind, a line, the number of a text and a count of items for each value, and then for its items.
	data    []byte
	texts   []string
	numbers map[string]int
	// reasons has the why of each invalid value, in turn.
	reasons []*phrase.Phrase
}

func (p *packed) add(v value) {
	if p.numbers == nil {
		p.numbers = map[string]int{}
	}
	p.count++
	p.write(v, 0)
}

// write gives a line as its distance from the parent's, which mostly takes one byte.
func (p *packed) write(v value, parentLine int) {
	number, known := p.numbers[v.text]
	if !known {
		number = len(p.texts)
		p.numbers[v.text], p.texts = number, append(p.texts, v.text)
	}
	if v.kind == kindInvalid {
		p.reasons = append(p.reasons, v.why)
	}
	for _, n := range [...]int{int(v.kind), v.line - parentLine, number, len(v.items)} {
		p.data = binary.AppendVarint(p.data, int64(n))
	}
	for _, item := range v.items {
		p.write(item, v.line)
	}
}

// all iterates over the values, in the order in which they were added. No more can be added after that.
func (p *packed) all(yield func(value) bool) {
	p.numbers = nil
	for rest := *p; len(rest.data) > 0; {
		if !yield(rest.take(0)) {
			return
		}
	}
}

func (p *packed) take(parentLine int) value {
	v := value{kind: kind(p.takeNumber()), line: parentLine + p.takeNumber(), text: p.texts[p.takeNumber()]}
	if v.kind == kindInvalid {
		v.why, p.reasons = p.reasons[0], p.reasons[1:]
	}
	v.items = make([]value, p.takeNumber())
	for i := range v.items {
		v.items[i] = p.take(v.line)
	}
	return v
}

func (p *packed) takeNumber() int {
	n, size := binary.Varint(p.data)
	p.data = p.data[size:]
	return int(n)
}

package tasklist

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/base/pattern"
)

// The parser's tree takes thirty times the size of its text, and comes only whole. So a long list is cut between its
// tasks, and each piece is parsed as a document of its own. The parser keeps anchors from one document to the next.
const (
	pieceBytes = 32 << 10
	// pieceStart goes before each piece but the first.
	pieceStart      = "---\ntasks:\n"
	pieceStartLines = 2
)

var (
	tasksKey = pattern.Lazy(`^tasks:( +#.*| *)\n`)
	// errBadCut is no fault of the list's, which has to be read whole.
	errBadCut = errors.New("the list cannot be read in pieces")
)

// pieces are a text, cut at lines that look like the start of a task. Only the parser can tell whether they are.
type pieces struct {
	texts [][]byte
	// keyLine is the line of "tasks:", and indent counts the spaces before each task's "-".
	keyLine, indent int
}

// cutList makes pieces of at least size bytes, but for the last.
func cutList(text []byte, size int) pieces {
	// The parser takes the first three for line ends, and a directive holds for one document only.
	for _, odd := range []string{"\u0085", "\u2028", "\u2029", "%TAG"} {
		if bytes.Contains(text, []byte(odd)) {
			return pieces{}
		}
	}
	p := pieces{indent: -1}
	start, offset, number := 0, 0, 0
scan:
	for line := range bytes.Lines(text) {
		number++
		content := bytes.TrimLeft(line, " ")
		indent, item := len(line)-len(content), bytes.HasPrefix(content, []byte("- ")) || string(content) == "-\n"
		switch {
		case len(content) == 0 || content[0] == '\n' || content[0] == '#':
		case p.keyLine == 0:
			if content[0] == 't' && tasksKey().Match(line) {
				p.keyLine = number
			}
		case item && p.indent < 0:
			p.indent = indent
		case p.indent < 0 || indent < p.indent || (indent == p.indent && !item):
			break scan
		case indent == p.indent && offset-start >= size:
			p.texts, start = append(p.texts, text[start:offset]), offset
		}
		offset += len(line)
	}
	p.texts = append(p.texts, text[start:])
	return p
}

// read returns what readWhole would, or errBadCut.
func (p pieces) read() (document, error) {
	var inputs []io.Reader
	for _, text := range p.texts {
		inputs = append(inputs, strings.NewReader(pieceStart), bytes.NewReader(text))
	}
	decoder, r := yaml.NewDecoder(io.MultiReader(inputs[1:]...)), newYAMLResolver()
	var d document
	var root *yaml.Node
	for i := range p.texts {
		var piece yaml.Node
		if decoder.Decode(&piece) != nil {
			return d, p.explain(i)
		}
		list, after := p.tasksIn(&piece, i)
		if list == nil {
			return d, errBadCut
		}
		if i == 0 {
			root = piece.Content[0]
			if err := r.resolveInto(&d.root, root.Content, 1); err != nil {
				return d, err
			}
			r.values++ // the root
			continue
		}
		r.linesAdded = i * pieceStartLines
		for _, n := range list.Content {
			v, err := r.resolve(n, 2)
			if err != nil {
				return d, err
			}
			d.moreTasks.add(v)
		}
		root.Content = append(root.Content, after...)
		if err := r.resolveInto(&d.root, after, 1); err != nil {
			return d, err
		}
	}
	if more, err := decodeRest(decoder); err != nil || len(more) > 0 {
		return d, p.explain(len(p.texts) - 1)
	}
	d.root.line = root.Line
	d.root = merge(root, d.root)
	return d, nil
}

// tasksIn returns a piece's tasks and the keys and values after them, or nil if the parser disagrees with the cuts.
func (p pieces) tasksIn(piece *yaml.Node, i int) (list *yaml.Node, after []*yaml.Node) {
	root := piece.Content[0]
	if root.Kind != yaml.MappingNode || root.Style != 0 || root.Anchor != "" {
		return nil, nil
	}
	at := 0
	if i == 0 {
		if at = len(root.Content) - 2; root.Content[at].Line != p.keyLine {
			return nil, nil
		}
	}
	list, after = root.Content[at+1], root.Content[at+2:]
	if list.Kind != yaml.SequenceNode || list.Style != 0 || (len(after) > 0 && i < len(p.texts)-1) {
		return nil, nil
	}
	return list, after
}

// explain returns the fault that the parser met in a piece, unless a cut was the cause. It reads the list again with
// empty lines in place of the pieces that were sound, but for those that may have an anchor.
func (p pieces) explain(faulty int) error {
	var text []byte
	for i, piece := range p.texts {
		if i > 0 && i < faulty-1 && !bytes.ContainsRune(piece, '&') {
			piece = bytes.Repeat(newline, bytes.Count(piece, newline))
		}
		text = append(text, piece...)
	}
	if _, err := decodeOne(text); err != nil {
		return err
	}
	return errBadCut
}

package handlerfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/nacron/nacron/internal/tasklist"
)

const (
	maxFileBytes = 4 << 20
	// maxHandlers keeps their names within an answer of the info route.
	maxHandlers = 2000
	// maxItems is for a handler's arguments, for its variables and for its headers.
	maxItems = 1000
	// maxTextBytes is below what Linux takes in one argument.
	maxTextBytes = 64 << 10
	// After maxProblems, no further handler is read.
	maxProblems = 100
)

var (
	variable = regexp.MustCompile(`^` + variableName + `$`)
	methods  = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	// ownHeaders are the agent's to set, as are those that start with Nacron-.
	ownHeaders = []string{"Idempotency-Key", "Content-Length", "Transfer-Encoding", "Connection"}
)

// Parse reads a file in YAML or JSON, which source names in the problems. If any of those is a fault, it returns no
// handlers: a file is taken whole or not at all.
func Parse(source string, data []byte) ([]Handler, []tasklist.Problem) {
	var r reader
	handlers := r.file(data)
	for i := range r.problems {
		r.problems[i].Source = source
	}
	slices.SortStableFunc(r.problems, func(x, y tasklist.Problem) int { return cmp.Compare(x.Line, y.Line) })
	if len(Faults(r.problems)) > 0 {
		return nil, r.problems
	}
	return handlers, r.problems
}

// Faults leaves out the warnings.
func Faults(problems []tasklist.Problem) []tasklist.Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p tasklist.Problem) bool { return p.Warning })
}

// reader gathers the problems. None quotes a URL or the value of a variable or a header, since they are logged.
type reader struct {
	// within starts the messages about the handler that is being read.
	within   string
	problems []tasklist.Problem
}

func (r *reader) add(problems ...tasklist.Problem) {
	for _, p := range problems {
		r.problems = append(r.problems, tasklist.Problem{Line: p.Line, Message: r.within + p.Message, Warning: p.Warning})
	}
}

func (r *reader) fault(at tasklist.Node, format string, args ...any) {
	r.add(tasklist.Problem{Line: at.Line(), Message: fmt.Sprintf(format, args...)})
}

func (r *reader) fields(n tasklist.Node, known ...string) map[string]tasklist.Node {
	fields, problems := n.Fields(known...)
	r.add(problems...)
	return fields
}

func (r *reader) file(data []byte) (handlers []Handler) {
	const none = `for none, write "handlers: {}"`
	if len(data) > maxFileBytes {
		r.fault(tasklist.Node{}, "the file is larger than %d MiB", maxFileBytes>>20)
		return nil
	}
	root, err := tasklist.ReadNode(data)
	if err != nil {
		p, _ := errors.AsType[tasklist.Problem](err)
		r.add(tasklist.Problem{Line: p.Line, Message: cmp.Or(p.Message, err.Error())})
		return nil
	}
	if root.IsNull() {
		r.fault(root, "the file is empty; %s", none)
		return nil
	}
	if top, _ := root.Fields("tasks"); !top["tasks"].IsNull() {
		r.fault(root, `"tasks" belongs in a task list, which dispatchers read; this file has only "handlers"`)
		return nil
	}
	entries := r.fields(root, "handlers")["handlers"]
	if entries.IsNull() && len(r.problems) == 0 {
		r.fault(root, `there is nothing under "handlers"; %s`, none)
	}
	lines := map[string]int{}
	for _, entry := range r.pairs("handlers", entries, maxHandlers) {
		r.within = ""
		name, err := entry[0].Name()
		switch {
		case len(r.problems) >= maxProblems && len(Faults(r.problems)) > 0:
			return nil
		case err != nil:
			r.fault(entry[0], "a handler's name: %v", err)
			continue
		case name == "*":
			r.fault(entry[0], `a handler cannot be named "*", which dispatchers read as any handler`)
		case lines[name] != 0:
			r.fault(entry[0], "the handler %q is also on line %d; rename one", name, lines[name])
		}
		r.within, lines[name] = fmt.Sprintf("handler %q: ", name), entry[0].Line()
		h := r.handler(entry[0], entry[1])
		h.Name, h.Line = name, lines[name]
		handlers = append(handlers, h)
	}
	return handlers
}

func (r *reader) pairs(field string, n tasklist.Node, most int) [][2]tasklist.Node {
	pairs, err := n.Pairs()
	if len(pairs) > most {
		pairs, err = nil, fmt.Errorf("there are %d; the limit is %d", len(pairs), most)
	}
	if err != nil {
		r.fault(n, "%s: %v", field, err)
	}
	return pairs
}

func (r *reader) handler(key, n tasklist.Node) (h Handler) {
	before := len(r.problems)
	fields := r.fields(n, "command", "dir", "env", "http", "idempotent")
	switch command, call := fields["command"], fields["http"]; {
	case command.IsNull() && call.IsNull():
		if len(r.problems) == before { // or else it is there, and misspelt
			r.fault(key, `it needs "command" or "http"`)
		}
	case call.IsNull():
		h.Command, h.Env = r.command(command), r.templates("env", fields["env"], checkVariable)
		if dir := fields["dir"]; !dir.IsNull() {
			h.Dir = r.text("dir", dir)
		}
	case !command.IsNull():
		r.fault(call, `it has both "command" and "http"; remove one`)
	case !fields["dir"].IsNull() || !fields["env"].IsNull():
		r.fault(key, `"dir" and "env" are only for a command`)
	default:
		h.HTTP = r.call(call)
	}
	if given := fields["idempotent"]; !given.IsNull() {
		var err error
		if h.Idempotent, err = given.Bool(); err != nil {
			r.fault(given, "idempotent: %v", err)
		}
	}
	return h
}

func (r *reader) text(field string, n tasklist.Node) string {
	text, err := n.Text()
	switch {
	case err != nil:
		r.fault(n, "%s: %v", field, err)
	case len(text) > maxTextBytes:
		r.fault(n, "%s: it has %d bytes; the limit is %d", field, len(text), maxTextBytes)
	case strings.ContainsRune(text, 0):
		r.fault(n, "%s: it cannot contain a zero byte", field)
	}
	return text
}

func (r *reader) command(n tasklist.Node) (words []string) {
	before := len(r.problems)
	items, isList := n.Items()
	if !isList {
		items = []tasklist.Node{n}
	}
	if len(items) > maxItems {
		r.fault(n, "command: it has %d items; the limit is %d", len(items), maxItems)
		return nil
	}
	for _, item := range items {
		word := r.text("command", item)
		if item.IsNull() && word == "" {
			r.fault(item, `command: YAML reads this item as empty; put quotes around a "#" or an empty argument`)
		}
		words = append(words, word)
	}
	switch {
	case len(r.problems) > before:
	case len(words) == 0 || words[0] == "":
		r.fault(n, "command: it names no program")
	case !isList && strings.ContainsAny(words[0], " \t\n"):
		r.fault(n, `command: no shell reads it, so write the program and its arguments as a list: [./backup.sh, --full], or [sh, -c, "..."]`)
	}
	r.add(n.Typing("command")...)
	return words
}

func (r *reader) call(n tasklist.Node) *Call {
	before := len(r.problems)
	fields := r.fields(n, "method", "url", "headers")
	c := &Call{Method: http.MethodPost, Headers: r.templates("headers", fields["headers"], checkHeader)}
	if method := fields["method"]; !method.IsNull() {
		if c.Method = strings.ToUpper(strings.TrimSpace(r.text("method", method))); !slices.Contains(methods, c.Method) {
			r.fault(method, "method: expected one of %s", strings.Join(methods, ", "))
		}
	}
	if address := fields["url"]; !address.IsNull() {
		c.URL = strings.TrimSpace(r.text("url", address))
		if err := checkURL(c.URL); err != nil {
			r.fault(address, "url: %v", err)
		}
	} else if len(r.problems) == before {
		r.fault(n, `"http" needs a "url"`)
	}
	return c
}

func checkURL(text string) error {
	switch u, err := url.Parse(text); {
	case strings.Contains(text, "${"):
		return errors.New("nothing is filled into a URL; params go in the body, and a secret in a header")
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.Contains(text, " "):
		return errors.New(`expected a URL such as "http://127.0.0.1:9000/warm", with any space written as %20`)
	case u.User != nil:
		return errors.New(`put the login in a header, as in Authorization: "Basic ${LOGIN}"`)
	}
	return nil
}

// templates reads a mapping. check returns the spelling by which two names are the same.
func (r *reader) templates(field string, n tasklist.Node, check func(name, value string) (string, error)) (all map[string]Template) {
	lines := map[string]int{}
	for _, pair := range r.pairs(field, n, maxItems) {
		name, value := r.text(field, pair[0]), r.text(field, pair[1])
		name, err := check(name, value)
		if err != nil {
			r.fault(pair[0], "%s: %v", field, err)
			continue
		}
		if lines[name] != 0 {
			r.fault(pair[0], "%s: %s is also on line %d; remove one", field, name, lines[name])
		} else if err := Template(value).check(); err != nil {
			r.fault(pair[1], "%s: %s: %v", field, name, err)
		}
		if lines[name] = pair[0].Line(); all == nil {
			all = map[string]Template{}
		}
		all[name] = Template(value)
	}
	return all
}

func checkVariable(name, _ string) (string, error) {
	switch {
	case !variable.MatchString(name):
		return "", errors.New(`expected "NAME: value", with a name of ASCII letters, digits and "_", and a space after the colon`)
	case isOurs(name):
		return "", fmt.Errorf("%.80s starts with NACRON_, and those variables are the agent's to set", name)
	}
	return name, nil
}

func checkHeader(name, value string) (string, error) {
	switch name = http.CanonicalHeaderKey(name); {
	case !httpguts.ValidHeaderFieldName(name):
		return "", errors.New(`expected "Name: value", with a name of ASCII letters, digits and "-", and a space after the colon`)
	case slices.Contains(ownHeaders, name) || strings.HasPrefix(name, "Nacron-"):
		return "", fmt.Errorf("%.80s is the agent's to set", name)
	case !httpguts.ValidHeaderFieldValue(value):
		return "", fmt.Errorf("%.80s has a line break or another control character", name)
	}
	return name, nil
}

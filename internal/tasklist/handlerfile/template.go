package handlerfile

import (
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Template is a value in which ${NAME} stands for a variable of the agent's environment, and $${ for ${.
type Template string

const variableName = `[A-Za-z_][A-Za-z0-9_]*`

var reference = regexp.MustCompile(`\$\$\{|\$\{(` + variableName + `\})?`)

// Literal returns the template that stands for text as it is.
func Literal(text string) Template { return Template(strings.ReplaceAll(text, "${", "$${")) }

// MarshalYAML always quotes. The library would write several lines as a block, which it cannot read if a tab starts it.
func (t Template) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

// Expand asks value for each variable. What that returns is not read again.
func (t Template) Expand(value func(name string) string) string {
	return reference.ReplaceAllStringFunc(string(t), func(match string) string {
		if !strings.HasSuffix(match, "}") {
			return "${"
		}
		return value(match[len("${") : len(match)-1])
	})
}

// check quotes nothing of the value, which may be a secret.
func (t Template) check() error {
	for _, match := range reference.FindAllString(string(t), -1) {
		if match == "${" {
			return errors.New(`"${" starts a variable of the agent, as in ${TOKEN}; for those two signs themselves, write "$${"`)
		}
		if isOurs(strings.TrimPrefix(match, "${")) {
			return errors.New("a variable that starts with NACRON_ is the agent's own, and cannot be passed on")
		}
	}
	return nil
}

// isOurs ignores case, as Windows does.
func isOurs(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "NACRON_") }

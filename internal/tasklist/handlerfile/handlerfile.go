// Package handlerfile owns the file that names an agent's commands and HTTP calls: its fields, its limits, and how it is
// read and written. docs/reference/agent.md describes it.
//
// It opens no file and reads no variable. Of this module it imports only tasklist, whose reader of YAML it shares.
package handlerfile

import (
	"bytes"
	"cmp"

	"go.yaml.in/yaml/v3"
)

// Handler is one entry. It has either a Command or an HTTP call.
type Handler struct {
	// Name is what tasks give as executorMethod.
	Name string `yaml:"-"`
	// Line is where [Parse] found it.
	Line int `yaml:"-"`

	// Command is the program and its arguments. No shell reads them.
	Command []string `yaml:"command,omitempty,flow"`
	// Dir is the command's working folder. If it is not absolute, it starts from the folder of the file.
	Dir string `yaml:"dir,omitempty"`
	// Env has the command's further variables.
	Env map[string]Template `yaml:"env,omitempty"`

	HTTP *Call `yaml:"http,omitempty"`

	// Idempotent lets an attempt whose end was not seen be repeated.
	Idempotent bool `yaml:"idempotent,omitempty"`
}

// Call is an HTTP request, whose body is the task's params.
type Call struct {
	// Method is in capitals. In the file it defaults to POST.
	Method  string              `yaml:"method,omitempty"`
	URL     string              `yaml:"url"`
	Headers map[string]Template `yaml:"headers,omitempty"`
}

// Marshal returns a whole file with these handlers, in their order. It fails with the first fault that [Parse] would
// find in it, so a caller that takes its entries from elsewhere can try each alone.
func Marshal(handlers ...Handler) ([]byte, error) {
	entries := &yaml.Node{Kind: yaml.MappingNode}
	for _, h := range handlers {
		var name, entry yaml.Node
		if err := cmp.Or(name.Encode(h.Name), entry.Encode(h)); err != nil {
			return nil, err
		}
		entries.Content = append(entries.Content, &name, &entry)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(map[string]*yaml.Node{"handlers": entries}), encoder.Close()); err != nil {
		return nil, err
	}
	_, problems := Parse("", text.Bytes())
	if faults := Faults(problems); len(faults) > 0 {
		return nil, faults[0]
	}
	return text.Bytes(), nil
}

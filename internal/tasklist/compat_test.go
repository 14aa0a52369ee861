package tasklist

import (
	"fmt"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

// The schema's tests hold its keys, choices and defaults to the parser's.
func TestTheFieldsAreAsRecorded(t *testing.T) {
	var lines []string
	places := schemaPlaces(t)
	for kind, place := range map[string]string{"list": "top", "task": "task", "calendar": "calendar", "alerts": "alerts", "channel": "chat"} {
		for key, p := range places[place].properties {
			name := kind + " " + key
			if lines = append(lines, name); p.Default != nil {
				lines = append(lines, fmt.Sprint(name, " defaults to ", p.Default))
			}
			for _, option := range p.options() {
				lines = append(lines, name+" may be "+option)
			}
		}
	}
	for alias, field := range configAliases {
		lines = append(lines, "config "+alias+" is "+field)
	}
	testcompat.Record(t, "tasks", lines)
}

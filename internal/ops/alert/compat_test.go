package alert

import (
	"reflect"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

func TestTheWebhookIsAsRecorded(t *testing.T) {
	lines := testcompat.JSONFields("body", reflect.TypeFor[webhookBody]())
	for _, s := range []state{firing, recovered, ended} {
		lines = append(lines, "state "+string(s))
	}
	testcompat.Record(t, "webhook", lines)
}

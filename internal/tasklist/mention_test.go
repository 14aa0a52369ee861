package tasklist

import (
	"strings"
	"testing"
)

func TestAMobileNumberForLarkIsNamedAndSilencesNothing(t *testing.T) {
	list, err := Parse("list", []byte(`tasks: []
alerts:
  channels:
    a: {type: lark, env: NACRON_ALERT_A, mention: [ou_1, all, "13800001111"]}
    b: {type: wecom, env: NACRON_ALERT_B, mention: "13800001111"}
`))
	if err != nil || len(list.Alerts.Channels) != 2 || len(list.Problems) != 1 {
		t.Fatal(err, list.Alerts, list.Problems)
	}
	if p := list.Problems[0]; !p.Warning || p.Line != 4 || !strings.Contains(p.Message, `"13800001111" calls nobody`) {
		t.Errorf("got %v", p)
	}
}

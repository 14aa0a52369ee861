package main

import (
	"regexp"
	"strings"
	"testing"
)

const nightlyList = `defaults: {timezone: Asia/Shanghai, executorService: billing, executorMethod: m}
limits: {bank: 2}
tasks:
  - {taskId: page, after: [reconcile], when: failed}
  - {taskId: orders, name: 订单, cron: "0 0 1 * * ?", limit: bank}
  - {taskId: refunds, cron: "0 30 1 * * ?", enabled: false}
  - {taskId: reconcile, cron: "0 0 2 * * ?", after: [orders, refunds], expectWithin: 2h}
  - {taskId: alone, every: 1m}
  - {taskId: start}
  - {taskId: end, after: start, when: done}
`

func TestGraphPrintsWorkflowsInDependencyOrder(t *testing.T) {
	for args, want := range map[string]string{
		"-": `STAGE  TASK   AFTER  RUNS
1      start  -      On request
2      end    start  when they have ended

STAGE  TASK       NAME  AFTER            RUNS
1      orders     订单  -                At 01:00 every day; limit bank (2)
1      refunds          -                At 01:30 every day; paused
2      reconcile        orders, refunds  At 02:00 every day; if they have succeeded; expected within 2h
3      page             reconcile        if one has failed
`,
		"alone -": "STAGE  TASK   AFTER  RUNS\n1      alone  -      Every minute\n",
		"refunds - --mermaid": `flowchart LR
  t1["orders<br>订单<br>At 01#58;00 every day"]
  t2["refunds<br>At 01#58;30 every day<br>paused"]
  t3["reconcile<br>At 02#58;00 every day"]
  t4["page"]
  t1 --> t3
  t2 --> t3
  t3 -. failed .-> t4
`,
	} {
		if stdout, stderr, err := runWithInput(t, nightlyList, strings.Fields("graph "+args)...); stdout != want || stderr != "" || err != nil {
			t.Errorf("%s gave %v, %q and:\n%s", args, err, stderr, stdout)
		}
	}
	if _, _, err := runWithInput(t, nightlyList, "graph", "absent", "-"); err == nil || !strings.Contains(err.Error(), `"absent"`) {
		t.Errorf("an unknown task gave %v", err)
	}
	stdout, stderr, err := runWithInput(t, nightlyList+"  - {taskId: x, after: x}\n", "graph", "-")
	if err == nil || stdout != "" || !strings.Contains(stderr, `stdin:11: task "x": after: they make a cycle`) {
		t.Errorf("a cycle gave %v, %q and %q", err, stderr, stdout)
	}
}

func TestGraphKeepsNamesAsText(t *testing.T) {
	list := checkDefaults + `- {taskId: "a--b", name: "\"]\n click t1 <img src=x> %%{init}%% **b** #1; \e[2J"}` + "\n- {taskId: _end_, after: a--b}"
	text, _, err := runWithInput(t, list, "graph", "-")
	if err != nil || strings.Count(text, "\n") != 3 || printable(text) != text {
		t.Errorf("got %v and:\n%s", err, text)
	}
	diagram, _, _ := runWithInput(t, list, "graph", "-", "--mermaid")
	if !regexp.MustCompile(`^flowchart LR\n(  t\d\["([a-zA-Z0-9 ]|#\d+;|<br>)+"\]\n){2}  t1 --> t2\n$`).MatchString(diagram) {
		t.Errorf("got:\n%s", diagram)
	}
}

func TestNextGivesTheTimesOfATaskWithItsCalendar(t *testing.T) {
	list := checkDefaults + `- {taskId: pay, cron: "0 0 9 15 * ?", timezone: Asia/Shanghai, calendar: {validUntil: 2027-06-30}, calendarShift: earlier}
- {taskId: mail, after: pay}`
	for _, id := range []string{"pay", "mail"} {
		stdout, stderr, err := runWithInput(t, list, "next", id, "--list", "-", "--after", "2027-05-01T00:00:00Z")
		if err != nil || stdout != "2027-05-14T09:00:00+08:00\n2027-06-15T09:00:00+08:00\n" || !strings.Contains(stderr, "calendar") {
			t.Errorf("%s gave %v, %q and %q", id, err, stderr, stdout)
		}
	}
}

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/crontext"
	"github.com/nacron/nacron/internal/task"
)

// drawWorkflows takes the steps of each workflow in dependency order. It shows their states if they have any.
func drawWorkflows(workflows [][]api.Step, mermaid bool) string {
	if mermaid {
		return mermaidOf(slices.Concat(workflows...))
	}
	tables := make([]string, len(workflows))
	for i, steps := range workflows {
		tables[i] = stagesOf(steps).String()
	}
	return strings.Join(tables, "\n")
}

// stagesOf puts each step in the stage after the last of those that it waits for.
func stagesOf(steps []api.Step) (table textTable) {
	stages, named, stated := map[string]int{}, false, false
	for _, s := range steps {
		stage := 0
		for _, id := range s.After {
			stage = max(stage, stages[id])
		}
		stages[s.TaskID], named, stated = stage+1, named || s.Name != "", stated || s.State != ""
	}
	row := func(stage, id, name, state, after, runs string) {
		cells := []string{stage, id}
		if named {
			cells = append(cells, name)
		}
		if stated {
			cells = append(cells, state)
		}
		table.add(append(cells, after, runs)...)
	}
	row("STAGE", "TASK", "NAME", "STATE", "AFTER", "RUNS")
	for _, s := range slices.SortedStableFunc(slices.Values(steps), func(a, b api.Step) int { return stages[a.TaskID] - stages[b.TaskID] }) {
		// A long join goes on in the rows below, so that it does not push every row's last column off the screen.
		after := wrapIDs(s.After)
		row(fmt.Sprint(stages[s.TaskID]), s.TaskID, clipped(singleLine(s.Name), 40), string(s.State), after[0], describeStep(s))
		for _, more := range after[1:] {
			row("", "", "", "", more, "")
		}
	}
	return table
}

func wrapIDs(ids []string) []string {
	const width = 50
	lines := []string{"-"}
	for i, id := range ids {
		switch last := &lines[len(lines)-1]; {
		case i == 0:
			*last = id
		case len(*last)+len(id) > width:
			*last += ","
			lines = append(lines, id)
		default:
			*last += ", " + id
		}
	}
	return lines
}

// describeStep says when a step runs, and what else holds for it.
func describeStep(s api.Step) string {
	var parts []string
	if text := ownSchedule(s); text != "" {
		parts = append(parts, text)
	}
	if len(s.After) > 0 {
		parts = append(parts, cmp.Or(map[string]string{"failed": "if one has failed", "done": "when they have ended"}[s.When], "if they have succeeded"))
	}
	if s.Limit != "" {
		parts = append(parts, fmt.Sprintf("limit %s (%d)", s.Limit, s.LimitSize))
	}
	if s.ExpectWithinMs != 0 {
		parts = append(parts, "expected within "+task.FormatDuration(time.Duration(s.ExpectWithinMs)*time.Millisecond))
	}
	if !s.Enabled {
		parts = append(parts, "paused")
	}
	return strings.Join(parts, "; ")
}

// ownSchedule is empty for a step that has the instants of those that it waits for.
func ownSchedule(s api.Step) string {
	text := crontext.Schedule(s.Schedule, crontext.English)
	if len(s.After) > 0 && text == crontext.Schedule(api.Schedule{}, crontext.English) {
		return ""
	}
	return text
}

// mermaidOf numbers the nodes, since an ID such as "end" or "a--b" would be read as syntax.
func mermaidOf(steps []api.Step) string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	nodes := map[string]int{}
	node := func(id string, lines ...string) int {
		if nodes[id] == 0 {
			nodes[id] = len(nodes) + 1
			label := mermaidText(id)
			for _, line := range slices.DeleteFunc(lines, func(line string) bool { return line == "" }) {
				label += "<br>" + mermaidText(line)
			}
			fmt.Fprintf(&b, "  t%d[\"%s\"]\n", nodes[id], label)
		}
		return nodes[id]
	}
	for _, s := range steps {
		node(s.TaskID, s.Name, ownSchedule(s), map[bool]string{false: "paused"}[s.Enabled], string(s.State))
	}
	for _, s := range steps {
		arrow := cmp.Or(map[string]string{"failed": "-. failed .->", "done": "-- done -->"}[s.When], "-->")
		for _, id := range s.After {
			from := node(id)
			fmt.Fprintf(&b, "  t%d %s t%d\n", from, arrow, nodes[s.TaskID])
		}
	}
	return b.String()
}

// mermaidText writes as an entity each sign that Mermaid, or the Markdown and HTML in its labels, could give a meaning.
func mermaidText(text string) string {
	var b strings.Builder
	runes := []rune(singleLine(text))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && unicode.In(runes[i], unicode.L, unicode.N, unicode.M)
	}
	for i, r := range runes {
		if inWord(i) || r == ' ' || ((r == '_' || r == '-') && inWord(i-1) && inWord(i+1)) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}

package edit

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

var seeds = flag.Uint64("seeds", 150, "how many random lists to pause and resume")

// randomList mixes styles, anchors, merges and bad entries. An "enabled" of its own is never where a pause puts one.
func randomList(r *rand.Rand) (text string, ids []string) {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	text = pick("", "# 任务\n", "---\n") + "x-on: &on {enabled: true}\nx-off: &off\n  enabled: false\nx-via: &via {<<: *off}\n" +
		"defaults: {executorService: s, executorMethod: m" + pick("", "", ", enabled: false", ", <<: *off") + "}\ntasks:\n"
	anchors, indent := []string{"*on", "*off", "*via"}, pick("", "  ", "    ")
	for i := range 1 + r.IntN(6) {
		id, quote := pick("t", "任务", "a.b:")+fmt.Sprint(i), pick("", "'", `"`)
		ids = append(ids, id)
		fields := []string{"taskId: " + quote + id + quote, "name: " + pick("😀 é", `"enabled: true"`, "'taskId: t0'")}
		if r.IntN(2) == 0 {
			fields = slices.Insert(fields, 0, "params: {enabled: true, taskId: t0}")
		}
		if r.IntN(3) == 0 {
			fields = append(fields, "enabled: "+pick("true", "false", "No", "ON", `"yes"`, "'false'"))
		}
		if r.IntN(8) == 0 {
			fields = append(fields, "cron: wrong")
		}
		if r.IntN(2) == 0 {
			merge := "<<: " + pick(pick(anchors...), "["+pick(anchors...)+", "+pick(anchors...)+"]")
			fields = slices.Insert(fields, r.IntN(2)*len(fields), merge)
		}
		anchor := ""
		if r.IntN(2) == 0 {
			anchor = fmt.Sprintf("&e%d", i)
			anchors = append(anchors, "*"+anchor[1:], "*"+anchor[1:])
		}
		next := "\n" + indent + "  "
		switch r.IntN(3) {
		case 0:
			text += indent + "- " + anchor + " {" + strings.Join(fields, pick(", ", ",", ","+next)) + "}\n"
		case 1:
			text += indent + "- " + anchor + next + strings.Join(fields, pick("", " # enabled: true", next+"# note", "\n")+next) + "\n"
		default:
			if anchor != "" {
				anchor += next
			}
			text += indent + "- " + anchor + strings.Join(fields, next) + "\n"
		}
	}
	text = pick(text, text, strings.TrimSuffix(text, "\n"))
	return pick("", byteOrderMark) + strings.ReplaceAll(text, "\n", pick("\n", "\r\n")), ids
}

// switches matches what an edit may add, remove or respell.
var switches = regexp.MustCompile(`(?i)(,\s*|\r?\n *)enabled: ["']?(true|false|yes|no|on|off)["']?`)

func TestRandomPausesChangeOneTaskAndResumesUndoThem(t *testing.T) {
	parse := func(text []byte) []task.Def {
		list, err := tasklist.Parse("list", text)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		return entries(list).Tasks
	}
	for seed := range *seeds {
		r := rand.New(rand.NewPCG(seed, 0))
		original, ids := randomList(r)
		text, want := []byte(original), parse([]byte(original))
		toggle := func(id string) {
			own := find(tasklist.List{Tasks: want}, id)
			own.Enabled = !own.Enabled
			edited, err := setEnabled(text, id, own.Enabled, false)
			if err != nil || !reflect.DeepEqual(parse(edited), want) ||
				switches.ReplaceAllString(string(edited), "") != switches.ReplaceAllString(original, "") {
				t.Fatalf("seed %d: setting %s to %v: %v\n%s\ngave:\n%s", seed, id, own.Enabled, err, text, edited)
			}
			text = edited
		}
		for _, id := range ids {
			toggle(id)
			if toggle(id); string(text) != original {
				t.Fatalf("seed %d: switching %s twice turned\n%s\ninto\n%s", seed, id, original, text)
			}
		}
		for range 10 {
			toggle(ids[r.IntN(len(ids))])
		}
	}
}

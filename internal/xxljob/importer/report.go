package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/nacron/nacron/internal/base/phrase"
)

const reportWidth = 110

type reportWriter struct{ strings.Builder }

// fill writes the words in lines that keep to the width, as far as the words allow.
func (w *reportWriter) fill(first, rest string, words []string) {
	line := first
	for i, word := range words {
		word = oneLine(word)
		switch {
		case i == 0:
		case uniseg.StringWidth(line+word) >= reportWidth:
			w.WriteString(line + "\n")
			line = rest
		default:
			line += " "
		}
		line += word
	}
	w.WriteString(line + "\n")
}

func (w *reportWriter) item(text string) {
	w.WriteString("\n")
	w.fill("- ", "  ", strings.Fields(text))
}

// remark is a note, and the job that it is about.
type remark struct {
	*entry
	detail string
}

// jobs gives a job a line of its own only where there is something to add.
func (w *reportWriter) jobs(remarks []remark) {
	var names []string
	for _, r := range remarks {
		switch {
		case r.left:
			w.WriteString(oneLine(fmt.Sprintf("    %s, %s: %s", r.mention(), r.portrait(), r.detail)) + "\n")
		case r.detail != "":
			w.WriteString(oneLine(fmt.Sprintf("    %s (%s): %s", r.task.ID, r.mention(), r.detail)) + "\n")
		default:
			names = append(names, fmt.Sprintf("%s (%s),", r.task.ID, r.mention()))
		}
	}
	if last := len(names) - 1; last >= 0 {
		names[last] = strings.TrimSuffix(names[last], ",")
		w.fill("    ", "    ", names)
	}
}

// portrait lets a person recognise a job that has no task.
func (e *entry) portrait() string {
	text := quote(e.description)
	if e.group != nil {
		text += " of " + e.app()
	}
	if e.running() {
		return text + ", RUNNING"
	}
	return text + ", stopped"
}

// report ends with its summary, which is what stays on a terminal.
func (c *conversion) report() string {
	byTopic := map[topic][]remark{}
	for _, e := range c.chosen {
		for _, n := range e.notes {
			byTopic[n.topic] = append(byTopic[n.topic], remark{e, n.detail})
		}
	}
	w := &reportWriter{}
	var named []int
	for _, s := range sections {
		jobs := map[*entry]bool{}
		for _, t := range s.topics {
			for _, r := range byTopic[t] {
				jobs[r.entry] = true
			}
		}
		if named = append(named, len(jobs)); len(jobs) == 0 {
			continue
		}
		fmt.Fprintf(w, "%s: %s\n", s.title, phrase.Counted(len(jobs), "job"))
		for _, t := range s.topics {
			if len(byTopic[t]) > 0 {
				w.item(string(t))
				w.jobs(byTopic[t])
			}
		}
		w.WriteString("\n")
	}
	if len(c.moved) > 0 {
		c.writeAgentEntries(w)
		w.WriteString("CHANGED FOR ALL\n")
		for _, text := range forAll {
			w.item(text)
		}
		w.WriteString("\nTO DO\n")
		c.writeSteps(w)
		w.WriteString("\n")
	}
	w.fill("", "", strings.Fields(c.summary(named[1], len(byTopic[zoneDoubt]) > 0)))
	return w.String()
}

func (c *conversion) writeSteps(w *reportWriter) {
	if len(c.executors) > 0 {
		w.item("Executors whose addresses were entered by hand do not register. Give nacron bridge xxl-job these flags:")
		w.WriteString("    " + strings.Join(c.executors, " \\\n    ") + "\n")
	}
	if slices.ContainsFunc(c.moved, func(e *entry) bool { return e.file != "" }) {
		w.item("Review the GLUE source in " + quote(c.GlueDir) + ", and give every bridge that folder as --glue-dir. Only your account can " +
			"read the files, so run the bridge as it or hand them over. Look for passwords before you put them in version control.")
	}
	if len(c.channels) > 0 {
		w.item("For alarm mail, give every dispatcher " + mailEnv + "=smtp://USER@HOST:587?from=ADDRESS and " + mailEnv +
			"_SECRET=PASSWORD, from the admin's spring.mail settings. Mail is sent once a run's retries are spent, and repeats are summed up.")
	}
	if c.oversized {
		w.item("THE LIST IS LARGER THAN NACOS TAKES, which is just under 10 MiB. Import some apps at a time with --app, " +
			"and give each list a data ID of its own.")
	}
	switch {
	case c.StartAt.IsZero():
		w.item("Run nacron cutover rehearse, and then nacron cutover start. That enables the jobs that are running, and keeps the phase of fixed rates. " +
			"If you enable a task by hand instead, stop its job first, and enable its children too.")
	case !slices.ContainsFunc(c.moved, (*entry).running):
		w.item("No job is running in XXL-JOB, so no schedule is enabled. If you stopped them for the cutover, enable their tasks yourself.")
	case c.StartAt.After(c.Now):
		w.item("Publish the list before " + c.format(c.start()) + ". From that instant the admin must fire none of these jobs, or they run twice.")
	default:
		w.item("Make sure that the admin fires none of these jobs any more, and publish the list at once.")
	}
}

func (c *conversion) summary(toCheck int, zoneInDoubt bool) string {
	enabled, leftRunning := 0, 0
	for _, e := range c.chosen {
		if e.left && e.running() {
			leftRunning++
		} else if !e.left && e.task.Enabled {
			enabled++
		}
	}
	text := fmt.Sprintf("Imported %d of %s, in %s: %d enabled, %d to check.", len(c.moved), phrase.Counted(len(c.chosen), "job"), c.Zone, enabled, toCheck)
	if left := len(c.chosen) - len(c.moved); left > 0 {
		text += fmt.Sprintf(" Not imported: %d, of which %d running.", left, leftRunning)
	}
	if c.others > 0 {
		text += " --app leaves out " + phrase.Counted(c.others, "further job") + "."
	}
	if zoneInDoubt {
		text += " THE ZONE MAY BE WRONG: see above."
	}
	return text
}

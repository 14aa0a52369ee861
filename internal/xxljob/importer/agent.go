package importer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/handlerfile"
	"github.com/nacron/nacron/internal/xxljob/glue"
)

// agentEntry is what takes a job's place on an agent.
type agentEntry struct {
	handlerfile.Handler
	// advice says what else to change in the task.
	advice string
	// url, if set, is shown in place of the handler's. The agent refuses it until it has been filled in.
	url string
}

// agentFile returns a handlers file for one app's scripts and HTTP jobs, and the jobs that it has no entry for. With
// hide, the text has none of the jobs' parameters but a URL's plain parts.
func agentFile(entries []*entry, hide bool) (text string, without []remark) {
	var b strings.Builder
	for _, e := range entries {
		var a agentEntry
		var err error
		switch kind, _ := glue.KindOf(e.glueType); {
		case kind.Program != "":
			a = e.script(kind, hide)
		case e.file == "" && e.task.ExecutorMethod == httpHandler:
			a, err = e.call(hide)
		default:
			continue
		}
		var alone []byte
		if a.Name = e.task.ID; err == nil {
			alone, err = handlerfile.Marshal(a.Handler)
		}
		if p, invalid := errors.AsType[tasklist.Problem](err); invalid {
			err = errors.New(p.Message) // its line is that of a file which nobody sees
		}
		if err != nil {
			without = append(without, remark{e, err.Error()})
			continue
		}
		b.WriteString("  " + oneLine(strings.TrimSpace("# XXL-JOB "+e.mention()+". "+a.advice)) + "\n")
		for line := range strings.Lines(strings.TrimPrefix(string(alone), "handlers:\n")) {
			if a.url != "" && strings.HasPrefix(line, "      url: ") {
				line = "      url: " + quoted(a.url) + "\n"
			}
			b.WriteString(line)
		}
	}
	if b.Len() == 0 {
		return "", without
	}
	return "handlers:\n" + b.String(), without
}

// value is text for a variable or a header, or else a variable of the agent's that stands for it.
func (e *entry) value(what, text string, hide bool) handlerfile.Template {
	if !hide || text == "" {
		return handlerfile.Literal(text)
	}
	name := strings.Map(func(r rune) rune {
		if r < '0' || (r > '9' && r < 'A') || r > 'Z' {
			return '_'
		}
		return r
	}, strings.ToUpper(what))
	return handlerfile.Template(fmt.Sprintf("${JOB_%d_%s}", e.id, name))
}

// script gives the three arguments that an executor does: the parameter, the shard and the number of shards. The shell
// reads none of them as code.
func (e *entry) script(kind glue.Kind, hide bool) (a agentEntry) {
	a.Command = []string{kind.Program, "./" + e.file, "", "0", "1"}
	if e.param != "" || e.task.Shards != 0 {
		a.Command = []string{"sh", "-c", fmt.Sprintf(`exec %s ./%s "$JOB_PARAM" "$NACRON_SHARD_INDEX" "$NACRON_SHARD_TOTAL"`, kind.Program, e.file)}
		a.Env = map[string]handlerfile.Template{"JOB_PARAM": e.value("param", e.param, hide)}
	}
	return a
}

func (c *conversion) writeAgentEntries(w *reportWriter) {
	var files strings.Builder
	var without []remark
	for _, entries := range c.byApp() {
		text, more := agentFile(entries, true)
		if without = append(without, more...); text != "" {
			files.WriteString("\n")
			for line := range strings.Lines("# " + glue.Folder(entries[0].app()) + "/" + handlersFile + "\n" + text) {
				files.WriteString("    " + oneLine(strings.TrimSuffix(line, "\n")) + "\n")
			}
		}
	}
	if files.Len() == 0 && len(without) == 0 {
		return
	}
	w.WriteString("FOR THE AGENT\n")
	if files.Len() > 0 {
		whole := "Fill it in from the task's params, or import with --glue-dir, which saves these files whole."
		if c.GlueDir != "" {
			whole = "The files in " + quote(c.GlueDir) + " have the values."
		}
		w.item("When you want to drop an executor, nacron agent can run its scripts and HTTP jobs. Give each task the agent's service as " +
			"executorService, and its own ID as executorMethod. Each ${...} stands for what may be a secret. " + whole)
		w.WriteString(files.String())
	}
	if len(c.keptHandlers) > 0 {
		w.item("These have been edited, and are kept. Any newer entries are in a file beside them: " + strings.Join(c.keptHandlers, ", "))
	}
	if len(without) > 0 {
		w.item("These have no entry. Write one by hand, such as a command that runs curl.")
		w.jobs(without)
	}
	w.WriteString("\n")
}

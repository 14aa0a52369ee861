package importer

import (
	"fmt"
	"path"
	"slices"

	"github.com/nacron/nacron/internal/xxljob/glue"
)

// handlersFile has an app's entries for the agent, with the values that the report leaves out.
const handlersFile = "handlers.yaml"

var outcomeTopics = map[glue.Outcome]topic{glue.Updated: glueUpdated, glue.Edited: glueEdited, glue.BothChanged: glueBothChanged}

// mapGlue names the file after the job's ID, which no edit in the admin changes.
func (c *conversion) mapGlue(e *entry) {
	kind, known := glue.KindOf(e.glueType)
	e.source = glue.Clean(e.source)
	switch err := glue.Check(e.source); {
	case !known:
		e.leave(leftSource, "glue_type "+quote(e.glueType)+" is unknown")
	case c.GlueDir == "":
		e.leave(leftGlue, "glue_type is "+quote(e.glueType))
	case err != nil:
		e.leave(leftSource, err.Error())
	default:
		e.file = fmt.Sprintf("job-%d%s", e.id, kind.Extension)
		e.task.ExecutorMethod = glue.Prefix + e.file
	}
}

// byApp returns the jobs that have a task, in a slice for each app.
func (c *conversion) byApp() (apps [][]*entry) {
	for i, e := range c.moved {
		if i == 0 || e.app() != c.moved[i-1].app() {
			apps = append(apps, nil)
		}
		apps[len(apps)-1] = append(apps[len(apps)-1], e)
	}
	return apps
}

// saveFiles makes the folder even if it has nothing to save, since a bridge does not start without it.
func (c *conversion) saveFiles() error {
	if err := glue.Create(c.GlueDir); err != nil {
		return fmt.Errorf("--glue-dir: %w", err)
	}
	for _, entries := range c.byApp() {
		app, files := entries[0].app(), map[string]string{}
		for _, e := range entries {
			if e.file != "" {
				files[e.file] = e.source
			}
		}
		if text, _ := agentFile(entries, false); text != "" {
			files[handlersFile] = text
		}
		if len(files) == 0 {
			continue
		}
		outcomes, err := glue.Save(c.GlueDir, app, files)
		if err != nil {
			return fmt.Errorf("--glue-dir: %w", err)
		}
		for _, e := range entries {
			if t, notable := outcomeTopics[outcomes[e.file]]; notable {
				e.note(t, path.Join(glue.Folder(app), e.file))
			}
		}
		if slices.Contains([]glue.Outcome{glue.Edited, glue.BothChanged}, outcomes[handlersFile]) {
			c.keptHandlers = append(c.keptHandlers, path.Join(glue.Folder(app), handlersFile))
		}
	}
	return nil
}

//go:build integration

package xxljob

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// inSource stands for a password in a job's source.
const inSource = "hunter2"

const (
	shellSource  = "# " + inSource + "\r\necho \"first $1 $2/$3\"\r\n"
	pythonSource = "# " + inSource + "\nimport sys\nprint('first %s %s/%s' % tuple(sys.argv[1:]))\n"
	javaSource   = `import com.xxl.job.core.context.XxlJobHelper
class Job extends com.xxl.job.core.handler.IJobHandler {
	String key = '` + inSource + `'
	void execute() { XxlJobHelper.log("first {} 0/1", XxlJobHelper.getJobParam()) }
}`
)

// glueJob has a handler left over, as the admin's form leaves one, and its task is named after that.
func glueJob(name, glueType, source string) string {
	return fmt.Sprintf("executor_handler = '%s', executor_param = 'a b;c', glue_type = '%s', glue_source = x'%x'", name, glueType, source)
}

// pathWithPython is for a machine that has only python3, since executors run "python".
func (s *site) pathWithPython() string {
	dir := s.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "python"), []byte("#!/bin/sh\nexec python3 \"$@\"\n"), 0o700); err != nil {
		s.Fatal(err)
	}
	return "PATH=" + dir + ":" + os.Getenv("PATH")
}

func (s *site) editGlue(file, old, edited string) {
	file = filepath.Join(s.dir, app, file)
	if err := os.WriteFile(file, []byte(strings.Replace(string(must(os.ReadFile(file))), old, edited, 1)), 0o600); err != nil {
		s.Fatal(err)
	}
}

// checkGlue runs each job twice on one executor, whose thread for it still has the first source at the second run. It
// comes last, and has one job at a time, since an executor answers nothing while it compiles.
func (s *site) checkGlue(version string) {
	files := map[string]string{"shell": "job-9.sh", "python": "job-10.py", "java": "job-11.groovy"}
	for _, name := range []string{"shell", "python", "java"} {
		if name == "java" && version == "2.2.0" { // its Groovy cannot read the classes of Java 17
			continue
		}
		for _, word := range []string{"first", "second"} {
			s.editGlue(files[name], "first", word)
			run := s.ended(s.trigger(name))
			s.expect(run, "succeeded: ok")
			if log := run.Shards[0].Attempts[0].Log; !strings.Contains(log, word+" a b;c 0/1") || strings.Contains(log, inSource) {
				s.Errorf("the %s run of %s has the log %q", word, name, log)
			}
		}
	}
	if version != "2.5.0" { // each executor loads its compiler to refuse the source
		return
	}
	s.editGlue(files["java"], inSource+"'", inSource+"' +* )")
	run := s.ended(s.trigger("java"))
	if !strings.Contains(run.Error, "fault on line") || strings.Contains(fmt.Sprint(run), inSource) {
		s.Errorf("source that does not compile gives %+v", run)
	}
}

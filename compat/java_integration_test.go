//go:build integration

package compat_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

// forSpring matches the classes that are public only because Spring needs that.
var forSpring = regexp.MustCompile(`class Nacron(Properties|AutoConfiguration)`)

func TestTheStartersAPIAndPropertiesAreAsRecorded(t *testing.T) {
	t.Parallel()
	const classes = "../java/target/classes/"
	files := must(filepath.Glob(classes + "io/github/nacron/*.class"))
	if len(files) == 0 {
		t.Fatal("the starter is not built: run scripts/java build")
	}
	var lines []string
	class := ""
	for line := range strings.Lines(string(must(exec.Command("javap", append([]string{"-protected", "-constants"}, files...)...).Output()))) {
		switch text := strings.TrimRight(strings.TrimSpace(strings.ReplaceAll(line, "io.github.nacron.", "")), " {;"); {
		case strings.HasPrefix(line, "public ") && !forSpring.MatchString(text):
			class = text
			lines = append(lines, class)
		case !strings.HasPrefix(line, " "):
			class = ""
		case class != "":
			lines = append(lines, class+": "+text)
		}
	}

	var metadata struct {
		Properties []struct {
			Name, Type, Description string
			DefaultValue            any
		}
	}
	must(0, json.Unmarshal(must(os.ReadFile(classes+"META-INF/spring-configuration-metadata.json")), &metadata))
	var rows [][]string
	for _, p := range metadata.Properties {
		if lines = append(lines, p.Name+" "+p.Type); p.DefaultValue != nil {
			lines = append(lines, fmt.Sprint(p.Name, " defaults to ", p.DefaultValue))
			p.Description += fmt.Sprintf(" The default is `%v`.", p.DefaultValue)
		}
		rows = append(rows, []string{"`" + p.Name + "`", p.Description})
	}
	testcompat.Record(t, "java", lines)
	testcompat.Table(t, "spring.md", "properties", []string{"Property", "Meaning"}, rows)
}

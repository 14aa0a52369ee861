//go:build integration && unix

package release

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func checkArchives(t *testing.T, term terminal, dist, version string) {
	systems := []string{runtime.GOOS + "-" + runtime.GOARCH}
	if *everySystem {
		systems = []string{"darwin-amd64", "darwin-arm64", "linux-amd64", "linux-arm64", "windows-amd64", "windows-arm64"}
	}
	var sums string
	for _, system := range systems {
		name := "nacron-" + version + "-" + system
		archive, unpack, program := name+".tar.gz", "tar -xzf", "nacron"
		if strings.HasPrefix(system, "windows") {
			archive, unpack, program = name+".zip", "unzip", "nacron.exe"
		}
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, dist, archive))), archive)
		term.run(t, fmt.Sprintf("%s %q", unpack, filepath.Join(dist, archive)))
		for _, file := range []string{"LICENSE", "README.md", "README.zh-CN.md", "docs/reference/cli.md", "monitoring/alerts.yml",
			"sql/mysql.sql", "sql/postgres.sql", "sql/sqlite.sql", "sql/bridge/mysql.sql"} {
			if read(t, term.dir, name, file) != read(t, checkout, file) {
				t.Errorf("%s has another %s", archive, file)
			}
		}
		if read(t, term.dir, name, "licenses/dagre/LICENSE") != read(t, checkout, "internal/ops/console/assets/vendor/dagre.esm.js.LEGAL.txt") {
			t.Errorf("%s has another licence for the console's layout library", archive)
		}
		checkProgram(t, filepath.Join(term.dir, name, program), system)
	}
	if got := read(t, dist, "nacron-"+version+"-checksums.txt"); got != sums {
		t.Errorf("the checksums are\n%swant\n%s", got, sums)
	}
}

func checkProgram(t *testing.T, program, system string) {
	build, err := buildinfo.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	settings := map[string]string{}
	for _, s := range build.Settings {
		settings[s.Key] = s.Value
	}
	if settings["GOOS"]+"-"+settings["GOARCH"] != system || *everySystem && (settings["CGO_ENABLED"] != "0" || settings["-trimpath"] != "true") {
		t.Errorf("%s is built with %v", program, settings)
	}
	for _, linked := range build.Deps {
		terms, err := os.ReadDir(filepath.Join(filepath.Dir(program), "licenses", linked.Path+"@"+linked.Version))
		// Some of these, which the Nacos SDK imports, have no such file.
		if err != nil || len(terms) == 0 && !strings.HasPrefix(linked.Path, "github.com/alibabacloud-go/darabonba-") {
			t.Errorf("%s comes without the licence of %s", program, linked.Path)
		}
	}
	// The zone database is an uncompressed zip, in which a file's content follows its name.
	if !strings.Contains(read(t, program), "Asia/ShanghaiTZif") {
		t.Errorf("%s has no time zones of its own", program)
	}
}

func TestTheScriptRefusesBadArgumentsAndWritesNothing(t *testing.T) {
	script, err := filepath.Abs(filepath.Join(checkout, "scripts/release"))
	if err != nil {
		t.Fatal(err)
	}
	for arguments, want := range map[string]string{
		"":                             "such as v0.1.0",
		"0.1":                          "such as v0.1.0",
		"linux/amd64":                  "such as v0.1.0",
		"v0.1.0 linux/amd64 macos/x64": "no archive for macos/x64; choose from linux/amd64",
	} {
		cmd := exec.Command(script, strings.Fields(arguments)...)
		cmd.Dir = t.TempDir()
		output, err := cmd.CombinedOutput()
		if written, _ := filepath.Glob(filepath.Join(cmd.Dir, "*")); err == nil || !strings.Contains(string(output), want) || len(written) > 0 {
			t.Errorf("%q gives %v and writes %v: %s", arguments, err, written, output)
		}
	}
}

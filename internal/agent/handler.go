package agent

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/handlerfile"
)

// inherited are all the variables that a command gets unasked, with those that start with LC_. A list of what to keep back
// would miss a secret that it had not heard of.
var inherited = strings.Fields(`PATH HOME USER LOGNAME SHELL LANG LANGUAGE TZ TMPDIR
	SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP USERNAME USERPROFILE APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES`)

func isInherited(name string) bool {
	return slices.Contains(inherited, spell(name)) || strings.HasPrefix(name, "LC_")
}

// spell gives one spelling to the names that mean the same variable.
func spell(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// handler is an entry with what it takes from the agent's environment. Its Dir is absolute.
type handler struct {
	handlerfile.Handler
	// values are a command's variables, or a call's headers.
	values map[string]string
	mask   *mask
}

// resolve returns a handler even with an error, which tells of a variable.
func resolve(path string, entry handlerfile.Handler, secrets []string) (h *handler, err error) {
	h, secrets = &handler{Handler: entry, values: map[string]string{}}, slices.Clone(secrets)
	templates := entry.Env
	if entry.HTTP != nil {
		templates = entry.HTTP.Headers
	} else {
		if !filepath.IsAbs(h.Dir) {
			h.Dir, err = filepath.Abs(filepath.Join(filepath.Dir(path), h.Dir))
		}
		for _, setting := range os.Environ() {
			if name, value, _ := strings.Cut(setting, "="); isInherited(name) {
				h.values[spell(name)] = value
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		h.values[spell(key)] = templates[key].Expand(func(name string) string {
			value, isSet := os.LookupEnv(name)
			switch {
			case !isSet:
				err = fmt.Errorf("%s takes ${%s}, which is not set in this environment", key, name)
			case entry.HTTP != nil && !httpguts.ValidHeaderFieldValue(value):
				err = fmt.Errorf("%s takes ${%s}, which has a line break or another control character", key, name)
			case !isInherited(name):
				secrets = append(secrets, value)
			}
			return value
		})
	}
	h.mask = newMask(secrets)
	return h, err
}

func (h *handler) problem(path string, err error, warning bool) tasklist.Problem {
	return tasklist.Problem{Source: path, Line: h.Line, Message: fmt.Sprintf("handler %q: %v", h.Name, err), Warning: warning}
}

// check says why a command could not start now.
func (h *handler) check() (err error) {
	if h.HTTP == nil {
		_, err = h.program()
	}
	return err
}

// program finds the command as a shell would that had its folder and its PATH.
func (h *handler) program() (string, error) {
	if info, err := os.Stat(h.Dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %s", h.Dir)
	}
	inDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(h.Dir, path)
	}
	name, hint := h.Command[0], ""
	if strings.Contains(name, " ") {
		hint = "; put a comma between the program and each argument"
	}
	if filepath.Base(name) != name {
		path, err := exec.LookPath(inDir(name))
		if err == nil {
			return path, checkFirstLine(path)
		}
		if info, err := os.Stat(inDir(name)); err == nil && info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is not executable; run chmod +x on it", inDir(name))
		}
		return "", fmt.Errorf("there is no program %s%s", inDir(name), hint)
	}
	for _, folder := range filepath.SplitList(h.values["PATH"]) {
		if path, err := exec.LookPath(inDir(filepath.Join(folder, name))); err == nil {
			return path, checkFirstLine(path)
		}
	}
	if _, err := os.Stat(inDir(name)); err == nil {
		hint = "; for the one in its folder, write ./" + name
	}
	return "", fmt.Errorf("there is no program %q on the PATH%s", name, hint)
}

// checkFirstLine explains a script that was saved on Windows, of which the system would say only that a file is missing.
func checkFirstLine(path string) error {
	file, err := os.Open(path)
	if err != nil || runtime.GOOS == "windows" {
		_ = file.Close()
		return nil // a program need not be readable
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	switch line, _, _ := bytes.Cut(start, []byte("\n")); {
	case bytes.HasPrefix(line, []byte("\ufeff#!")):
		return fmt.Errorf("%s starts with a byte-order mark; save it as UTF-8 without one", path)
	case bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte("\r")):
		return fmt.Errorf("%s has Windows line ends; save it with LF", path)
	}
	return nil
}

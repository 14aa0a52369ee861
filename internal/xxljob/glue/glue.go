// Package glue owns the folder that has the source of XXL-JOB's GLUE jobs: how a task names a file in it, how the bridge
// reads one, and how the importer saves them. docs/reference/xxl-job-glue.md describes it.
//
// Source may hold secrets, so no error quotes any. It imports nothing of this module.
package glue

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// Prefix starts an executorMethod that names a file.
	Prefix = "glue:"
	// MaxBytes keeps any source, as JSON, within the 5 MiB that an executor takes.
	MaxBytes = 512 << 10
)

// Kind is a language. Program is what an executor runs a script with, and is empty for Java, which it compiles.
type Kind struct{ Type, Extension, Program string }

var kinds = []Kind{
	{"GLUE_SHELL", ".sh", "bash"}, {"GLUE_PYTHON", ".py", "python"}, {"GLUE_PYTHON2", ".py2", "python"}, {"GLUE_NODEJS", ".js", "node"},
	{"GLUE_PHP", ".php", "php"}, {"GLUE_POWERSHELL", ".ps1", "powershell"}, {"GLUE_GROOVY", ".groovy", ""},
}

// KindOf returns the kind with a glue_type.
func KindOf(glueType string) (Kind, bool) {
	return find(func(k Kind) bool { return k.Type == glueType })
}

func find(matches func(Kind) bool) (Kind, bool) {
	if i := slices.IndexFunc(kinds, matches); i >= 0 {
		return kinds[i], true
	}
	return Kind{}, false
}

var (
	plainApp  = regexp.MustCompile(`^\w([\w.-]*\w)?$`)
	plainFile = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
	lineEnd   = regexp.MustCompile(`\r+\n`)
)

// Folder is where an app's files are.
func Folder(app string) string {
	if plainApp.MatchString(app) {
		return app
	}
	return "~" + hex.EncodeToString([]byte(app))
}

// Read returns one of an app's files as it is now. The name comes from a task, so it is not trusted: it can reach
// neither a file outside dir, nor another app's, whose secrets would go to this app's executors.
func Read(dir, app, name string) (Kind, string, error) {
	kind, known := find(func(k Kind) bool { return k.Extension == path.Ext(name) })
	if !known || !plainFile.MatchString(name) {
		return kind, "", errors.New("it must be a file's name with no folder, and end in .sh, .py, .py2, .js, .php, .ps1 or .groovy")
	}
	root, err := os.OpenRoot(dir) // each time, since a deploy may swap the folder behind a link
	if err != nil {
		return kind, "", err
	}
	defer root.Close()
	data, err := readFile(root, path.Join(Folder(app), name), MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return kind, "", fmt.Errorf("the folder %s has no such file", Folder(app))
	} else if err != nil {
		return kind, "", err
	}
	source := Clean(string(data))
	return kind, source, Check(source)
}

var errNotPlain = errors.New("it is not a plain file")

// readFile fails for a file of more than most bytes.
func readFile(root *os.Root, name string, most int) ([]byte, error) {
	if info, err := root.Stat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() { // opening a pipe would never return
		return nil, errNotPlain
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(most)+1))
	if err == nil && len(data) > most {
		err = tooLarge(most)
	}
	return data, err
}

func tooLarge(most int) error { return fmt.Errorf("it is larger than %d KiB", most>>10) }

// Clean undoes what an editor or a checkout on Windows does to a file: a byte-order mark, UTF-16 and CRLF.
func Clean(source string) string {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), []byte(source))
	if err != nil {
		return source
	}
	return lineEnd.ReplaceAllString(string(data), "\n")
}

// Check says why a clean source cannot be sent.
func Check(source string) error {
	switch {
	case len(source) > MaxBytes:
		return tooLarge(MaxBytes)
	case !utf8.ValidString(source):
		return errors.New("it is not text in UTF-8")
	case strings.TrimSpace(source) == "": // as a file is for a moment while it is saved, and the run would succeed
		return errors.New("it has no code in it")
	}
	return nil
}

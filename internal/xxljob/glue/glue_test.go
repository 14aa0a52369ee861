package glue

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir, name, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func TestANameReachesOnlyItsOwnAppsSource(t *testing.T) {
	above := t.TempDir()
	dir := filepath.Join(above, "glue")
	for _, name := range []string{"outside.sh", "glue/top.sh", "glue/bank/pay.sh", "glue/shop/.hidden.sh", "glue/shop/a.sh.admin", "glue/shop/handlers.yaml"} {
		put(t, above, name, "hunter2")
	}
	put(t, dir, "shop/folder.sh/inner.sh", "hunter2")
	put(t, dir, "shop/empty.sh", " \n")
	put(t, dir, "shop/gbk.sh", "hunter2 \xbd\xe1")
	put(t, dir, "shop/huge.sh", strings.Repeat("hunter2 ", MaxBytes/8)+"x")
	check(t, os.Symlink("../../outside.sh", filepath.Join(dir, "shop/relative.sh")))
	check(t, os.Symlink(filepath.Join(above, "outside.sh"), filepath.Join(dir, "shop/absolute.sh")))
	const badName = "a file's name"
	for name, want := range map[string]string{
		"../../outside.sh": badName, "../bank/pay.sh": badName, `..\bank\pay.sh`: badName, filepath.Join(above, "outside.sh"): badName,
		"folder.sh/inner.sh": badName, ".hidden.sh": badName, "a.sh.admin": badName, "handlers.yaml": badName, "": badName,
		"relative.sh": "escapes", "absolute.sh": "escapes", "pay.sh": "shop has no such file", "folder.sh": "not a plain file",
		"empty.sh": "no code", "gbk.sh": "UTF-8", "huge.sh": "512 KiB",
	} {
		if _, _, err := Read(dir, "shop", name); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
	for app, name := range map[string]string{"..": "outside.sh", ".": "top.sh", "shop/../bank": "pay.sh"} {
		if _, _, err := Read(dir, app, name); err == nil {
			t.Errorf("the app %q has reached %s", app, name)
		}
	}
}

func TestAFileIsTheSameHoweverItWasSaved(t *testing.T) {
	dir := t.TempDir()
	for _, saved := range []string{"a\n中\n", "\ufeffa\r\n中\r\n", "\xff\xfea\x00\r\x00\n\x00\x2d\x4e\n\x00"} {
		put(t, dir, "shop/结算.py", saved)
		if kind, text, err := Read(dir, "shop", "结算.py"); err != nil || text != "a\n中\n" || kind.Type != "GLUE_PYTHON" {
			t.Errorf("%q gives %v, %q and %v", saved, kind, text, err)
		}
	}
}

func TestSavingKeepsEveryEdit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "glue")
	check(t, Create(dir))
	file := filepath.Join(dir, "shop", "a.sh")
	step := func(admin string, want Outcome, wantFile, wantBeside string) {
		t.Helper()
		outcomes, err := Save(dir, "shop", map[string]string{"a.sh": admin})
		text, _ := os.ReadFile(file)
		beside, _ := os.ReadFile(file + ".admin")
		if err != nil || outcomes["a.sh"] != want || string(text) != wantFile || string(beside) != wantBeside {
			t.Fatalf("saving %q gives %v and %v, and leaves %q beside %q", admin, outcomes, err, beside, text)
		}
	}
	mode := func(name string, want os.FileMode) {
		t.Helper()
		if info, err := os.Stat(name); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != want) {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
	step("one\n", Current, "one\n", "")
	mode(dir, 0o700)
	mode(filepath.Dir(file), 0o700)
	mode(file, 0o600)

	put(t, dir, "shop/a.sh", "one\r\n") // a checkout on Windows is no edit
	check(t, os.Chmod(file, 0o640))
	step("one\n", Current, "one\r\n", "")
	step("two\n", Updated, "two\n", "")
	mode(file, 0o640)

	put(t, dir, "shop/a.sh", "mine\n")
	step("two\n", Edited, "mine\n", "")
	step("three\n", BothChanged, "mine\n", "three\n")
	step("three\n", BothChanged, "mine\n", "three\n")
	mode(file+".admin", 0o600)
	check(t, os.Remove(file+".admin"))
	step("three\n", Edited, "mine\n", "")

	check(t, os.Remove(filepath.Join(dir, "shop", recordFile)))
	step("three\n", BothChanged, "mine\n", "three\n")
}

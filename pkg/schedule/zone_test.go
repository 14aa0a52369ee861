package schedule

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestZoneTakesEveryIANAPlace(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	data, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Skipf("this Go installation has no list of zones: %v", err)
	}
	defer func() { _ = data.Close() }()
	for _, file := range data.File {
		name := file.Name
		if abbreviations[name] != "" || zoneOffset().MatchString(name) || name == "Factory" {
			continue
		}
		if zone, err := Zone(name); err != nil || zone.String() != name {
			t.Errorf("Zone(%q) = %v, %v", name, zone, err)
		}
	}
}

func TestZoneRefusalsNameTheFix(t *testing.T) {
	for name, want := range map[string]string{
		"CST":                   `"Asia/Shanghai" or "America/Chicago"`,
		"EST":                   `"America/New_York"`,
		"Local":                 "differs from machine to machine",
		"localtime":             "differs from machine to machine",
		"GMT+8":                 `"Etc/GMT-8"`,
		"UTC-05:00":             `"Etc/GMT+5"`,
		"+05:30":                "is an offset",
		"asia/shanghai":         `did you mean "Asia/Shanghai"?`,
		"utc":                   `did you mean "UTC"?`,
		"America/New York":      `did you mean "America/New_York"?`,
		"Asia/Beijing":          `did you mean "Asia/Shanghai"?`,
		"Berlin":                `did you mean "Europe/Berlin"?`,
		"posix/Asia/Tokyo":      `did you mean "Asia/Tokyo"?`,
		"Asia":                  "IANA name",
		"Mars/Olympus":          "IANA name",
		"":                      "empty",
		strings.Repeat("A", 65): "limit is 64",
	} {
		if _, err := Zone(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
}

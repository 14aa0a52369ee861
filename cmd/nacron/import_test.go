package main

import (
	"strings"
	"testing"
)

func TestImportRefusesBadFlagsBeforeItConnects(t *testing.T) {
	t.Setenv("NACRON_IMPORT_DSN", "")
	dsn := "u:hunter2@unix(" + t.TempDir() + "/none.sock)/xxl_job"
	with := func(args ...string) []string { return append([]string{"xxl-job", "--dsn", dsn}, args...) }
	for want, args := range map[string][]string{
		"give --dsn":          {"xxl-job", "--zone", "UTC"},
		"expected: nacron":    {"xxl-job", dsn},
		"import xxl-job":      {dsn},
		"give --zone":         with(),
		"add --username":      {"xxl-job", "--dsn", strings.Replace(dsn, "u:", ":", 1), "--zone", "UTC"},
		"CST":                 with("--zone", "CST"),
		"not a Nacos group":   with("--zone", "UTC", "--group", "a b"),
		"is not a time":       with("--zone", "UTC", "--start-at", ""),
		"needs a time of day": with("--zone", "UTC", "--start-at", "2027-01-31"),
		"too late":            with("--zone", "UTC", "--start-at", "2207-01-31 09:00"),
		"occurs twice":        with("--zone", "Europe/Berlin", "--start-at", "2027-10-31 02:30"),
		"reading database":    with("--zone", "UTC"),
	} {
		stdout, _, err := runWithInput(t, "", append([]string{"import"}, args...)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || stdout != "" {
			t.Errorf("%q: got %v and %q, want %q", args, err, stdout, want)
		}
	}
}

package main

import (
	"strings"
	"testing"
)

func TestNext(t *testing.T) {
	for expr, want := range map[string]struct{ stdout, stderr string }{
		"0 30 2 * * ?":                   {"2030-03-09T02:30:00-05:00\n2030-03-10T03:00:00-04:00\n", ""},
		"0 0 1 ? * 1":                    {"2030-03-10T01:00:00-05:00\n2030-03-17T01:00:00-04:00\n", "1 is Sunday"},
		"@every 90s":                     {"2030-03-08T19:01:30-05:00\n2030-03-08T19:03:00-05:00\n", ""},
		"@every 24h":                     {"2030-03-09T19:00:00-05:00\n2030-03-10T20:00:00-04:00\n", "at 19:00 in America/New_York"},
		"TZ=America/New_York 30 4 * * *": {"2030-03-09T04:30:00-05:00\n2030-03-10T04:30:00-04:00\n", ""},
		"0 0 0 30 2 ?":                   {"", "never fires"},
		"* 0/5 * * * ?":                  {"2030-03-08T19:00:01-05:00\n2030-03-08T19:00:02-05:00\n", "warning:"},
	} {
		stdout, stderr, err := runWithInput(t, "", "next", expr,
			"--zone", "America/New_York", "--after", "2030-03-09T00:00:00Z", "--count", "2")
		if err != nil || stdout != want.stdout || !strings.Contains(stderr, want.stderr) || (want.stderr == "") != (stderr == "") {
			t.Errorf("%s: stdout %q, stderr %q, error %v", expr, stdout, stderr, err)
		}
	}
}

func TestNextRefusals(t *testing.T) {
	for want, args := range map[string][]string{
		"0 0 9 ? * MON":  {"0 0 9 * * 1"},
		"remove one":     {"CRON_TZ=Asia/Tokyo @daily", "--zone", "UTC"},
		"in quotes":      {"0", "0", "9"},
		"Asia/Shanghai":  {"@daily", "--zone", "CST"},
		"with an offset": {"@daily", "--after", "2030-01-01T00:00:00"},
		"--count 0":      {"@daily", "--count", "0"},
	} {
		stdout, stderr, err := runWithInput(t, "", append([]string{"next"}, args...)...)
		if err == nil || !strings.Contains(err.Error(), want) || stdout+stderr != "" {
			t.Errorf("%q: stdout %q, stderr %q, error %v", args, stdout, stderr, err)
		}
	}
}

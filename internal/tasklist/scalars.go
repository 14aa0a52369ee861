package tasklist

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/pkg/schedule"
)

const (
	maxLabelBytes = 512
	maxNameBytes  = 255
)

func checkLabel(s string) (string, error) {
	if len(s) > maxLabelBytes {
		return "", phrase.Errorf("it has %d bytes; the limit is %d", len(s), maxLabelBytes)
	}
	return s, nil
}

func checkZone(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	if _, err := schedule.Zone(s); err != nil {
		return "", faultAt(0, "%v", err)
	}
	return s, nil
}

// checkName refuses what no service or handler is called, but an editor may
// have put there: spaces, curly quotes, full-width punctuation.
func checkName(s string) (string, error) {
	if s == "" {
		return "", phrase.Errorf("it is empty")
	}
	if len(s) > maxNameBytes {
		return "", phrase.Errorf("it has %d bytes; the limit is %d", len(s), maxNameBytes)
	}
	for _, r := range s {
		visibleASCII := '!' <= r && r <= '~' && !strings.ContainsRune(`"',;`, r)
		if !visibleASCII && !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) {
			return "", phrase.Errorf("%s cannot contain %q", quote(s), r)
		}
	}
	return s, nil
}

func checkService(s string) (string, error) {
	group, name, grouped := strings.Cut(s, "@@")
	switch {
	case strings.Contains(s, "://"):
		return "", phrase.Errorf("%s is a URL; give the name of a service", quote(s))
	case strings.Contains(group+name, "@"), grouped && (group == "" || name == ""):
		return "", phrase.Errorf(`%s is neither "name" nor "GROUP@@name"`, quote(s))
	}
	return checkName(s)
}

// wholeNumber reads a number from 0 to most, however YAML lets it be spelled.
func wholeNumber(s string, most int64) (int64, bool) {
	number, _ := jsonNumber(s)
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || f < 0 || f > float64(most) || f != math.Trunc(f) {
		return 0, false
	}
	return int64(f), true
}

func readTimeout(d *draft, s string) error {
	ms, ok := wholeNumber(s, maxDuration.Milliseconds())
	if ok {
		d.Timeout = time.Duration(ms) * time.Millisecond
		return nil
	}
	if meant, err := parseDuration(s, 0); err == nil {
		return phrase.Errorf("%s is not a number of milliseconds; write %d", quote(s), meant.Milliseconds())
	}
	return phrase.Errorf("%s is not a whole number of milliseconds from 0 (no timeout) to %d", quote(s), maxDuration.Milliseconds())
}

func readWarnAfter(d *draft, s string) (err error) {
	if d.WarnAfter = 0; s != "" {
		d.WarnAfter, err = parseDuration(s, time.Millisecond)
	}
	return err
}

func readRetryCount(d *draft, s string) error {
	n, ok := wholeNumber(s, limits.MaxRetryCount)
	if !ok {
		return phrase.Errorf("%s is not a whole number from 0 to %d", quote(s), limits.MaxRetryCount)
	}
	d.RetryCount = int(n)
	return nil
}

func readEnabled(d *draft, s string) error {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		d.Enabled = true
	case "false", "no", "off":
		d.Enabled = false
	default:
		return phrase.Errorf("%s is neither true nor false", quote(s))
	}
	return nil
}

func readStart(d *draft, s string) (err error) {
	d.start, err = parseStamp(s)
	return err
}

func readEnd(d *draft, s string) (err error) {
	if d.end, err = parseStamp(s); d.end.set && !d.end.hasClock {
		return phrase.Errorf("%s could be that day's start or its end; add a time, as in %s",
			quote(s), quote(d.end.at.Format(time.DateOnly)+"T23:59:59"))
	}
	return err
}

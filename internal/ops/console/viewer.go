package console

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ops/api"
)

// The cookies that assets/preferences.js sets.
const (
	languageCookie    = "nacron_language"
	themeCookie       = "nacron_theme"
	browserZoneCookie = "nacron_zone"
	utcCookie         = "nacron_utc"
)

var zoneForm = pattern.Lazy(`^[A-Z][\w+-]{1,30}(/[\w+-]{1,30}){0,2}$`)

// viewer is whom a page is drawn for, and how they like it.
type viewer struct {
	*catalogue
	User api.User
	// Theme is "light", "dark", or empty for the system's.
	Theme string
	// Zone is the browser's, unless that is unknown or the user has switched to UTC.
	Zone *time.Location
	// now is the service's, once it has answered.
	now int64
}

func (c *console) viewerOf(r *http.Request) *viewer {
	cookie := func(name string) string {
		if found, err := r.Cookie(name); err == nil {
			return found.Value
		}
		return ""
	}
	v := &viewer{catalogue: c.catalogues.choose(cookie(languageCookie), r.Header.Get("Accept-Language")), Zone: time.UTC}
	if theme := cookie(themeCookie); theme == "light" || theme == "dark" {
		v.Theme = theme
	}
	if name := cookie(browserZoneCookie); zoneForm().MatchString(name) && name != "Local" && cookie(utcCookie) != "yes" {
		if zone, err := time.LoadLocation(name); err == nil {
			v.Zone = zone
		}
	}
	return v
}

func (v *viewer) local(ms int64) time.Time { return time.UnixMilli(ms).In(v.Zone) }

// offset names the zone at an instant. Abbreviations would not do: CST is both China's and Chicago's.
func (v *viewer) offset(ms int64) string {
	_, seconds := v.local(ms).Zone()
	if seconds == 0 {
		return "UTC"
	}
	sign, minutes := "+", seconds/60
	if minutes < 0 {
		sign, minutes = "-", -minutes
	}
	return strings.TrimSuffix(fmt.Sprintf("UTC%s%d:%02d", sign, minutes/60, minutes%60), ":00")
}

func (v *viewer) clock(ms int64) string { return v.local(ms).Format(time.DateTime) }

func (v *viewer) instant(ms int64) string { return v.clock(ms) + " " + v.offset(ms) }

// field returns an instant as the value of a datetime-local input, and parseField reads one.
func (v *viewer) field(ms int64) string {
	if ms == 0 {
		return ""
	}
	return v.local(ms).Format("2006-01-02T15:04:05.999")
}

func (v *viewer) parseField(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, v.Zone); err == nil && at.UnixMilli() > 0 {
			return at.UnixMilli(), nil
		}
	}
	return 0, &api.Error{Code: api.Invalid, Message: v.say("error.time", fmt.Sprintf("%.60q", text))}
}

const (
	second = int64(1000)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// duration gives a length of time in at most two units.
func (v *viewer) duration(ms int64) string {
	pair := func(key string, size int64, restKey string, restSize int64) string {
		if rest := ms % size / restSize; rest > 0 {
			return v.say(key, ms/size) + " " + v.say(restKey, rest)
		}
		return v.say(key, ms/size)
	}
	switch {
	case ms < second:
		return v.say("unit.ms", max(ms, 0))
	case ms < minute:
		return v.say("unit.s", strconv.FormatFloat(float64(ms/100)/10, 'f', -1, 64))
	case ms < hour:
		return pair("unit.min", minute, "unit.s", second)
	case ms < day:
		return pair("unit.h", hour, "unit.min", minute)
	}
	return pair("unit.d", day, "unit.h", hour)
}

// relative says roughly how far an instant is from now.
func (v *viewer) relative(ms int64) string {
	key, distance := "time.ago", v.now-ms
	if distance < 0 {
		key, distance = "time.in", second-1-distance
	}
	switch {
	case distance < second:
		return v.say("time.now")
	case distance < minute:
		return v.say(key, v.say("unit.s", distance/second))
	case distance < hour:
		return v.say(key, v.say("unit.min", distance/minute))
	case distance < 2*day:
		return v.say(key, v.say("unit.h", distance/hour))
	}
	return v.say(key, v.say("unit.d", distance/day))
}

// elapsed is the time between two instants, the second of which may not have come yet.
func (v *viewer) elapsed(from, to int64) string {
	if to == 0 {
		to = v.now
	}
	return v.duration(to - from)
}

// number groups the digits of a count in threes.
func number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

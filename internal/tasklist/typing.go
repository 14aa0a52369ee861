package tasklist

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

// lookalikeHint names the first character of text that an input method or a word processor may have put in place of
// ASCII, or is nil.
func lookalikeHint(text string) error {
	for _, r := range text {
		switch narrow := width.LookupRune(r).Narrow(); {
		case r <= unicode.MaxASCII:
		case oddSpace().MatchString(string(r)):
			return oddSpaceHint(r)
		case strings.ContainsRune("“”‘’", r):
			return phrase.New("%q is a curly quote; type a straight one", string(r))
		case r == '【' || r == '】':
			return phrase.New(`%q is a full-width character; type "[" and "]"`, string(r))
		case narrow != 0 && narrow <= unicode.MaxASCII:
			return phrase.New("%q is a full-width character; type %q", string(r), string(narrow))
		}
	}
	return nil
}

var (
	// Prose has full-width punctuation by right, so these look for it only between ASCII words.
	meantAsSyntax = pattern.Lazy(`^[“‘].*[”’]$|^[｛［【][ -~，：]*[｝］】]$|^[A-Za-z_][\w.-]* *：|^[ -~]+(，[ -~]+)+$`)
	meantAsValue  = pattern.Lazy(`^[ -~]+(#[^!-~]|＃)`)
	meantAsPair   = pattern.Lazy(`^[\w.-]+:[^\s/]`)
	// A "#" before an ASCII word may be part of a name, such as OrderJob#close, and one in a URL is part of that.
	meantAsComment = pattern.Lazy(`^[^/]*[^ /](#([^!-~]|$)|＃)| ＃`)
)

var commentHint = phrase.New(`a comment starts with a space and a plain "#", as in "value # comment"`)

// hasComment reports whether a value that its field refuses would do without a comment that has run into it.
func (d *draft) hasComment(f field, v value) bool {
	if v.kind != kindPlain {
		return false
	}
	for _, at := range []int{strings.IndexAny(v.text, "#＃"), strings.LastIndexAny(v.text, "#＃")} {
		if scratch := *d; at > 0 && f.read(&scratch, value{kind: kindPlain, text: v.text[:at]}) == nil {
			return true
		}
	}
	return false
}

// warnAboutTyping finds unquoted text that was probably meant as YAML, in a field that takes any text.
func (d *draft) warnAboutTyping(name string, v value) (found bool) {
	warn := func(v value, hint error) {
		d.warn(v.line, "%s: %s is read as text; %v, or put it in quotes", name, quote(v.text), hint)
	}
	if v.kind == kindPlain {
		if hint := separatingSpace(value{kind: kindPlain, text: strings.TrimSpace(v.text)}); hint != nil {
			warn(v, hint)
			return true
		}
		if hint := lookalikeHint(v.text); hint != nil && meantAsSyntax().MatchString(v.text) {
			warn(v, hint)
			return true
		}
		if meantAsComment().MatchString(v.text) && meantAsValue().MatchString(v.text) {
			warn(v, commentHint)
			return true
		}
	}
	for i, item := range v.items {
		if v.kind == kindMap && i%2 == 0 && item.kind == kindPlain && v.items[i+1].kind == kindNull && meantAsPair().MatchString(item.text) {
			warn(item, phrase.New("put a space after the colon"))
			return true
		}
		if d.warnAboutTyping(name, item) {
			return true
		}
	}
	return false
}

// otherNames are what other schedulers call our fields.
var otherNames = map[string]string{
	"id": "taskId", "handler": "executorMethod", "method": "executorMethod", "service": "executorService",
	"schedule": "cron", "zone": "timezone", "tz": "timezone", "retries": "retryCount", "retryTimes": "retryCount",
	"desc": "name", "description": "name",
	"dependsOn": "after", "depends_on": "after", "depends": "after", "dependencies": "after", "needs": "after", "upstream": "after",
	"trigger_rule": "when", "sla": "expectWithin", "pool": "limit", "shift": "calendarShift",
}

func suggestField(name string) error {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return suggest(name, cmp.Or(otherNames[name], nearest(name, names)))
}

// suggest completes the message about an unknown key. meant may be empty.
func suggest(key, meant string) error {
	if hint := separatingSpace(value{kind: kindPlain, text: key}); hint != nil {
		return phrase.New("; %v", hint)
	}
	if meant != "" {
		return phrase.New("; did you mean %q?", meant)
	}
	if hint := typingHint(key); hint != nil {
		return phrase.New("; %v", hint)
	}
	return phrase.New(`; start a key of your own with "x-"`)
}

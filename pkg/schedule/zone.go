package schedule

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Small container images have no zone files.

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

const maxZoneBytes = 64

var (
	zoneShape  = pattern.Lazy(`^[A-Z][\w+-]*(/[A-Z][\w+-]*){0,2}$`)
	zoneWord   = pattern.Lazy(`[A-Za-z]+`)
	zoneOffset = pattern.Lazy(`^(?i:GMT|UTC)? ?([+-])0?(\d{1,2})(?::?(\d\d))?$`)

	zoneAreas = strings.Fields("Asia America Europe Africa Australia Pacific Atlantic Indian")

	// irregularWords are the words of IANA names that are not simply capitalised.
	irregularWords = strings.Fields("ACT BajaNorte BajaSur CDT CHAT ComodRivadavia CST DeNoronha DumontDUrville " +
		"EasterIsland EDT EST GB GMT IN LHI McMurdo MDT MST NSW NZ PDT PRC PST ROC ROK SU UCT US UTC au es of")

	// abbreviations lists the places that people mean by each. A few, such as
	// EST, are in the zone data, but as fixed offsets without daylight saving.
	abbreviations = map[string]string{
		"CST": "Asia/Shanghai America/Chicago", "CDT": "America/Chicago", "CTT": "Asia/Shanghai",
		"EST": "America/New_York", "EDT": "America/New_York",
		"MST": "America/Denver America/Phoenix", "MDT": "America/Denver",
		"PST": "America/Los_Angeles", "PDT": "America/Los_Angeles", "HST": "Pacific/Honolulu",
		"WET": "Europe/Lisbon", "BST": "Europe/London", "EET": "Europe/Athens",
		"CET": "Europe/Berlin", "CEST": "Europe/Berlin", "MET": "Europe/Berlin",
		"IST": "Asia/Kolkata Europe/Dublin Asia/Jerusalem", "JST": "Asia/Tokyo", "KST": "Asia/Seoul",
		"HKT": "Asia/Hong_Kong", "SGT": "Asia/Singapore", "AEST": "Australia/Sydney", "Z": "UTC",
	}
)

// Zone returns the time zone with an IANA name such as "Asia/Shanghai" or "UTC".
// It refuses whatever could mean different things on two machines or to two
// people: "Local", abbreviations, bare offsets and names in the wrong case.
//
// The rules come from the machine's zone files, or else from an embedded copy.
func Zone(name string) (*time.Location, error) {
	if len(name) > maxZoneBytes {
		return nil, phrase.Errorf("time zone has %d bytes; the limit is %d", len(name), maxZoneBytes)
	}
	return zones.get(name, func() (*time.Location, error) { return loadZone(name) })
}

func loadZone(name string) (*time.Location, error) {
	example := phrase.New(`an IANA name such as "Asia/Shanghai"`)
	if name == "" {
		return nil, phrase.Errorf("the time zone is empty; use %s", example)
	}
	if places, ok := abbreviations[strings.ToUpper(name)]; ok {
		var choices *phrase.Phrase
		for place := range strings.FieldsSeq(places) {
			if choices == nil {
				choices = phrase.New("%q", place)
			} else {
				choices = phrase.New("%v or %q", choices, place)
			}
		}
		return nil, phrase.Errorf("time zone %q is an abbreviation; use an IANA name such as %v", name, choices)
	}
	if m := zoneOffset().FindStringSubmatch(name); m != nil {
		advice := example
		// The Etc zones count westwards, so their sign is the opposite.
		fixed := "Etc/GMT" + map[string]string{"+": "-", "-": "+"}[m[1]] + m[2]
		if strings.Trim(m[3], "0") == "" && lookUpZone(fixed) != nil {
			advice = phrase.New("%v, or %q (its sign is reversed) for this offset all year", advice, fixed)
		}
		return nil, phrase.Errorf("time zone %q is an offset; use %s", name, advice)
	}
	proper := properZoneName(name)
	if slices.Contains([]string{"Local", "Localtime", "Posixrules", "Factory"}, proper) {
		return nil, phrase.Errorf("time zone %q differs from machine to machine; use %s", name, example)
	}

	// The case is checked here because some file systems ignore it.
	if zone := lookUpZone(proper); zone != nil && proper == name {
		return zone, nil
	}
	city := strings.Replace(proper[strings.LastIndexByte(proper, '/')+1:], "Beijing", "Shanghai", 1)
	candidates := []string{proper}
	for _, area := range zoneAreas {
		candidates = append(candidates, area+"/"+city)
	}
	for _, candidate := range candidates {
		if lookUpZone(candidate) != nil {
			return nil, phrase.Errorf("unknown time zone %q; did you mean %q?", name, candidate)
		}
	}
	return nil, phrase.Errorf("unknown time zone %q; use %s", name, example)
}

// lookUpZone returns nil if there is no such zone.
func lookUpZone(name string) *time.Location {
	if !zoneShape().MatchString(name) {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	return zone
}

// properZoneName spells name as IANA would.
func properZoneName(name string) string {
	return zoneWord().ReplaceAllStringFunc(strings.Join(strings.Fields(name), "_"), func(word string) string {
		for _, irregular := range irregularWords {
			if strings.EqualFold(word, irregular) {
				return irregular
			}
		}
		return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
	})
}

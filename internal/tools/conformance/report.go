package conformance

import (
	"fmt"
	"slices"
)

// Level is how much of the protocol an executor speaks.
type Level string

// The levels. Full includes Minimal.
const (
	None    Level = "none"
	Minimal Level = "minimal"
	Full    Level = "full"
)

// Status is what became of a rule.
type Status string

// The statuses of a [Result].
const (
	Passed  Status = "pass"
	Failed  Status = "fail"
	Skipped Status = "skip" // the first rule of its level, or of the one below, has failed
)

// Report is the outcome of a [Check].
type Report struct {
	Demanded Level `json:"demanded"`
	// Reached is the highest level whose rules have all passed. It is empty if only some rules were chosen.
	Reached Level    `json:"reached,omitempty"`
	Results []Result `json:"results"`
}

// Result is one rule's.
type Result struct {
	Rule    string   `json:"rule"`
	Level   Level    `json:"level"`
	Text    string   `json:"text"`
	Status  Status   `json:"status"`
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is the first answer that broke a rule. Got holds the executor's own text.
type Failure struct {
	Sent     string `json:"sent"`
	Expected string `json:"expected"`
	Got      string `json:"got"`
}

func (r Result) String() string {
	text := fmt.Sprintf("%s %s: %s", r.Status, r.Rule, r.Text)
	if f := r.Failure; f != nil {
		text += fmt.Sprintf("\n  sent: %s\n  expected: %s\n  got: %s", f.Sent, f.Expected, f.Got)
	}
	return text
}

func newReport(cfg Config, entries []entry) Report {
	r := Report{Demanded: cfg.Level}
	for _, e := range entries {
		r.Results = append(r.Results, *e.result)
	}
	switch {
	case len(cfg.Rules) > 0:
	case len(r.failuresUpTo(Full)) == 0:
		r.Reached = Full
	case len(r.failuresUpTo(Minimal)) == 0:
		r.Reached = Minimal
	default:
		r.Reached = None
	}
	return r
}

// Failures returns the rules that keep the executor from the demanded level.
func (r Report) Failures() []Result { return r.failuresUpTo(r.Demanded) }

func (r Report) failuresUpTo(level Level) []Result {
	return slices.DeleteFunc(slices.Clone(r.Results), func(result Result) bool {
		return result.Status != Failed || (level == Minimal && result.Level == Full)
	})
}

// Err is nil if there are no [Report.Failures].
func (r Report) Err() error {
	switch failures := r.Failures(); len(failures) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("the executor fails the %s level, at the rule %s", r.Demanded, failures[0].Rule)
	default:
		return fmt.Errorf("the executor fails the %s level, at %d rules from %s on", r.Demanded, len(failures), failures[0].Rule)
	}
}

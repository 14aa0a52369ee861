package doctor

import (
	"fmt"
	"strings"
)

const (
	maxDetails = 20
	// maxTextRunes bounds a text, since servers write part of it.
	maxTextRunes = 1000
)

// Status is the verdict of one check.
type Status string

// The statuses. Only a failure keeps runs from happening, or from happening once.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Report is all that an examination found.
type Report struct {
	Failed   int       `json:"failed"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
}

// Finding is the result of one check of one subject. Its texts may quote servers and lists, and are not escaped.
type Finding struct {
	Status Status `json:"status"`
	// Check is a stable name, such as "secret".
	Check string `json:"check"`
	// Subject is a Nacos node, a list or a service, or empty.
	Subject string   `json:"subject,omitempty"`
	Message string   `json:"message"`
	Details []string `json:"details,omitempty"`
	// Fix is set unless the status is ok.
	Fix string `json:"fix,omitempty"`
}

func (r *Report) ok(check, subject, message string) {
	r.add(OK, check, subject, message, "")
}

func (r *Report) add(status Status, check, subject, message, fix string, details ...string) {
	f := Finding{Status: status, Check: check, Subject: subject, Message: shorten(message), Fix: fix}
	for _, detail := range details[:min(len(details), maxDetails)] {
		f.Details = append(f.Details, shorten(detail))
	}
	if more := len(details) - maxDetails; more > 0 {
		f.Details = append(f.Details, fmt.Sprintf("and %d more", more))
	}
	switch r.Findings = append(r.Findings, f); status {
	case Failed:
		r.Failed++
	case Warning:
		r.Warnings++
	}
}

// addIfAny adds a finding that holds only if it has details.
func (r *Report) addIfAny(status Status, check, subject, message, fix string, details ...string) {
	if len(details) > 0 {
		r.add(status, check, subject, message, fix, details...)
	}
}

// failedIf is for a fault that the rest of the cluster can otherwise make up for.
func failedIf(fatal bool) Status {
	if fatal {
		return Failed
	}
	return Warning
}

func shorten(text string) string {
	if cut := fmt.Sprintf("%.*s", maxTextRunes, text); len(cut) < len(text) {
		return cut + "..."
	}
	return text
}

// some names the first few.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

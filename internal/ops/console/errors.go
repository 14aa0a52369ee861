package console

import (
	"strings"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/wire"
)

const (
	// An error with more characters than foldedOver does not fit two lines of a list, on the widest screen either.
	foldedOver = 240
	// An error of about listedBytes may have been cut for a list, and one of about keptBytes by the ledger.
	listedBytes, keptBytes = 500, wire.MaxErrorBytes - 2*utf8.UTFMax
)

// shownError is what the templates "error" and "wholeError" draw.
type shownError struct {
	Text string
	// English is set if Text is a translation of a stored error, since the executor's log has that.
	English string
	// Prose says that it is the console's own explanation, and no program's output.
	Prose, Long bool
	// WholeAt is the run whose page has more of it than a list. Cut says that the ledger has no more.
	WholeAt string
	Cut     bool
}

// showCause takes what [viewer.why] does, and the run that has the error, unless the page is that run's.
func (v *viewer) showCause(why error, english, batchID string) shownError {
	e := shownError{Text: v.why(why, english), Prose: why != nil, Cut: why == nil && len(english) >= keptBytes}
	if why == nil && e.Text != english {
		e.English = english
	}
	if len(english) >= listedBytes {
		e.WholeAt = batchID
	}
	e.Long = e.WholeAt != "" || utf8.RuneCountInString(e.Text) > foldedOver || strings.Count(e.Text, "\n") > 1
	return e
}

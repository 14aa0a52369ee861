package wire

import "errors"

// CheckPath is the route on which an executor examines its ledger. It touches no task or run.
const CheckPath = "/internal/task/check"

// Check is the body of a request to [CheckPath].
type Check struct {
	Env string `json:"env,omitempty"`
	// TimeoutMs is how long to wait for the ledger: 10 s by default, and at most.
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
}

// ParseCheck reads and checks a request body.
func ParseCheck(body []byte) (Check, error) { return parse(body, "", (*Check).check) }

func (c *Check) check() error {
	if c.TimeoutMs < 0 {
		return errors.New("timeoutMs is negative")
	}
	return nil
}

// CheckAnswer answers a [Check], whatever state the ledger is in.
type CheckAnswer struct {
	// ReceivedAt and AnsweredAt are by the executor's clock.
	ReceivedAt int64 `json:"receivedAt"`
	AnsweredAt int64 `json:"answeredAt"`

	State LedgerState `json:"state"`
	Error string      `json:"error,omitempty"`
	// Ledger is as in a [HistoryAnswer]. Now is the ledger's clock, read between ReceivedAt and ReadAt. All three are
	// absent if the ledger could not be read.
	Ledger string `json:"ledger,omitempty"`
	Now    int64  `json:"now,omitempty"`
	ReadAt int64  `json:"readAt,omitempty"`
}

// LedgerState is the verdict of a [Check].
type LedgerState string

// The states of a ledger.
const (
	LedgerSound       LedgerState = "sound"       // an executor would start on it
	LedgerAbsent      LedgerState = "absent"      // this executor keeps none
	LedgerUnavailable LedgerState = "unavailable" // it cannot be read or written
	LedgerUnsafe      LedgerState = "unsafe"      // it would let a run commit twice
	LedgerUnproven    LedgerState = "unproven"    // it answers, but the proof ran out of time
)

package bridge

import (
	"context"
	"errors"
	"math"
	"regexp"
	"time"
)

// Prober asks XXL-JOB executors about themselves, and about the jobs that an admin has sent them. It can neither start
// a job nor kill one.
type Prober struct{ client *client }

// NewProber is given the executors' access token.
func NewProber(token string) Prober { return Prober{newClient(token, defaultPace.call)} }

// Close frees its connections.
func (p Prober) Close() { p.client.pooled.CloseIdleConnections() }

// Beat reports whether a bridge on this machine could use the executor. It returns the address as it may be shown, or
// nothing for one that a bridge would refuse.
func (p Prober) Beat(ctx context.Context, given string) (address string, err error) {
	if address, err = parseAddress(given); err != nil {
		return "", err
	}
	return address, p.client.beat(ctx, address)
}

// Fate is what an executor shows of a run that an admin has sent.
type Fate int

// The fates.
const (
	// NoAnswer: the executor cannot be asked.
	NoAnswer Fate = iota
	// NoTrace: it has no log of the run, and is not at work on the job.
	NoTrace
	// BrokenOff: the log has no end, and the executor is not at work on the job.
	BrokenOff
	AtWork
	Succeeded
	Failed
)

// lastLine is what an executor adds to a run's log when the handler has returned or thrown. It is all that is left of a
// result which a stopping admin has acknowledged and dropped. The second form of the code is that of 2.2.
var lastLine = regexp.MustCompile(`xxl-job job execute end\((?:error\)|finish\)[-<br> ]+(?:Result: handleCode=|ReturnT:ReturnT \[code=)(\d+))`)

// Fate is given the admin's IDs of the job and of its log row, and that row's time.
func (p Prober) Fate(ctx context.Context, given string, jobID int32, logID int64, sentAt time.Time) Fate {
	address, err := parseAddress(given)
	if err != nil {
		return NoAnswer
	}
	// In the other order, a job that ends between the two questions would seem to be broken off.
	state := p.client.state(ctx, address, jobID)
	if state != jobBusy && state != jobIdle {
		return NoAnswer
	}
	// The time names the log's folder by its date, and the admin's database may have rounded it up past midnight.
	page, err := p.end(ctx, address, logID, sentAt)
	if err == nil && page.Last == 0 {
		page, err = p.end(ctx, address, logID, sentAt.Add(-time.Second))
	}
	switch endings := lastLine.FindAllStringSubmatch(page.Text, -1); {
	case len(endings) > 0 && endings[len(endings)-1][1] == "200":
		return Succeeded
	case len(endings) > 0:
		return Failed
	case state == jobBusy:
		return AtWork
	case err != nil:
		return NoAnswer
	case page.Last == 0:
		return NoTrace
	}
	return BrokenOff
}

// end returns a log's last lines.
func (p Prober) end(ctx context.Context, address string, logID int64, sentAt time.Time) (logPage, error) {
	past, err := p.client.log(ctx, address, logID, sentAt.UnixMilli(), math.MaxInt32)
	if err != nil || past.Last == 0 {
		return logPage{}, err
	}
	page, err := p.client.log(ctx, address, logID, sentAt.UnixMilli(), max(1, past.Last-10*linesAfterGap))
	if errors.Is(err, errReplyTooLarge) {
		return p.client.log(ctx, address, logID, sentAt.UnixMilli(), max(1, past.Last-linesAfterGap/10))
	}
	return page, err
}

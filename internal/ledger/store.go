package ledger

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Store is what an executor needs of a ledger, wherever that is kept. Its methods are those of [Ledger].
type Store interface {
	Run(context.Context)
	// Start is [Ledger.Claim]. withoutTx promises a call of [Claimed.Perform], whose handler nothing can stop.
	Start(ctx context.Context, t protocol.Trigger, id protocol.BatchID, withoutTx bool, patience time.Duration) (Claimed, protocol.Answer, error)
	Sync(context.Context, wire.Sync) (wire.SyncAnswer, error)
	Cancel(context.Context, protocol.BatchID) (protocol.Answer, error)
	// History is what [history.Read] reads.
	History() history.Source
	Note(context.Context, []wire.Note) error
}

// Relay is a [Store] whose attempts are made by other processes. An executor on it has no handlers: it takes any
// method, and [Claimed.Perform] has the attempt made elsewhere in place of calling its argument.
type Relay interface {
	Store
	// Behind returns the addresses of those processes that could take an attempt now.
	Behind() []string
}

// Claimed is what every [Store] offers of an [Attempt]. Only a SQL ledger's has transactions and steps too.
type Claimed interface {
	Number() int
	SetResult(string)
	Perform(func(context.Context) error) protocol.Answer
	SaveLog(context.Context, string) error
}

// Start implements [Store].
func (l *Ledger) Start(ctx context.Context, t protocol.Trigger, id protocol.BatchID, withoutTx bool, patience time.Duration) (Claimed, protocol.Answer, error) {
	a, answer, err := l.claim(ctx, t, id, withoutTx, patience)
	if a == nil {
		return nil, answer, err
	}
	return a, answer, err
}

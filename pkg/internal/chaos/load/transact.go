package load

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
)

const (
	// abandonedTimeout is that of a transaction that is left open, which holds up its topic for so long.
	abandonedTimeout = 100 * time.Millisecond
	txnTimeout       = 2 * time.Second
	// lastTxnTimeout lets the transaction that shows recovery succeed on a slow machine too.
	lastTxnTimeout = 15 * time.Second
)

// stepInTransaction plays one transaction, and now and then sends outside any.
func (p *producer) stepInTransaction(ctx context.Context) {
	var err error
	switch luck := p.random.IntN(20); {
	case luck == 0:
		err = p.transact(ctx, abandonedTimeout, abandon)
	case luck < 7:
		err = p.transact(ctx, txnTimeout, abort)
	default:
		err = p.transact(ctx, txnTimeout, p.recordedCommit)
	}
	if err != nil {
		p.remark(p.spec.Name, err)
	}
	if p.random.IntN(4) > 0 {
		return
	}
	// The library names a partition's last transaction in every later batch. While that is open, the batch is in it.
	p.mayBeOpen = slices.DeleteFunc(p.mayBeOpen, func(id pulsar.TxnID) bool { return p.hasEnded(ctx, id) })
	if len(p.mayBeOpen) == 0 {
		p.sendAndWait(ctx, nil)
	}
}

func (p *producer) hasEnded(ctx context.Context, id pulsar.TxnID) bool {
	path := fmt.Sprintf("/admin/v3/transactions/transactionMetadata/%d/%d", id.MostSigBits, id.LeastSigBits)
	status, err := callAdmin(ctx, http.MethodGet, p.spec.AdminURL+path, "")
	return err == nil && status == http.StatusNotFound
}

// ending is a way to end a transaction.
type ending func(context.Context, pulsar.Transaction) error

func commit(ctx context.Context, txn pulsar.Transaction) error { return txn.Commit(ctx) }
func abort(ctx context.Context, txn pulsar.Transaction) error  { return txn.Abort(ctx) }
func abandon(context.Context, pulsar.Transaction) error        { return nil }

// transact opens a transaction, sends in it, and calls end if all that was confirmed.
func (p *producer) transact(ctx context.Context, timeout time.Duration, end ending) error {
	txn, err := p.client.NewTransaction(timeout)
	if err != nil {
		return fmt.Errorf("open a transaction: %w", err)
	}
	p.mayBeOpen = append(p.mayBeOpen, txn.GetTxnID())
	if !p.sendAndWait(ctx, txn) {
		return errors.Join(errors.New("a send in a transaction failed"), txn.Abort(ctx))
	}
	return end(ctx, txn)
}

func (p *producer) recordedCommit(ctx context.Context, txn pulsar.Transaction) error {
	p.record(history.Event{Kind: history.Commit, Txn: txnName(txn)})
	if err := txn.Commit(ctx); err != nil {
		return fmt.Errorf("commit %s: %w", txnName(txn), err)
	}
	p.record(history.Event{Kind: history.Committed, Txn: txnName(txn)})
	return nil
}

func txnName(txn pulsar.Transaction) string {
	if txn == nil {
		return ""
	}
	id := txn.GetTxnID()
	return fmt.Sprintf("%d:%d", id.MostSigBits, id.LeastSigBits)
}

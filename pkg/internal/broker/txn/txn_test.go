package txn_test

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// rig is a coordinator in a synctest bubble. It stands in for the only topic that there is.
type rig struct {
	*testing.T
	*txn.Coordinator
	store *storage.Store

	mu      sync.Mutex
	applied []records.Outcome
	// loadErr keeps the topic from being loaded.
	loadErr error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) Visit(_ names.Topic, visit func(txn.Participant)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.loadErr == nil {
		visit(r)
	}
	return r.loadErr
}

func (r *rig) Save(_ []txn.Participant, more func(*storage.Tx) error) error {
	return r.store.Update(more)
}

func (r *rig) EndTxn(ending txn.Ending, _ string, done func()) {
	r.applied = append(r.applied, ending.Outcome)
	done()
}

func (*rig) IsRetired() bool   { return false }
func (*rig) CheckSaved() error { return nil }

func (r *rig) outcomes() []records.Outcome {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.applied
}

func (r *rig) failLoading(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loadErr = err
}

func (r *rig) start() {
	r.Coordinator = must(txn.Open(txn.Options{
		Store:   r.store,
		Logger:  slog.New(slog.DiscardHandler),
		Now:     time.Now,
		Topics:  r,
		Enabled: true,
		MaxOpen: 2,
		Count:   func() (int, error) { return 1, nil },
	}))
	r.Start()
}

func inBubble(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		options := storage.Options{
			Now:         time.Now,
			Logger:      slog.New(slog.DiscardHandler),
			FS:          faultfs.New(),
			SegmentSize: 64 << 10,
			SkipSync:    true,
		}
		r := &rig{T: t, store: must(storage.Open(t.TempDir(), options))}
		r.start()
		test(r)
		r.Stop()
		r.want("closing the store", r.store.Close(), nil)
	})
}

func await(request func(done func(error))) error {
	result := make(chan error, 1)
	request(func(err error) { result <- err })
	return <-result
}

// begin opens a transaction of a minute, and enlists the topic.
func (r *rig) begin() (id api.TxnID, err error) {
	err = await(func(done func(error)) {
		r.Begin(0, "ann", 60_000, func(given api.TxnID, err error) {
			id = given
			done(err)
		})
	})
	if err != nil {
		return id, err
	}
	return id, await(
		func(done func(error)) { r.Enlist(id, txn.Caller{Role: "ann"}, []records.TxnPart{{Topic: "t"}}, done) },
	)
}

// end returns the code of the refusal, or nil.
func (r *rig) end(id api.TxnID, role string, outcome records.Outcome) any {
	if err := await(func(done func(error)) { r.End(id, txn.Caller{Role: role}, outcome, done) }); err != nil {
		return refusal.Of(err).Code
	}
	return nil
}

func TestOnlyItsOwnerEndsATransactionAndItsRecordThenGoes(t *testing.T) {
	inBubble(t, func(r *rig) {
		id := must(r.begin())
		r.want("another role's commit", r.end(id, "bob", records.Committed), pb.ServerError_TransactionNotFound)
		r.want("its owner's", r.end(id, "ann", records.Committed), nil)
		r.want("the topic was told", r.outcomes(), []records.Outcome{records.Committed})
		time.Sleep(time.Second)
		r.want("no record is left", must(records.IsEmpty(r.store, records.Txns)), true)
	})
}

func TestATransactionIsAbortedWhenItsTimeIsUp(t *testing.T) {
	inBubble(t, func(r *rig) {
		id := must(r.begin())
		time.Sleep(59 * time.Second)
		r.want("outcomes before that", len(r.outcomes()), 0)
		time.Sleep(2 * time.Second)
		r.want("outcomes after it", r.outcomes(), []records.Outcome{records.ForcedAbort})
		r.want("a late commit", r.end(id, "ann", records.Committed), pb.ServerError_TransactionNotFound)
	})
}

func TestACommitIsKeptForATopicThatCannotBeLoaded(t *testing.T) {
	inBubble(t, func(r *rig) {
		id := must(r.begin())
		r.failLoading(errors.New("the disk fails"))
		r.want("the commit", r.end(id, "ann", records.Committed), nil)
		r.Stop()
		r.failLoading(nil)
		r.start()
		r.want("outcomes after a restart", r.outcomes(), []records.Outcome{records.Committed})
		r.want("the commit, asked for again", r.end(id, "ann", records.Committed), nil)
		r.want("the next number", must(r.begin()).Number, id.Number+1)
	})
}

func TestACoordinatorHasALimitOfOpenTransactions(t *testing.T) {
	inBubble(t, func(r *rig) {
		first := must(r.begin())
		must(r.begin())
		_, err := r.begin()
		r.want("a third", err, "Transaction coordinator 0 has its limit of 2 open transactions")
		r.want("an abort", r.end(first, "ann", records.Aborted), nil)
		must(r.begin())
	})
}

func TestABufferHoldsConsumersAtTheOldestOpenTransaction(t *testing.T) {
	r := &rig{T: t}
	older := api.TxnID{Number: 1}
	newer := api.TxnID{Number: 2}
	metadata := &pb.MessageMetadata{ProducerName: new("p"), SequenceId: new(uint64(0)), PublishTime: new(uint64(1))}
	plain := must(wire.NewEntry(metadata, nil))
	inOlder := must(plain.InTxn(&older))
	inNewer := must(plain.InTxn(&newer))

	b := txn.NewBuffer(0)
	for seq, entry := range []wire.Entry{plain, inOlder, inNewer, inOlder, plain} {
		b.Note(int64(seq), entry)
	}
	r.want("with both open", b.ReadableEnd(), 1)
	b.End(txn.Ending{ID: older, Outcome: records.Aborted})
	r.want("after the older has aborted", b.ReadableEnd(), 2)
	b.End(txn.Ending{ID: newer, Outcome: records.Committed})
	r.want("after both have ended", b.ReadableEnd(), 5)
	r.want("hidden", []bool{b.Hides(plain), b.Hides(inOlder), b.Hides(inNewer)}, []bool{false, true, false})

	b.ForgetAborted(4, time.Now())
	r.want("hidden while its entries may be on disk", b.Hides(inOlder), true)
	b.ForgetAborted(5, time.Now())
	r.want("hidden once they are gone", b.Hides(inOlder), false)
}

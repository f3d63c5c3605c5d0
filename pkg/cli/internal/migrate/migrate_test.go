package migrate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"pgregory.net/rapid"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestEveryKindOfEntryArrivesAsItWas(t *testing.T) {
	source, target := sites(t, "maxMessageSize=20000")
	source.send(plain(), &pulsar.ProducerMessage{
		Payload:      []byte("all"),
		Key:          "k",
		OrderingKey:  "o",
		Properties:   map[string]string{"p": "v"},
		EventTime:    time.UnixMilli(1234),
		DeliverAfter: time.Hour,
	})
	source.send(pulsar.ProducerOptions{DisableBatching: true, EnableChunking: true},
		&pulsar.ProducerMessage{Payload: bytes.Repeat([]byte("large"), 20000)})
	// Each producer starts its sequence ids again, which deduplication must not take for repeats.
	source.send(pulsar.ProducerOptions{BatchingMaxMessages: 7, CompressionType: pulsar.ZSTD}, numbered(0, 100)...)
	source.call(http.MethodPost, path+"/terminate", "")
	for _, copied := range []int64{102, 0} {
		if result := source.migrateTo(target); result.Copied != copied || result.Matching != 102 {
			t.Errorf("the result is %+v", result)
		}
	}
	target.wantSameAs(source, 102)
	if stats := target.call(http.MethodGet, path+"/internalStats", ""); !strings.Contains(stats, `"Terminated"`) {
		t.Errorf("the target is not terminated: %s", stats)
	}
}

func TestConsumersGoOnAtTheirHoles(t *testing.T) {
	source, target := sites(t, "managedLedgerMaxEntriesPerLedger=7", "managedLedgerMinLedgerRolloverTimeMinutes=0")
	const name = "a b+c/%41"
	source.subscribe(name).Close()
	source.send(plain(), numbered(0, 20)...)
	source.send(pulsar.ProducerOptions{BatchingMaxMessages: 3}, numbered(20, 29)...)
	source.consume(name, 29, func(i int) bool { return !slices.Contains([]int{2, 6, 7, 19, 24}, i) })
	source.migrateTo(target)
	target.send(plain(), &pulsar.ProducerMessage{Payload: []byte("new")})
	// The batch with a hole comes whole.
	if got, want := target.consume(name, 8, all), strings.Fields("2 6 7 19 23 24 25 new"); !slices.Equal(got, want) {
		t.Errorf("the consumer gets %v, want %v", got, want)
	}
	if got, want := source.consume(name, 5, all), strings.Fields("2 6 7 19 24"); !slices.Equal(got, want) {
		t.Errorf("the source has kept %v, want %v", got, want)
	}
}

func TestSchemasGetTheTargetsNumbers(t *testing.T) {
	source, target := sites(t)
	const older = `{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}`
	const newer = `{"type":"record","name":"R","fields":[{"name":"n","type":"int"},{"name":"m","type":"int","default":0}]}`
	target.call(http.MethodPut, path, "")
	target.call(http.MethodPost,
		"/admin/v2/schemas/public/default/t/schema", fmt.Sprintf(`{"type":"JSON","schema":%q}`, older))
	target.call(http.MethodPost, "/admin/v2/namespaces/public/default/schemaValidationEnforced", "true")
	source.send(pulsar.ProducerOptions{Schema: pulsar.NewJSONSchema(newer, nil)},
		&pulsar.ProducerMessage{Value: map[string]int{"n": 1, "m": 2}})
	source.migrateTo(target)
	if here, there := source.stored(false)[0].SchemaVersion(), target.stored(false)[0].SchemaVersion(); here[7] != 0 ||
		there[7] != 1 {
		t.Errorf("its schema's version is %v on the source, and %v on the target, which had another first", here, there)
	}
}

func TestWhatOnlyCompactionHasKeptIsCopied(t *testing.T) {
	source, target := sites(t, "managedLedgerMaxEntriesPerLedger=5", "managedLedgerMinLedgerRolloverTimeMinutes=0")
	source.send(plain(), &pulsar.ProducerMessage{Payload: []byte("old"), Key: "once"})
	source.send(pulsar.ProducerOptions{BatchingMaxMessages: 2}, numbered(0, 18)...)
	source.call(http.MethodPut, path+"/compaction", "")
	source.send(plain(), &pulsar.ProducerMessage{Payload: []byte("new"), Key: "later"})
	source.awaitTrimmed("old")
	source.migrateTo(target)
	target.awaitTrimmed("old")
	if got, want := describe(target.stored(true)), describe(source.stored(true)); len(got) != 5 ||
		!slices.Equal(got, want) {
		t.Errorf("the target's view is %q, want %q", got, want)
	}
	if result := source.migrateTo(target); result.Copied != 0 {
		t.Errorf("a second run gives %+v", result)
	}
}

func TestADeletionThatWasCompactedAwayBetweenRunsIsADifference(t *testing.T) {
	source, target := sites(t, "managedLedgerMaxEntriesPerLedger=5", "managedLedgerMinLedgerRolloverTimeMinutes=0")
	source.send(plain(), &pulsar.ProducerMessage{Payload: []byte("old"), Key: "deleted"})
	source.send(plain(), numbered(0, 9)...)
	source.call(http.MethodPut, path+"/compaction", "")
	source.awaitTrimmed("old")
	source.migrateTo(target)

	source.send(plain(), &pulsar.ProducerMessage{Key: "deleted"})
	source.send(plain(), numbered(9, 27)...)
	source.call(http.MethodPut, path+"/compaction", "")
	source.awaitTrimmed("15")
	result, err := try(t.Context(), source.broker(), target.broker())
	source.check(err)
	const want = "keys that the source no longer has: 1, "
	if len(result.Differences) != 1 || !strings.HasPrefix(result.Differences[0], want) {
		t.Errorf("the differences are %q, want %q", result.Differences, want)
	}
}

func TestOnlyCommittedMessagesAreCopied(t *testing.T) {
	source, target := sites(t, "transactionCoordinatorEnabled=true")
	client, err := pulsar.NewClient(
		pulsar.ClientOptions{URL: source.ServiceURL(), Logger: pulsarlog.DefaultNopLogger(), EnableTransaction: true},
	)
	source.check(err)
	defer client.Close()
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true})
	source.check(err)
	begin := func(text string) pulsar.Transaction {
		transaction, err := client.NewTransaction(time.Hour)
		source.check(err)
		_, err = producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte(text), Transaction: transaction})
		source.check(err)
		return transaction
	}
	source.subscribe("s").Close()
	source.check(begin("committed").Commit(t.Context()))
	source.check(begin("aborted").Abort(t.Context()))
	open := begin("late")
	source.send(plain(), &pulsar.ProducerMessage{Payload: []byte("held back")})
	if result := source.migrateTo(target); result.Copied != 1 || !result.IsSourceAhead {
		t.Errorf("while a transaction is open, the result is %+v", result)
	}
	source.check(open.Commit(t.Context()))
	source.check(begin("aborted").Abort(t.Context()))
	if result := source.migrateTo(target); result.Copied != 2 || result.IsSourceAhead {
		t.Errorf("after it, the result is %+v", result)
	}
	if got, want := target.consume("s", 3, all), []string{"committed", "late", "held back"}; !slices.Equal(got, want) {
		t.Errorf("the consumer gets %v, want %v", got, want)
	}
}

func TestATargetIsNotTerminatedWhileATransactionHoldsMessagesBack(t *testing.T) {
	source, target := sites(t, "transactionCoordinatorEnabled=true")
	client, err := pulsar.NewClient(
		pulsar.ClientOptions{URL: source.ServiceURL(), Logger: pulsarlog.DefaultNopLogger(), EnableTransaction: true},
	)
	source.check(err)
	defer client.Close()
	source.subscribe("s").Close()
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true})
	source.check(err)
	open, err := client.NewTransaction(time.Hour)
	source.check(err)
	_, err = producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte("late"), Transaction: open})
	source.check(err)
	producer.Close()
	source.call(http.MethodPost, path+"/terminate", "")
	source.migrateTo(target)
	source.check(open.Commit(t.Context()))
	if result := source.migrateTo(target); result.Copied != 1 ||
		!strings.Contains(target.call(http.MethodGet, path+"/internalStats", ""), "Terminated") {
		t.Errorf("the target is not terminated, or the result is wrong: %+v", result)
	}
}

func TestPoliciesThatWouldRefuseTheCopyComeAfterIt(t *testing.T) {
	source, target := sites(t)
	source.subscribe("s").Close()
	source.send(plain(), &pulsar.ProducerMessage{Payload: make([]byte, 2000)})
	source.call(http.MethodPost, path+"/maxMessageSize", "1000")
	source.call(http.MethodPost, "/admin/v2/namespaces/public/default/encryptionRequired", "true")
	source.migrateTo(target)
	if limit := target.call(http.MethodGet, path+"/maxMessageSize", ""); limit != "1000" {
		t.Errorf("the target's limit is %s", limit)
	}
	target.wantSameAs(source, 1)
}

func TestAcknowledgementsCatchUpDuringALongCopy(t *testing.T) {
	source, target := sites(t)
	source.subscribe("s").Close()
	const size, count = 4 << 20, roundBytes/(4<<20) + 1
	for range count {
		source.send(plain(), &pulsar.ProducerMessage{Payload: make([]byte, size)})
	}
	source.call(http.MethodPost, path+"/subscription/s/skip_all", "")
	// The copy ends at an entry that the target refuses, before the comparison has moved any subscription.
	source.send(plain(), &pulsar.ProducerMessage{Payload: make([]byte, size+2000)})
	target.call(http.MethodPut, path, "")
	target.call(http.MethodPost, path+"/maxMessageSize", fmt.Sprint(size+1000))
	if _, err := try(t.Context(), source.broker(), target.broker()); err == nil {
		t.Fatal("the last entry was taken")
	}
	if stats := target.call(http.MethodGet, path+"/stats", ""); !strings.Contains(stats, `"msgBacklog":1,`) {
		t.Errorf("the target's backlog is not the one entry after the first round: %s", stats)
	}
}

func TestARefusedEntryLeavesNoGap(t *testing.T) {
	source, target := sites(t)
	source.send(plain(), slices.Insert(numbered(0, 50), 10, &pulsar.ProducerMessage{Payload: make([]byte, 2000)})...)
	target.call(http.MethodPut, path, "")
	target.call(http.MethodPost, path+"/maxMessageSize", "1000")
	if _, err := try(t.Context(), source.broker(), target.broker()); err == nil ||
		!strings.Contains(err.Error(), "Exceed maximum message size") {
		t.Errorf("the error is %v", err)
	}
	target.call(http.MethodDelete, path+"/maxMessageSize", "")
	source.migrateTo(target)
	target.wantSameAs(source, 51)
}

func TestASecondRunGoesOnAfterTheSourceHasTrimmed(t *testing.T) {
	source, target := sites(t, "managedLedgerMaxEntriesPerLedger=5", "managedLedgerMinLedgerRolloverTimeMinutes=0")
	source.subscribe("s").Close()
	source.send(plain(), numbered(0, 5)...)
	source.migrateTo(target)
	source.send(plain(), numbered(5, 13)...)
	source.consume("s", 11, all)
	source.awaitTrimmed("4")

	// Nothing but its address shows now that the copies are this source's.
	stranger := source.broker()
	stranger.Address = "another"
	if _, err := try(t.Context(), stranger, target.broker()); err == nil ||
		!strings.Contains(err.Error(), "not copied from this source") {
		t.Errorf("under another address, the error is %v", err)
	}
	source.migrateTo(target)
	if got := target.consume("s", 2, all); !slices.Equal(got, []string{"11", "12"}) {
		t.Errorf("the consumer gets %v", got)
	}
}

func TestASourceThatWasSetUpAgainIsNotTakenForOneThatHasTrimmed(t *testing.T) {
	source, target := sites(t)
	source.subscribe("s").Close()
	source.send(plain(), numbered(0, 3)...)
	source.migrateTo(target)

	// It has the same address, and ids on both sides of the last original's, but not that one.
	again := startSite(t, "managedLedgerMaxEntriesPerLedger=2", "managedLedgerMinLedgerRolloverTimeMinutes=0")
	again.subscribe("s").Close()
	again.send(plain(), numbered(10, 15)...)
	from := again.broker()
	from.Address = source.AdminURL()
	if _, err := try(t.Context(), from, target.broker()); err == nil ||
		!strings.Contains(err.Error(), "not copied from this source") {
		t.Errorf("the error is %v", err)
	}
	target.wantSameAs(source, 3)
}

func TestTwoAddressesOfDifferentBrokersAreRefused(t *testing.T) {
	source, target := sites(t)
	source.send(plain(), numbered(0, 1)...)
	mixed := target.broker()
	mixed.Binary = peer.Config{URL: source.ServiceURL()}
	if _, err := try(t.Context(), source.broker(), mixed); err == nil ||
		!strings.Contains(err.Error(), "lead to different brokers") {
		t.Errorf("the error is %v", err)
	}
	if count := len(source.stored(false)); count != 1 {
		t.Errorf("the source has %d messages", count)
	}
}

// relay stands in front of a broker's port,
// and calls cut each time that a connection has passed on a number of bytes to it.
func (s site) relay(limit int64, cut func()) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	var relays sync.WaitGroup
	s.Cleanup(func() { s.check(listener.Close()); relays.Wait() })
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() {
				broker, err := net.Dial("tcp", strings.TrimPrefix(s.ServiceURL(), "pulsar://"))
				if err != nil {
					s.Error(err, client.Close())
					return
				}
				relays.Go(func() { _, _ = io.Copy(client, broker) })
				if _, err := io.CopyN(broker, client, limit); err == nil {
					cut()
				}
				_ = errors.Join(client.Close(), broker.Close())
			})
		}
	})
	return "pulsar://" + listener.Addr().String()
}

func TestACopyThatIsCutOffGoesOnWithNothingLostOrDoubled(t *testing.T) {
	source, target := sites(t)
	source.subscribe("s").Close()
	source.send(plain(), numbered(0, 3000)...)
	source.consume("s", 3000, func(i int) bool { return i%500 != 7 })
	target.call(http.MethodPost, "/admin/v2/namespaces/public/default/deduplication", "false")

	// The first three runs are killed, and the last loses its connection again and again.
	for run := range 4 {
		ctx, kill := context.WithCancel(t.Context())
		cuts := make(chan struct{}, 1000)
		to := target.broker()
		to.Binary.URL = target.relay(40_000, func() {
			if cuts <- struct{}{}; run < 3 {
				kill()
			}
		})
		result, err := try(ctx, source.broker(), to)
		kill()
		if len(cuts) == 0 || (err == nil) != (run == 3) || len(result.Differences) > 0 {
			t.Fatalf("after %d cuts, run %d gives %+v, %v", len(cuts), run, result, err)
		}
	}
	target.wantSameAs(source, 3000)
	if got, want := target.consume("s", 6, all), strings.Fields("7 507 1007 1507 2007 2507"); !slices.Equal(got, want) {
		t.Errorf("the consumer gets %v, want %v", got, want)
	}
}

func TestTheComparisonFindsWhatIsLostChangedOrRepeated(t *testing.T) {
	source, _ := sites(t)
	source.send(plain(), numbered(0, 5)...)
	from := &side{Broker: source.broker()}
	defer from.close()
	m, err := setup.Read(t.Context(), from.Admin, setup.Selection{Names: []string{"public/default"}})
	source.check(err)
	var originals, made []entry
	for original, err := range from.entries(t.Context(), m.Logs()[0], api.Earliest(), false) {
		source.check(err)
		copied, err := original.Copy((&log{Migration: &Migration{source: from}}).origin(original.ID), nil)
		source.check(err)
		originals = append(originals, original)
		made = append(made, entry{Stored: peer.Stored{Entry: copied, ID: original.ID}})
	}
	made[3].Payload = []byte("changed")
	c := comparison{Result: new(Result), end: originals[4].ID}
	next := func() (e entry, _ error, ok bool) {
		ok = len(originals) > 0
		if ok {
			e = originals[0]
			originals = originals[1:]
		}
		return e, nil, ok
	}
	source.check(c.walk(next, func(yield func(entry, error) bool) {
		for _, at := range []int{1, 1, 3} {
			yield(made[at], nil)
		}
	}, func() {}))
	if c.Trimmed != 1 || c.Matching != 1 || c.foreign.count != 1 || c.changed.count != 1 || c.missing.count != 2 {
		t.Errorf("the comparison is %+v, %+v", c, c.Result)
	}
}

func TestACursorHasWhatItsRangesSay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := func(i int) api.MessageID { return api.MessageID{Ledger: int64(i / 4 * 3), Entry: int64(i % 4)} }
		isAcked := append([]bool{true, false}, rapid.SliceOfN(rapid.Bool(), 0, 20).Draw(t, "acks")...)
		var ranges []string
		for i, from := 2, 1; i < len(isAcked); i++ {
			if !isAcked[i] {
				from = i
			} else if i+1 == len(isAcked) || !isAcked[i+1] {
				ranges = append(ranges, fmt.Sprintf("(%s..%s]", id(from), id(i)))
			}
		}
		c, err := api.ParseCursor(id(0).String(), "["+strings.Join(ranges, ",")+"]")
		for i, want := range append(isAcked, false) {
			if err != nil || c.HasAcked(id(i)) != want {
				t.Fatalf("in %v, %s is acknowledged: want %v (%v)", ranges, id(i), want, err)
			}
		}
	})
}

func TestCursorsAreFoundUnderPlainAndEncodedNames(t *testing.T) {
	space := cursorStats{"1:1", "[]"}
	plus := cursorStats{"2:2", "[]"}
	for _, listed := range []map[string]cursorStats{{"a b": space, "a+b": plus}, {"a+b": space, "a%2Bb": plus}} {
		cursors, err := cursorsOf([]string{"a b", "a+b"}, listed)
		if err != nil || cursors["a b"].MarkDelete.Ledger != 1 || cursors["a+b"].MarkDelete.Ledger != 2 {
			t.Errorf("%v gives %v, %v", listed, cursors, err)
		}
	}
}

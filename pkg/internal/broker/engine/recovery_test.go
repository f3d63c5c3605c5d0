package engine_test

import (
	"bytes"
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const year = 365 * 24 * time.Hour

// withWrongClock opens the engine again, and returns what sets its clock ahead of the right time.
func (r *rig) withWrongClock() (setAhead func(time.Duration)) {
	var ahead atomic.Int64
	options := r.options()
	options.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	r.check(r.Close())
	r.Engine = must(engine.Open(r.dir, options))
	return func(by time.Duration) { ahead.Store(int64(by)) }
}

func TestMessagesExpireAndAreTrimmedAfterTheClockWasAhead(t *testing.T) {
	for _, later := range [][]string{nil, {"on time"}} {
		inBubble(t, func(r *rig) {
			setAhead := r.withWrongClock()
			r.addSubscription("t", "s")
			setAhead(year)
			r.produce("t", "from the future")
			r.wait(time.Hour)
			setAhead(0)
			setOnNamespace(r, policy.MessageTTL, 3600)
			r.produce("t", later...)
			r.wait(30 * time.Minute)
			equal(r, "the backlog within the TTL", r.backlog("t", "s"), int64(1+len(later)))
			r.wait(time.Hour)
			equal(r, "the backlog after it", r.backlog("t", "s"), 0)
			r.wait(5 * time.Hour)
			equal(r, "entries in the log", r.stored("t"), 0)
		})
	}
}

func TestAClockThatWasBehindExpiresNothingEarly(t *testing.T) {
	inBubble(t, func(r *rig) {
		setAhead := r.withWrongClock()
		r.addSubscription("t", "s")
		setOnNamespace(r, policy.MessageTTL, 3600)
		r.produce("t", "before")
		setAhead(-year)
		r.produce("t", "from the past")
		setAhead(0)
		r.wait(30 * time.Minute)
		equal(r, "the backlog", r.backlog("t", "s"), 2)
	})
}

func TestTimeOutsAndRatesGoOnAfterTheClockWasAhead(t *testing.T) {
	inBubble(t, func(r *rig) {
		setAhead := r.withWrongClock()
		setOnNamespace(r, policy.DispatchRate, api.DispatchRate{Messages: 1, PeriodSeconds: 1})
		setAhead(year)
		r.produce("t", "a", "b")
		r.check(r.begin().produce("t", "left open"))
		r.produce("t", "c")
		c := r.subscribe("t", "s", api.Shared)
		r.wantList("within the rate", c.take(), "a")
		setAhead(0)
		r.wait(2 * time.Minute)
		r.wantList("later", c.take(), "b", "c")
	}, withTransactions)
}

func TestPublishesWorkAgainOnceThereAreFileDescriptors(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		r.produce("t", "before")
		r.fs.Intercept(func(operation string) error {
			if operation == "create" || operation == "syncdir" {
				return syscall.EMFILE
			}
			return nil
		})
		_, err := r.producer("t").send(new(pb.MessageMetadata), string(make([]byte, r.segmentSize)))
		equal(r, "a send that needs a new segment fails", errors.Is(err, syscall.EMFILE), true)
		r.fs.Intercept(nil)
		r.produce("t", "after")
		r.check(r.Health())
		r.crash()
		r.wantList("the messages", r.delivered(false), "before", "after")
	})
}

func TestARestoredBrokerGivesOutNoIDAgain(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("t", "in the backup")
		var archive bytes.Buffer
		snapshot := must(r.Snapshot())
		r.check(errors.Join(snapshot.Archive(&archive), snapshot.Close()))
		lostID := must(r.producer("t").send(new(pb.MessageMetadata), "lost"))
		lostTxn := r.begin().id
		r.check(r.Close())

		options := r.options()
		dir := r.TempDir()
		options.Storage.FS = nil
		r.check(storage.Restore(dir, &archive, time.Now()))
		r.Engine = must(engine.Open(dir, options))
		id := must(r.producer("t").send(new(pb.MessageMetadata), "new"))
		equal(r, "the new id is higher", id.Compare(lostID), 1)
		equal(r, "the new transaction's number is higher", r.begin().id.Number > lostTxn.Number, true)
		r.wantList("the messages", r.delivered(false), "in the backup", "new")
	}, withTransactions)
}

func TestTheIDsOfAReplicatedTopicRiseAfterItsDirectoryIsCopiedOrWiped(t *testing.T) {
	inBubble(t, func(r *rig) {
		replicate := func() {
			both := []string{"standalone", "west"}
			r.check(r.Catalog.Clusters.Create("west", api.NewCluster()))
			r.check(r.Catalog.Tenants.Update("public", api.Tenant{AllowedClusters: both}))
			r.check(r.Catalog.Policies.SetReplicationClusters(named("t").Namespace, both))
		}
		var last api.MessageID
		wantHigherID := func(when string) {
			id := must(r.producer("t").send(new(pb.MessageMetadata), "x"))
			equal(r, "the id is higher "+when, id.Compare(last), 1)
			last = id
			r.wait(time.Second)
		}
		replicate()
		wantHigherID("at first")
		older := r.kill()
		wantHigherID("after the copy")
		r.moveTo(older)
		wantHigherID("in the copy")
		r.moveTo(disk{r.TempDir(), faultfs.New()})
		replicate()
		wantHigherID("in a new directory")
	})
}

package engine_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const diskSize = 600 << 10

// fillDisk sends to two topics in turn, so that each has half of every segment. It returns how many the first has.
func (r *rig) fillDisk() (kept int) {
	r.addSubscription("kept", "s")
	r.addSubscription("doomed", "s")
	r.fs.Limit(diskSize)
	producers := []*producer{r.producer("kept"), r.producer("doomed")}
	for sent := 0; ; sent++ {
		if _, err := producers[sent%2].send(new(pb.MessageMetadata), strings.Repeat("x", 2000)); err != nil {
			r.wantRefusal(err, pb.ServerError_ProducerBlockedQuotaExceededException, "the broker's disk is full")
			producers[0].Close(func() {})
			producers[1].Close(func() {})
			return (sent + 1) / 2
		}
	}
}

func (r *rig) wantFull() {
	r.Helper()
	_, err := r.tryProducer("kept", topic.ProducerSpec{})
	r.wantRefusal(err, pb.ServerError_ProducerBlockedQuotaExceededException, "no space left on device")
	if r.Health() == nil {
		r.Error("the health check passes")
	}
}

func TestAFullDiskServesConsumersAndADeletionFreesIt(t *testing.T) {
	inBubble(t, func(r *rig) {
		kept := r.fillDisk()
		r.fs.Limit(r.fs.Bytes()) // Another program takes what was left.
		r.wait(5 * time.Second)
		r.wantFull()

		// The metadata can grow only into space that the log has given up.
		var needsSpace atomic.Bool
		needsSpace.Store(true)
		full := r.fs.Bytes()
		r.fs.Intercept(func(operation string) error {
			if operation == "commit" && r.fs.Bytes() >= full && needsSpace.Load() {
				return syscall.ENOSPC
			}
			needsSpace.CompareAndSwap(operation == "commit", false)
			return nil
		})
		c := r.subscribe("kept", "s", api.Shared)
		equal(r, "messages", len(c.take()), kept)
		r.check(c.ack(0))
		r.check(r.DeleteTopic(named("doomed"), false))
		r.produce("kept", "there is space again")
		r.check(r.Health())
		r.wait(time.Second)
		r.crash()
		equal(r, "backlog", r.backlog("kept", "s"), int64(kept))
		r.wantSound()
	})
}

func TestAFullDiskOpensAgainAndRecoversWhenItGrows(t *testing.T) {
	inBubble(t, func(r *rig) {
		kept := r.fillDisk()
		r.fs.Limit(r.fs.Bytes())
		r.restart(0)
		equal(r, "messages", len(r.subscribe("kept", "s", api.Shared).take()), kept)
		r.wantFull()
		r.fs.Limit(0)
		r.produce("kept", "there is space again")
		equal(r, "backlog", r.backlog("kept", "s"), int64(kept+1))
	})
}

func TestAFullDiskIsFreedByAcknowledging(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.fillDisk()
		r.check(r.ClearBacklog(named("doomed"), "s"))
		r.wantFull()
		r.wait(2*time.Minute + time.Second) // Retention is checked by then.
		r.produce("kept", "there is space again")
	})
}

func TestAWriteThatFindsNoSpaceDoesNotStopTheLog(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("t", "s", api.Exclusive)
		p := r.producer("t")
		must(p.send(new(pb.MessageMetadata), "before"))
		r.fs.Intercept(
			func(operation string) error { return map[bool]error{true: syscall.ENOSPC}[operation == "write"] },
		)
		if _, err := p.send(new(pb.MessageMetadata), "refused"); !errors.Is(err, syscall.ENOSPC) {
			r.Fatal(err)
		}
		r.fs.Intercept(nil)
		r.produce("t", "after")
		r.wantList("messages", c.take(), "before", "after")
	})
}

package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// delivered returns what a new consumer of the subscription s on the topic t is sent.
func (r *rig) delivered(isCompacted bool) []string {
	c := must(r.trySubscribe("t", "s", topic.ConsumerSpec{Durable: true, ReadCompacted: isCompacted}))
	defer c.Close()
	return c.take()
}

func TestAMoveIntoABatchKeepsTheRestOfIt(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		id := must(r.producer("t").send(&pb.MessageMetadata{NumMessagesInBatch: new(int32(3))}, batchOf("a", "b", "c")))
		r.produce("t", "d")
		at := func(index int32, isExcluded bool) api.Position {
			return api.Position{MessageID: id, BatchIndex: index, Excluded: isExcluded}
		}
		r.check(r.ResetCursor(named("t"), "s", at(2, true)))
		r.wantList("after a reset past its last message", r.delivered(false), "d")
		r.check(r.ResetCursor(named("t"), "s", at(1, true)))
		r.wantList("after a reset past its middle", r.delivered(false), "a", "b", "c", "d")
		r.check(r.ExpireThrough(named("t"), "s", at(1, false)))
		r.wantList("after an expiry through its middle", r.delivered(false), "a", "b", "c", "d")
		r.check(r.ExpireThrough(named("t"), "s", at(2, false)))
		r.wantList("after an expiry through its last message", r.delivered(false), "d")
	})
}

func TestAResetToAChunkedMessageDeliversAllItsChunks(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		r.produce("t", "before")
		p := r.producer("t")
		var last api.MessageID
		for index, part := range []string{"one", "two", "three"} {
			last = must(
				p.send(&pb.MessageMetadata{Uuid: new("u"), NumChunksFromMsg: new(int32(3)), ChunkId: new(int32(index))},
					part),
			)
		}
		r.check(r.ResetCursor(named("t"), "s", api.PositionAt(last)))
		r.wantList("the chunks", r.delivered(false), "one", "two", "three")
	})
}

func TestARewindReplaysTheCompactedViewOfTrimmedEntries(t *testing.T) {
	inBubble(t, func(r *rig) {
		name := named("t")
		start := time.Now()
		r.produce("t", "k1=a", "k2=b", "k3=c")
		r.check(r.Compact(name))
		r.wait(5 * time.Hour)
		equal(r, "entries in the log", r.stored("t"), 0)

		r.addSubscription("t", "s")
		r.wantList("a new subscription", r.delivered(true), "a", "b", "c")
		r.check(r.ClearBacklog(name, "s"))
		r.check(r.ResetCursor(name, "s", api.PositionAt(api.Earliest())))
		r.wantList("a reset to an id", r.delivered(true), "a", "b", "c")
		r.check(r.ClearBacklog(name, "s"))
		r.check(r.ResetCursorToTime(name, "s", start.UnixMilli()))
		r.wantList("a reset to a time", r.delivered(true), "a", "b", "c")
		equal(r, "an expiry without a backlog", api.StatusOf(r.ExpireAll(name, 24*3600)), http.StatusConflict)
		r.wantList("an expiry of older messages", r.delivered(true), "a", "b", "c")
		r.check(r.Skip(name, "s", 1))
		r.wantList("a skip of one", r.delivered(true), "b", "c")
	})
}

func TestAResetToATimeFindsAMessageThatSlowerOnesFollow(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		p := r.producer("t")
		now := time.Now().UnixMilli()
		for i, payload := range []string{"early", "wanted", "slow", "slow", "slow", "slow", "next"} {
			metadata := &pb.MessageMetadata{
				ProducerName: new("p"),
				SequenceId:   new(uint64(i)),
				PublishTime:  new(uint64(now)),
			}
			if payload == "early" || payload == "slow" {
				*metadata.PublishTime -= 10
			}
			r.check(p.Publish(must(wire.NewEntry(metadata, []byte(payload))), func(api.MessageID, error) {}))
		}
		r.wait(time.Second)
		r.check(r.ResetCursorToTime(named("t"), "s", now))
		r.wantList("from then on", r.delivered(false), "wanted", "slow", "slow", "slow", "slow", "next")
	})
}

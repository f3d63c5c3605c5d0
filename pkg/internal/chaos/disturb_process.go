package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/load"
	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/proxy"
)

const longestJump = 365 * 24 * time.Hour

func (t *track) kill(ctx context.Context) error {
	victims := pick(t, t.nodes[:1], t.nodes[:1], t.nodes[1:], t.nodes)
	for _, n := range victims {
		t.announce("kill %s", n.name)
		n.kill()
	}
	var err error
	for _, n := range victims {
		err = errors.Join(err, n.start(ctx))
	}
	return err
}

func (t *track) restart(ctx context.Context) error {
	n := t.pickNode()
	t.announce("restart %s", n.name)
	if err := n.stop(ctx); err != nil {
		return err
	}
	return n.start(ctx)
}

// jumpClock sets a broker's clock wrong, ahead or behind, and then right again.
func (t *track) jumpClock(ctx context.Context) error {
	n := t.pickNode()
	jump := pick(t, time.Minute, time.Hour, longestJump) * pick[time.Duration](t, 1, -1)
	for _, by := range []time.Duration{jump, -jump} {
		t.announce("move the clock of %s by %s", n.name, by)
		if _, err := n.ask(ctx, brokerRequest{MoveClock: by}); err != nil {
			return fmt.Errorf("move the clock of %s: %w", n.name, err)
		}
		t.hold(ctx)
	}
	return nil
}

// failWrites makes the system refuse writes beyond an offset in any file, and lets them through again.
// A broker takes no messages after a failed write, so it is then replaced.
func (t *track) failWrites(ctx context.Context) error {
	n := t.pickNode()
	offset := pick[uint64](t, 0, 64<<10, 1<<20)
	t.announce("fail the writes of %s beyond %d bytes", n.name, offset)
	for _, limit := range []*uint64{&offset, nil} {
		if err := n.limit(ctx, fileSize, limit); err != nil {
			return err
		}
		t.hold(ctx)
	}
	t.announce("kill %s after its failed writes", n.name)
	n.kill()
	return n.start(ctx)
}

// exhaustDescriptors lets a broker open nothing, during a burst that may need a new segment.
// The broker must recover by itself.
func (t *track) exhaustDescriptors(ctx context.Context) error {
	bulk := t.pickTopic(bulkTopic)
	if err := t.awaitReceipt(ctx, bulk); err != nil {
		return err
	}
	t.announce("exhaust the descriptors of %s", bulk.node.name)
	if err := errors.Join(bulk.node.limit(ctx, descriptors, new(uint64(0))), t.tellLoads(load.Burst)); err != nil {
		return err
	}
	t.hold(ctx)
	if err := bulk.node.limit(ctx, descriptors, nil); err != nil {
		return err
	}
	return t.awaitReceipt(ctx, bulk)
}

// unloadDuringBurst closes a producer whose client has sends queued behind a full socket.
// The client then opens the producer again ahead of those, on the same connection.
func (t *track) unloadDuringBurst(ctx context.Context) error {
	bulk := t.pickTopic(bulkTopic)
	if err := t.awaitReceipt(ctx, bulk); err != nil {
		return err
	}
	t.announce("unload %s during a burst on a slow connection", bulk.url)
	link := bulk.node.bulk
	link.Slow(proxy.Client, 10*time.Millisecond)
	defer link.Slow(proxy.Client, 0)
	before := link.Uploaded()
	awaitUpload := func(size int64) error {
		return t.await(ctx, func() error {
			if link.Uploaded()-before < size {
				return fmt.Errorf("the burst on %s does not flow", bulk.url)
			}
			return nil
		})
	}
	if err := errors.Join(t.tellLoads(load.Burst), awaitUpload(256<<10)); err != nil {
		return err
	}
	if err := bulk.node.do(ctx, call{http.MethodPut, bulk.path + "/unload", ""}); err != nil {
		return err
	}
	return awaitUpload(512 << 10)
}

// awaitReceipt waits until the topic's first producer has had a message confirmed that it sent after the call.
func (t *track) awaitReceipt(ctx context.Context, on *topic) error {
	name := on.producers[0].Name
	sent := t.recorder.progressOf(name).sent
	return t.await(ctx, func() error {
		if t.recorder.progressOf(name).confirmed <= sent {
			return fmt.Errorf("%s has had nothing confirmed since its message %d", name, sent)
		}
		return nil
	})
}

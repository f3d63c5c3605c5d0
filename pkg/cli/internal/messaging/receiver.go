package messaging

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// patternCheckInterval is how often a pattern looks for new topics.
	patternCheckInterval = time.Second
	// maxUncompressed is the most that a chunked message can hold.
	maxUncompressed = 1<<31 - 1
)

// entryReceiver is the Receiver of the binary protocol.
type entryReceiver struct {
	client  *Client
	options ReceiverOptions
	feeds   map[names.Topic]*feed
	// nextDiscovery is when to look for new topics and partitions, or zero.
	nextDiscovery time.Time

	// While it catches up, each feed that is not over is in unfilled, or has its next message ready and is in filled.
	isCatchingUp bool
	unfilled     []*feed
	filled       feedHeap
	// ready has the feeds that have entries.
	ready fifo[*feed]
	// unsent has the feeds that have acknowledgements.
	unsent []*feed

	decompressor wire.Decompressor
	warned       map[string]bool
	failure      error
}

func (c *Client) newEntryReceiver(ctx context.Context, options ReceiverOptions) (Receiver, error) {
	// Failover shares the partitions out by the names of the consumers, so all feeds have the same.
	options.Name = cmp.Or(options.Name, randomName(5))
	r := &entryReceiver{
		client:       c,
		options:      options,
		feeds:        map[names.Topic]*feed{},
		isCatchingUp: options.Ending != NoEnd,
		decompressor: wire.Decompressor{Limit: maxUncompressed},
		warned:       map[string]bool{},
	}
	// A topic that an earlier receiver did not have has appeared since.
	isFirst := true
	for _, place := range options.Progress {
		isFirst = isFirst && !place.wasOpened
	}
	if err := r.discover(ctx, isFirst); err != nil {
		_ = r.Close(ctx) // It has acknowledged nothing.
		return nil, err
	}
	return r, nil
}

func (r *entryReceiver) isReader() bool { return r.options.Subscription == nil }

func (r *entryReceiver) isDurable() bool { return !r.isReader() && r.options.Subscription.IsDurable }

// isOrdered reports whether the broker delivers each entry that is due, in order.
func (r *entryReceiver) isOrdered() bool {
	return r.isReader() || r.options.Subscription.Type == pb.CommandSubscribe_Exclusive ||
		r.options.Subscription.Type == pb.CommandSubscribe_Failover
}

// discover opens a feed for each topic that has none. One that appears after the first look is taken from its
// beginning.
func (r *entryReceiver) discover(ctx context.Context, isFirst bool) error {
	r.scheduleDiscovery()
	topics, err := r.listTopics(ctx, len(r.feeds) > 0)
	if err != nil {
		return err
	}
	var added []*feed
	for _, topic := range topics {
		if r.feeds[topic] == nil {
			f := r.newFeed(topic, isFirst)
			r.feeds[topic] = f
			added = append(added, f)
		}
	}
	_, err = rest.Each(ctx, added, func(ctx context.Context, f *feed) (struct{}, error) {
		err := f.open(ctx)
		if _, isGone := errors.AsType[*MissingError](err); isGone && r.options.Pattern != nil {
			return struct{}{}, nil
		}
		return struct{}{}, err
	})
	for _, f := range added {
		if !f.isOpen {
			_ = f.close(ctx) // It has acknowledged nothing.
			delete(r.feeds, f.source.Topic)
			continue
		}
		if r.options.Meter != nil {
			r.options.Meter.Expect(f.end.expected)
		}
		if r.isCatchingUp {
			r.unfilled = append(r.unfilled, f)
		}
		if err == nil || !isFirst {
			f.startFlow()
		}
	}
	return err
}

func (r *entryReceiver) scheduleDiscovery() {
	interval := partitionCheckInterval
	if r.options.Pattern != nil {
		interval = patternCheckInterval
	}
	if r.options.Ending != StopAtEnd {
		r.nextDiscovery = time.Now().Add(interval)
	}
}

func (r *entryReceiver) listTopics(ctx context.Context, isAgain bool) (all []names.Topic, err error) {
	if r.options.Pattern != nil {
		return r.listMatches(ctx)
	}
	lists, err := rest.Each(ctx, r.options.Topics, func(ctx context.Context, topic names.Topic) ([]names.Topic, error) {
		return r.client.Partitions(ctx, topic, r.options.MustExist || isAgain)
	})
	return slices.Concat(lists...), err
}

func (r *entryReceiver) listMatches(ctx context.Context) (matches []names.Topic, err error) {
	var (
		like   = r.options.Topics[0]
		listed []string
	)
	err = r.client.persist(ctx, func() (err error) {
		listed, err = r.client.peer.Topics(ctx, like.Namespace, like.Domain)
		return err
	})
	for _, name := range listed {
		topic, err := names.ParseTopic(name)
		isSystem := strings.HasPrefix(topic.Local, "__change_events") || strings.Contains(topic.Local, "__transaction_")
		if err == nil && topic.Domain == like.Domain && !isSystem && r.options.Pattern.MatchString(topic.Base().Local) {
			matches = append(matches, topic)
		}
	}
	slices.SortFunc(matches, func(a, b names.Topic) int {
		baseA, indexA := a.CutPartition()
		baseB, indexB := b.CutPartition()
		return cmp.Or(cmp.Compare(baseA.Local, baseB.Local), cmp.Compare(indexA, indexB))
	})
	return matches, err
}

func (r *entryReceiver) Next() (*Message, error) {
	if r.isCatchingUp {
		return r.nextInOrder()
	}
	for r.failure == nil {
		if r.ready.len() == 0 && (!r.collect() || r.ready.len() == 0) {
			break
		}
		f := *r.ready.front()
		if !f.advance() {
			f.isReady = false
			r.ready.drop(1)
			continue
		}
		if r.isTooLate(f) {
			return nil, io.EOF
		}
		return f.handOver(), nil
	}
	return nil, r.failure
}

func (r *entryReceiver) isTooLate(f *feed) bool {
	return r.options.Until != nil && f.message.PublishTime > *r.options.Until
}

// collect takes what has come. It returns false if there is work that only Wait can do, which a backlog must not put
// off for ever.
func (r *entryReceiver) collect() bool {
	r.client.dispatch()
	return !r.client.isRepairDue() && !r.isDiscoveryDue()
}

func (r *entryReceiver) isDiscoveryDue() bool {
	return !r.isCatchingUp && !r.nextDiscovery.IsZero() && !time.Now().Before(r.nextDiscovery)
}

func (r *entryReceiver) nextInOrder() (*Message, error) {
	for len(r.unfilled) > 0 && r.failure == nil {
		f := r.unfilled[0]
		hasMessage := f.advance()
		switch {
		case hasMessage && r.isTooLate(f), !hasMessage && f.end.isReached:
			r.unfilled = r.unfilled[1:]
		case !hasMessage:
			if !r.collect() || f.queue.len() == 0 {
				return nil, r.failure
			}
		case !r.options.IsMerged || len(r.unfilled) == 1 && !r.filled.hasEarlier(f):
			return f.handOver(), nil
		default:
			heap.Push(&r.filled, f)
			r.unfilled = slices.Delete(r.unfilled, 0, 1)
		}
	}
	switch {
	case r.failure != nil:
		return nil, r.failure
	case len(r.filled) > 0:
		f, _ := heap.Pop(&r.filled).(*feed)
		r.unfilled = append(r.unfilled, f)
		return f.handOver(), nil
	case r.options.Ending == StopAtEnd:
		return nil, io.EOF
	}
	r.isCatchingUp = false
	return r.Next()
}

// feedHeap has the feed first whose message was published first.
type feedHeap []*feed

func isEarlier(a, b *feed) bool {
	return cmp.Or(cmp.Compare(a.message.PublishTime, b.message.PublishTime), cmp.Compare(a.rank, b.rank)) < 0
}

func (h feedHeap) hasEarlier(than *feed) bool { return len(h) > 0 && isEarlier(h[0], than) }
func (h feedHeap) Len() int                   { return len(h) }
func (h feedHeap) Less(i, j int) bool         { return isEarlier(h[i], h[j]) }
func (h feedHeap) Swap(i, j int)              { h[i], h[j] = h[j], h[i] }
func (h *feedHeap) Push(f any)                { *h = append(*h, f.(*feed)) }

func (h *feedHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (r *entryReceiver) Wait(ctx context.Context, deadline time.Time) error {
	r.Commit()
	r.client.dispatch()
	r.client.mend(ctx)
	for r.failure == nil {
		next, err := r.doChores(ctx)
		if err != nil || r.hasNews() {
			return err
		}
		if !deadline.IsZero() && !time.Now().Before(deadline) {
			return cmp.Or(r.client.outage, ErrIdle)
		}
		if err := r.client.wait(ctx, earlier(deadline, next)); err != nil {
			return err
		}
	}
	return r.failure
}

func (r *entryReceiver) hasNews() bool {
	if !r.isCatchingUp {
		return r.ready.len() > 0
	}
	return len(r.unfilled) == 0 || r.unfilled[0].queue.len() > 0 || r.unfilled[0].end.isReached
}

// doChores returns when there are more to do.
func (r *entryReceiver) doChores(ctx context.Context) (next time.Time, err error) {
	if r.isCatchingUp && len(r.unfilled) > 0 {
		return r.unfilled[0].lookForEnd(ctx)
	}
	if r.isDiscoveryDue() {
		// The feeds that it has still work, and it looks again later.
		if err := r.discover(ctx, false); IsRefusal(err) {
			r.warnOnce("A new topic or partition cannot be read: " + err.Error())
		}
	}
	return r.nextDiscovery, nil
}

func (r *entryReceiver) warn(text string) {
	if !r.options.IsQuiet {
		r.client.config.Warn(text)
	}
}

func (r *entryReceiver) warnOnce(text string) {
	if !r.warned[text] {
		r.warned[text] = true
		r.warn(text)
	}
}

func (r *entryReceiver) fail(cause error) {
	if r.failure == nil {
		r.failure = cause
	}
}

func (r *entryReceiver) Close(ctx context.Context) error {
	defer r.client.inbox.lift()()
	r.Commit()
	r.client.dispatch()
	feeds := make([]*feed, 0, len(r.feeds))
	for _, f := range r.feeds {
		f.saveBookmarks(ctx)
		feeds = append(feeds, f)
	}
	// One failure must not keep the others from closing.
	failures, _ := rest.Each(context.WithoutCancel(ctx), feeds, func(_ context.Context, f *feed) (error, error) {
		return f.close(ctx), nil
	})
	clear(r.feeds)
	if r.isDurable() && cmp.Or(failures...) != nil {
		return ErrUnconfirmed
	}
	return nil
}

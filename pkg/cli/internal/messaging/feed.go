package messaging

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// defaultWindow is Pulsar's size of a receiver's queue.
	defaultWindow = 1000
	// A bulk receiver starts with firstBulkWindow permits for each feed, and grows to what fits in its share of these.
	firstBulkWindow = 16
	bulkMessages    = 40_000
	bulkBytes       = 8 << 20
	windowGrowth    = 4
)

// feed is a consumer or a reader on one topic or partition.
type feed struct {
	receiver *entryReceiver
	source   *Source
	// rank orders the feeds whose messages have the same publish time.
	rank  int
	place *Place
	// isLate marks a topic that has appeared since the first look.
	isLate                    bool
	isOpen, isClosed, isReady bool
	hasSought                 bool

	id           uint64
	subscription string
	link         *attachment
	// generation counts the attachments. An entry is delivered again in each, until it is acknowledged.
	generation int32
	// floor leaves out what a subscription that is not durable has had already. handed is after the last message that
	// it had.
	floor, handed Start

	queue fifo[wire.Delivery]
	// permits are those that the entries taken so far have not used. The other two are counted since the last FLOW.
	permits, window           int
	takenMessages, takenBytes int
	// last is the entry that was taken last.
	last api.MessageID

	unpacking
	acks acknowledgements
	end  ending
}

func (r *entryReceiver) newFeed(topic names.Topic, isFirst bool) *feed {
	f := &feed{receiver: r, source: newSource(topic), rank: len(r.feeds), last: api.Earliest(), floor: Earliest()}
	f.place = r.options.Progress.Of(topic)
	f.isLate = !isFirst && f.place.Start == nil
	if f.place.batches == nil {
		f.place.batches = map[api.MessageID]*group{}
	}
	return f
}

func randomName(length int) string { return strings.ToLower(rand.Text()[:length]) }

// open subscribes, and finds where the feed starts and ends. It gives no permits yet.
func (f *feed) open(ctx context.Context) error {
	r := f.receiver
	start := r.options.Start
	since := r.options.Since
	switch {
	case f.place.Start != nil:
		start = *f.place.Start
		since = 0
	case f.isLate:
		start = Earliest()
		since = 0
	}
	if err := f.subscribeAt(ctx, start); err != nil {
		return err
	}
	isStored := f.source.Topic.IsPersistent()
	var err error
	if isStored && since > 0 {
		err = f.seek(ctx, since)
	}
	isUnknown := start.IsLatest() || since > 0
	if err == nil && isStored && isUnknown && !r.isDurable() {
		start, err = f.findStart(ctx, start)
	}
	if err != nil {
		return err
	}
	if isStored && !r.isDurable() {
		f.floor = start
	}
	f.handed = f.floor
	f.place.Start = new(f.floor)
	if r.options.Ending != NoEnd {
		if err := f.findEnd(ctx); err != nil {
			return err
		}
	}
	if err := f.loadBookmarks(ctx); err != nil {
		return err
	}
	f.isOpen = true
	f.place.wasOpened = true
	return nil
}

func (f *feed) subscribeAt(ctx context.Context, start Start) error {
	f.subscription = f.newSubscriptionName()
	return f.subscribe(ctx, start)
}

// newSubscriptionName gives a reader a new one each time, since a broker may still have the cursor of the last.
func (f *feed) newSubscriptionName() string {
	if f.receiver.isReader() {
		return "reader-" + randomName(10)
	}
	return f.receiver.options.Subscription.Name
}

func (f *feed) subscribe(ctx context.Context, start Start) error {
	err := f.receiver.client.persist(ctx, func() error { return f.attach(ctx, start) })
	return missing(err, f.source.Topic, f.mustExist())
}

// mustExist keeps a pattern from bringing back a topic that was deleted.
func (f *feed) mustExist() bool {
	return f.receiver.options.MustExist || f.receiver.options.Pattern != nil
}

func (f *feed) attach(ctx context.Context, start Start) error {
	c := f.receiver.client
	options := &f.receiver.options
	conn, err := c.peer.Owner(ctx, f.source.Topic)
	if err != nil {
		return err
	}
	f.id = conn.NewID()
	// A partitioned topic that exists may have a partition that nobody has used.
	isUnusedPartition := !f.isOpen && options.Pattern == nil && f.source.Topic != options.Topics[0]
	request := &pb.CommandSubscribe{
		Topic:              &f.source.Name,
		Subscription:       &f.subscription,
		SubType:            pb.CommandSubscribe_Exclusive.Enum(),
		ConsumerId:         &f.id,
		RequestId:          new(conn.NewID()),
		ConsumerName:       &options.Name,
		Durable:            new(f.receiver.isDurable()),
		ReadCompacted:      &options.Compacted,
		InitialPosition:    pb.CommandSubscribe_Earliest.Enum(),
		ForceTopicCreation: new(!f.mustExist() || isUnusedPartition),
	}
	if start.IsLatest() {
		request.InitialPosition = pb.CommandSubscribe_Latest.Enum()
	} else if start.Ledger >= 0 && !f.receiver.isDurable() {
		request.StartMessageId = peer.WireID(api.MessageID{Ledger: start.Ledger, Entry: max(start.Entry, 0)})
	} else if f.receiver.isReader() {
		request.StartMessageId = peer.WireID(api.Earliest())
	}
	if s := options.Subscription; s != nil {
		request.SubType = &s.Type
		if s.IsReplicated {
			request.ReplicateSubscriptionState = new(true)
		}
		if s.Type == pb.CommandSubscribe_Key_Shared {
			request.KeySharedMeta = &pb.KeySharedMeta{KeySharedMode: pb.KeySharedMode_AUTO_SPLIT.Enum()}
		}
	}
	link := c.attach(conn, f.id, f)
	_, err = conn.Ask(ctx,
		*request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_SUBSCRIBE.Enum(), Subscribe: request})
	if err != nil {
		link.detach()
		return err
	}
	f.link = link
	f.generation++
	f.chunks.from = start.MessageID
	return nil
}

// seek subscribes again under the same name, since the broker closes a consumer that seeks, and keeps its cursor for
// that.
func (f *feed) seek(ctx context.Context, millis int64) error {
	err := f.receiver.client.persist(ctx, func() error { return f.link.conn.SeekTime(ctx, f.id, millis) })
	if err != nil {
		return err
	}
	f.hasSought = true
	f.link.detach()
	return f.subscribe(ctx, Earliest())
}

// findStart turns a start that only the broker knows into one that holds on the next connection too.
func (f *feed) findStart(ctx context.Context, given Start) (Start, error) {
	bounds, err := f.bounds(ctx)
	if err != nil {
		return given, err
	}
	start := After(bounds.MarkDelete)
	switch {
	case given.IsLatest() && given.IsInclusive && bounds.Last.Entry >= 0:
		start = Start{ID{bounds.Last, bounds.LastIndex}, true}
	case !given.IsLatest() && given.Compare(bounds.MarkDelete) > 0:
		start = given
	default:
		return start, nil
	}
	_ = f.leave(ctx) // If this fails, so does what follows.
	return start, f.subscribeAt(ctx, start)
}

func (f *feed) bounds(ctx context.Context) (bounds peer.Bounds, err error) {
	err = f.receiver.client.persist(ctx, func() (err error) {
		bounds, err = f.link.conn.Bounds(ctx, f.id)
		return err
	})
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("find the end of %s: %w", f.source.Name, err)
	}
	return bounds, err
}

func (f *feed) hear(answer *wire.Answer) {
	switch answer.Type {
	case pb.BaseCommand_MESSAGE:
		f.queue.push(answer.Delivery)
		if !f.isReady {
			f.isReady = true
			f.receiver.ready.push(f)
		}
	case pb.BaseCommand_CLOSE_CONSUMER:
		f.lose(nil)
	case pb.BaseCommand_TOPIC_MIGRATED:
		f.giveUp(migrated(answer.Command.TopicMigrated, f.source.Topic))
	}
}

// lose drops the entries that will come again. Those of a non-persistent topic will not.
func (f *feed) lose(error) {
	f.link.detach()
	if f.source.Topic.IsPersistent() {
		f.queue.drop(f.queue.len())
	}
	f.chunks.reset()
	f.receiver.client.repairLater(f, firstRepairPause)
}

func (f *feed) reattach(ctx context.Context) error {
	if f.isClosed {
		return nil
	}
	if f.chunks.mustLeave != nil {
		// If this fails the connection has ended, and the consumer with it.
		_ = f.chunks.mustLeave.CloseConsumer(ctx, f.id)
		f.chunks.mustLeave = nil
	}
	f.subscription = f.newSubscriptionName()
	if err := f.attach(ctx, f.restartAt()); err != nil {
		return err
	}
	f.floor = f.handed
	f.acks.held = 0
	f.end.hasMoved = true
	f.last = api.Earliest()
	f.sendAcks()
	f.startFlow()
	return nil
}

func (f *feed) restartAt() Start {
	switch {
	case f.chunks.rewindTo != nil:
		return After(*f.chunks.rewindTo)
	case f.receiver.isDurable():
		return f.receiver.options.Start // It counts only if the subscription was deleted meanwhile.
	}
	return f.handed
}

func (f *feed) giveUp(cause error) {
	r := f.receiver
	f.link.detach()
	f.isClosed = true
	cause = missing(cause, f.source.Topic, f.mustExist())
	if _, isGone := errors.AsType[*MissingError](cause); !isGone || r.options.Pattern == nil {
		r.fail(cause)
		return
	}
	f.end.isReached = true
	delete(r.feeds, f.source.Topic)
	delete(r.options.Progress, f.source.Topic)
}

// leave returns once the broker has dealt with all that the consumer has sent.
func (f *feed) leave(ctx context.Context) error {
	if !f.link.isLive() {
		return nil
	}
	f.link.detach()
	return f.link.conn.CloseConsumer(ctx, f.id)
}

func (f *feed) close(ctx context.Context) error {
	isUnsure := f.acks.isAny
	if isUnsure && !f.link.isLive() && !f.isClosed && f.receiver.isDurable() {
		if err := f.attach(ctx, f.restartAt()); err != nil {
			return err
		}
		f.sendAcks()
	}
	f.isClosed = true
	if err := f.leave(ctx); isUnsure {
		return err
	}
	return nil
}

func (f *feed) startFlow() {
	f.permits = 0
	f.window = f.widestWindow()
	if f.isBulk() {
		f.window = min(f.window, firstBulkWindow)
	}
	if !f.end.isReached || f.receiver.options.Ending != StopAtEnd {
		f.flow()
	}
}

// isBulk is false for a non-persistent topic, which drops what a consumer has no permits for.
func (f *feed) isBulk() bool { return f.receiver.options.IsBulk && f.source.Topic.IsPersistent() }

// widestWindow keeps a consumer of a shared subscription from taking what its peers could.
func (f *feed) widestWindow() int {
	r := f.receiver
	if r.options.QueueSize == 0 && f.isBulk() && r.isOrdered() {
		return max(bulkMessages/max(len(r.feeds), 1), firstBulkWindow)
	}
	return cmp.Or(r.options.QueueSize, defaultWindow)
}

// spend counts an entry that was taken from the queue, and asks for more once half the window is used.
func (f *feed) spend(messages, bytes int) {
	f.permits -= messages
	f.takenMessages += messages
	f.takenBytes += bytes
	if f.permits > f.window/2 || !f.link.isLive() {
		return
	}
	if f.isBulk() {
		fitting := bulkBytes / max(len(f.receiver.feeds), 1) / max(f.takenBytes/f.takenMessages, 1)
		f.window = max(min(f.window*windowGrowth, f.widestWindow(), fitting), 1)
	}
	f.takenMessages = 0
	f.takenBytes = 0
	f.moveReaderCursor()
	f.flow()
}

func (f *feed) flow() {
	if f.permits >= f.window {
		return
	}
	f.tell(&pb.BaseCommand{
		Type: pb.BaseCommand_FLOW.Enum(),
		Flow: &pb.CommandFlow{ConsumerId: &f.id, MessagePermits: new(uint32(f.window - f.permits))},
	})
	f.permits = f.window
}

func (f *feed) tell(command *pb.BaseCommand) {
	if err := f.link.conn.Tell(command); err != nil {
		f.receiver.fail(err)
	}
}

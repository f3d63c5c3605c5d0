package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// roundMessages is how many messages are sent before their receipts are waited for, and so the most that a kill
// repeats.
const roundMessages = 5000

// transfer is what copy and replay have in common: each takes messages from one topic, sends them to others,
// and acknowledges them only after their receipts.
type transfer struct {
	*session
	limit                     *cmdline.Value[int64]
	rate                      *cmdline.Value[float64]
	isDryRun, disableBatching *cmdline.Value[bool]
	compression               *cmdline.Value[string]

	options messaging.ReceiverOptions
	// other is nil unless the targets are on another broker.
	other *broker
	// route returns where a message goes, and may change it on its way. It returns nil for one that is left.
	route func(*link, *messaging.Message) (*target, error)
	// isTolerant goes on when a broker refuses a target. acksUnsent is for a reader, whose acknowledgements only note
	// its progress.
	isTolerant, acksUnsent bool
	pace                   pacer
	meter                  *progressMeter

	// sending is a client of its own, because a receiver that is behind makes its client stop reading.
	sending *messaging.Client
	targets []*target
	round   []transit
	// accepted counts the messages that count against the limit, and sent those that have their receipts.
	accepted, sent int64
	// unknown counts those that were sent and have none.
	unknown int64
}

// target is a topic that messages go to.
type target struct {
	topic     names.Topic
	mustExist bool
	sender    messaging.Sender
	count     int64
	// refusal is why it takes no more, and left counts the messages that stay for that.
	refusal error
	left    int64
}

// transit is a message of the current round.
type transit struct {
	ticket messaging.Ticket
	// to is nil for a message that is not sent.
	to       *target
	count    int64
	isStored bool
}

func (s *session) newTransfer() *transfer {
	return &transfer{
		session: s,
		limit: cmdline.Int64("-n,--num-messages", "Stop after sending this many; 0 is no limit").
			Check(between[int64](0, 1e15)).
			Default("0"),
		rate:            rateFlag().Check(between(0, 1e9)),
		isDryRun:        cmdline.Bool("--dry-run", "Count what would be sent to each topic, and change nothing"),
		disableBatching: cmdline.Bool("-db,--disable-batching", "Make each message an entry of its own"),
		compression:     compressionFlag("--compression"),
	}
}

func (t *transfer) sharedFlags() []cmdline.Flag {
	return []cmdline.Flag{t.limit, t.rate, t.isDryRun, t.disableBatching, t.compression}
}

// prepareShared leaves what is encrypted as it is, so no key is needed and nothing is stored in the clear.
func (t *transfer) prepareShared(doing string) {
	t.pace.rate = t.rate.Value
	t.meter = t.newMeter(doing)
	t.options = messaging.ReceiverOptions{
		IsBulk:      true,
		Name:        t.consumerName(),
		Undecrypted: messaging.CryptoConsume,
		Progress:    messaging.Progress{},
		Meter:       t.meter.forReceiver(),
	}
}

func (t *transfer) addTarget(topic names.Topic, mustExist bool) *target {
	added := &target{topic: topic, mustExist: mustExist}
	t.targets = append(t.targets, added)
	return added
}

// run moves messages until the end, or until there are enough.
func (t *transfer) run(l *link) (err error) {
	defer t.meter.hide()
	config := l.config
	if t.other != nil {
		config = t.other.messaging
	}
	t.sending, err = messaging.NewClient(config)
	if err != nil {
		return err
	}
	defer t.sending.Close()
	receiver, err := l.NewReceiver(l.usable, t.options)
	if err != nil {
		return l.orMoved(err)
	}
	for err == nil {
		err = t.step(l, receiver)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
		err = nil
	}
	err = cmp.Or(t.settle(l, receiver), err)
	if errors.Is(err, errMoved) && t.unknown > 0 {
		err = l.holderEnded()
	}
	for _, to := range t.targets {
		if to.sender != nil {
			l.closeSender(to.sender)
			to.sender = nil
		}
	}
	return l.closeReceiver(receiver, err)
}

func (t *transfer) step(l *link, receiver messaging.Receiver) error {
	if t.pace.isEarly() && !t.isDryRun.Value {
		return cmp.Or(t.settle(l, receiver), t.pace.wait(l.welcome))
	}
	m, err := receiver.Next()
	if err != nil {
		return err
	}
	if m == nil {
		if err := t.settle(l, receiver); err != nil {
			return err
		}
		return cmp.Or(receiver.Wait(l.welcome, time.Time{}), context.Cause(l.welcome))
	}
	outgoing := *m
	to, err := t.route(l, &outgoing)
	if err == nil {
		err = t.send(l, &outgoing, to)
	}
	switch {
	case err != nil:
		return err
	case t.limit.Value > 0 && t.accepted >= t.limit.Value:
		return errEnough
	case len(t.round) >= roundMessages:
		return cmp.Or(t.settle(l, receiver), context.Cause(l.welcome))
	}
	return nil
}

// messagesIn is 1, except for a batch or a chunk that is encrypted, and so passed on whole.
func messagesIn(m *messaging.Message) int64 {
	switch {
	case m.Sealed == nil:
		return 1
	case m.Sealed.Chunk.Index < m.Sealed.Chunk.Count-1:
		return 0
	}
	return int64(max(m.Sealed.BatchSize, 1))
}

func (t *transfer) send(l *link, m *messaging.Message, to *target) error {
	item := transit{ticket: m.Ticket, to: to, count: messagesIn(m)}
	if to != nil && !t.isDryRun.Value {
		if err := t.prepareSend(l, m, to); err != nil && !t.tolerates(to, err) {
			return err
		}
	}
	if to != nil && to.refusal != nil {
		to.left += item.count
		item.to = nil
	}
	t.round = append(t.round, item)
	if item.to == nil {
		return nil
	}
	t.accepted += item.count
	t.pace.count()
	tag := int64(len(t.round) - 1)
	if t.isDryRun.Value {
		t.confirm([]int64{tag})
		return nil
	}
	err := to.sender.Send(l.usable, m, tag)
	if t.tolerates(to, err) {
		return nil
	} else if errors.Is(err, messaging.ErrNotSent) {
		t.round = t.round[:tag]
		return fmt.Errorf("the message %s: %w", shownID(m), err)
	}
	return err
}

// tolerates notes a target's refusal, if the others are to go on.
func (t *transfer) tolerates(to *target, err error) bool {
	if !t.isTolerant || !messaging.IsRefusal(err) {
		return false
	}
	to.refusal = cmp.Or(to.refusal, err)
	return true
}

// prepareSend gives a message its schema, and its target a sender. That announces the first message's schema and
// encryption, since a topic may take no producer without them.
func (t *transfer) prepareSend(l *link, m *messaging.Message, to *target) (err error) {
	if len(m.SchemaVersion) > 0 {
		m.Schema, err = l.Schema(l.usable, m.Source.Topic, m.SchemaVersion)
		if err != nil {
			return l.orMoved(err)
		}
	}
	if to.sender != nil || to.refusal != nil {
		return nil
	}
	to.sender, err = t.sending.NewSender(l.usable, messaging.SenderOptions{
		Topic:       to.topic,
		MustExist:   to.mustExist,
		Schema:      m.Schema,
		SendsSealed: m.Sealed != nil,
		Compression: compressionOf(t.compression),
		Chunking:    true,
		Batching:    t.streamBatching(t.disableBatching.Value, to.count),
		Routing:     messaging.Routing{StartsAtZero: t.isStable},
		IsCautious:  true,
		Confirmed:   t.confirm,
	})
	return l.orMoved(err)
}

func (t *transfer) confirm(tags []int64) {
	for _, tag := range tags {
		item := &t.round[tag]
		item.isStored = true
		item.to.count += item.count
		t.sent += item.count
	}
}

// settle ends a round: it waits for the receipts, and acknowledges the messages that have one.
func (t *transfer) settle(l *link, receiver messaging.Receiver) (err error) {
	if len(t.round) == 0 {
		return nil
	}
	for _, to := range t.targets {
		if to.sender == nil {
			continue
		}
		if failure := to.sender.Flush(l.usable); failure != nil {
			// No receipt of this round may come in the next.
			l.closeSender(to.sender)
			to.sender = nil
			if !t.tolerates(to, failure) {
				err = cmp.Or(err, failure)
			}
		}
	}
	for _, item := range t.round {
		switch {
		case item.to == nil && t.acksUnsent, item.isStored && (t.acksUnsent || !t.isDryRun.Value):
			receiver.Ack(item.ticket)
		case item.to == nil, item.isStored:
		case item.to.refusal != nil:
			item.to.left += item.count
			t.accepted -= item.count
		default:
			t.unknown += item.count
		}
	}
	t.round = t.round[:0]
	receiver.Commit()
	return err
}

// summary has a line for each target if that is wanted, and ends with the total.
func (t *transfer) summary(verb string, listsTargets bool) (text string) {
	sentTo := "sent to"
	total := "successfully " + verb
	if t.isDryRun.Value {
		sentTo = "would be sent to"
		total = "would be " + verb
	}
	for _, to := range t.targets {
		if listsTargets && to.count > 0 {
			text += fmt.Sprintf("%d messages %s %s\n", to.count, sentTo, to.topic)
		}
	}
	if t.unknown > 0 {
		text += fmt.Sprintf("%d messages have no receipt, and may or may not be stored\n", t.unknown)
	}
	return text + fmt.Sprintf("%d messages %s", t.sent, total)
}

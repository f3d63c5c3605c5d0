package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// reading is one run of read.
type reading struct {
	*receiving
	start       *cmdline.Value[string]
	isInclusive *cmdline.Value[bool]
	selection   selectionFlags

	topic    names.Topic
	hasBegun bool
}

func (s *session) readCommand() *cmdline.Command {
	r := &reading{
		receiving:   s.newReceiving(),
		start:       cmdline.String("-m,--start-message-id", "Start after this: earliest, latest or ledgerId:entryId; earliest with --to-end, --last, --since or --until").Default("latest"),
		isInclusive: cmdline.Bool("-i,--start-message-id-inclusive", "Start at that message instead of after it"),
		selection:   newSelectionFlags(),
	}
	return &cmdline.Command{
		Name: "read", Short: "Print a topic's messages, and leave no subscription behind", Args: []string{"topic"},
		Example: "pulsar-client read my-topic -m earliest -n 10\npulsar-client read orders --last 5 --key customer-42 --output json",
		Flags:   slices.Concat([]cmdline.Flag{r.start, r.isInclusive}, r.sharedFlags(), r.selection.all()),
		Run: func(ctx context.Context, args []string) error {
			if err := r.check(); err != nil {
				return err
			}
			return r.run(ctx, "read", func() error { return r.prepare(names.Unquote(args[0])) }, r.read)
		},
	}
}

func (r *reading) check() error {
	looksBack := r.selection.looksBack()
	switch {
	case r.limit.Value < 0:
		return errors.New("the number of messages should be zero or positive")
	case looksBack && r.start.Given && r.start.Value == "latest":
		return cmdline.Usagef("--last, --since and --until find nothing after --start-message-id latest")
	case !r.start.Given && (looksBack || r.toEnd.Value):
		r.start.Value = "earliest"
	}
	r.stopsAtEnd = r.toEnd.Value || looksBack && !r.selection.follow.Value
	return cmp.Or(r.checkShared(looksBack || r.selection.follow.Value), r.selection.check(), exclusive(r.selection.follow, r.toEnd))
}

func (r *reading) prepare(name string) (err error) {
	r.config = r.config.ForLooking()
	if err := r.checkSockets(r.socketLacks()...); err != nil {
		return err
	}
	// Messages that were sent in a row may or may not share a millisecond.
	r.accepts, r.isMerged = r.selection.accepts, !r.isStable
	if r.onUndecrypted.Value == "FAIL" {
		r.skipUndecrypted()
	}
	if r.selection.until.Given {
		r.lastTime = r.selection.until.Value.UnixMilli() - 1
	}
	if r.topic, err = names.ParseTopic(name); err != nil {
		return err
	}
	r.progress.isOrdered, r.progress.start = true, earliest()
	if r.start.Value == "earliest" || r.start.Value == "latest" {
		return nil
	}
	ledgerText, entryText, _ := strings.Cut(r.start.Value, ":")
	ledger, badLedger := strconv.ParseInt(ledgerText, 10, 64)
	entry, badEntry := strconv.ParseInt(entryText, 10, 64)
	if badLedger != nil || badEntry != nil {
		return fmt.Errorf("the message id %s is none of earliest, latest and ledgerId:entryId", cmdline.Quote(r.start.Value))
	}
	if r.progress.start = (position{ledger: ledger, entry: entry}); !r.isInclusive.Value {
		r.progress.start = afterEntry(ledger, entry)
	}
	return nil
}

// skipUndecrypted does here what the library would do with a negative acknowledgement, which makes one of its readers panic.
func (r *reading) skipUndecrypted() {
	r.decryption.ConsumerCryptoFailureAction = undecrypted().ConsumerCryptoFailureAction
	warn := sync.OnceFunc(func() {
		r.warn("Encrypted messages are left out: give their private key with --encryption-key-value, or see --crypto-failure-action")
	})
	r.accepts = func(message pulsar.Message) bool {
		if message.GetEncryptionContext() != nil {
			warn()
			return false
		}
		return r.selection.accepts(message)
	}
}

func (r *reading) read(l *link) error {
	if l.isOnSockets() {
		return r.readSocket(l)
	}
	topics, err := r.partitions(l, r.topic, r.stopsAtEnd || r.selection.looksBack())
	if err == nil && !r.hasBegun {
		err = r.findStart(l, topics)
	}
	if err != nil {
		return err
	}
	hasEnds := topics != nil
	if !hasEnds {
		topics = []string{r.topic.String()}
	}
	feeds := make([]*feed, len(topics))
	for i, topic := range topics {
		options := startAt(r.progress.due(topic))
		if r.start.Value == "latest" && !r.hasBegun {
			options = pulsar.ReaderOptions{StartMessageID: pulsar.LatestMessageID(), StartMessageIDInclusive: r.isInclusive.Value}
		}
		if feeds[i], _, err = r.open(l, topic, options); err != nil {
			return err
		}
	}
	r.hasBegun = true
	return r.drain(l, feeds, hasEnds)
}

func (r *reading) findStart(l *link, topics []string) error {
	if r.start.Value == "latest" {
		return r.progress.markEnds(l, topicSet{name: r.topic}, r.isInclusive.Value)
	}
	for _, topic := range topics {
		if r.selection.since.Given {
			if err := r.skipToSince(l, topic); err != nil {
				return err
			}
		}
	}
	if r.selection.last.Given {
		return r.skipToLast(l, topics)
	}
	return nil
}

// startAt starts at an entry, and progress leaves out what comes before the message that is due.
func startAt(due position) pulsar.ReaderOptions {
	return pulsar.ReaderOptions{StartMessageID: pulsar.NewMessageID(due.ledger, due.entry, -1, -1), StartMessageIDInclusive: true}
}

func (r *reading) open(l *link, topic string, options pulsar.ReaderOptions) (_ *feed, closeIt func(), err error) {
	options.Topic, options.Decryption, options.ReceiverQueueSize = topic, r.decryption, r.queueLength()
	options.MaxPendingChunkedMessage, options.AutoAckIncompleteChunk = int(max(r.maxChunked.Value, 0)), r.ackOldestChunks.Value
	if r.isStable {
		options.Name = output.StableName
	}
	reader, err := open(l, func() (pulsar.Reader, error) { return l.CreateReader(options) })
	if err != nil {
		return nil, nil, err
	}
	return &feed{topic: topic, next: reader.Next, lastID: reader.GetLastMessageID}, reader.Close, nil
}

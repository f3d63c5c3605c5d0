package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
)

// reading is one run of read.
type reading struct {
	*receiving
	start       *cmdline.Value[string]
	isInclusive *cmdline.Value[bool]

	topic    names.Topic
	hasBegun bool
}

func (s *session) readCommand() *cmdline.Command {
	r := &reading{
		receiving:   s.newReceiving(),
		start:       cmdline.String("-m,--start-message-id", "Start after this: earliest, latest or ledgerId:entryId").Default("latest"),
		isInclusive: cmdline.Bool("-i,--start-message-id-inclusive", "Start at that message instead of after it"),
	}
	return &cmdline.Command{
		Name: "read", Short: "Print a topic's messages, and leave no subscription behind", Args: []string{"topic"},
		Example: "pulsar-client read my-topic -m earliest -n 10",
		Flags:   append([]cmdline.Flag{r.start, r.isInclusive}, r.sharedFlags()...),
		Run: func(ctx context.Context, args []string) error {
			if r.limit.Value < 0 {
				return errors.New("the number of messages should be zero or positive")
			}
			return r.run(ctx, "read", func() error { return r.prepare(names.Unquote(args[0])) }, r.read)
		},
	}
}

func (r *reading) prepare(name string) (err error) {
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

func (r *reading) read(l *link) error {
	// The library starts at an entry, and progress leaves out what comes before the message that is due.
	due := r.progress.due(r.topic.String())
	options := pulsar.ReaderOptions{
		Topic: r.topic.String(), StartMessageID: pulsar.NewMessageID(due.ledger, due.entry, -1, -1), StartMessageIDInclusive: true,
		ReceiverQueueSize: r.queueLength(), MaxPendingChunkedMessage: int(max(r.maxChunked.Value, 0)), AutoAckIncompleteChunk: r.ackOldestChunks.Value,
		Decryption: r.decryption,
	}
	if r.start.Value == "latest" && !r.hasBegun {
		options.StartMessageID, options.StartMessageIDInclusive = pulsar.LatestMessageID(), r.isInclusive.Value
		if err := r.progress.markEnds(l, topicSet{name: r.topic}, r.isInclusive.Value); err != nil {
			return err
		}
	}
	reader, err := open(l, func() (pulsar.Reader, error) { return l.CreateReader(options) })
	if err != nil {
		return err
	}
	r.hasBegun = true
	return r.drain(l, func(ctx context.Context) (pulsar.Message, error) {
		// Next also acknowledges, which waits while the library reconnects.
		return await(ctx, func() (pulsar.Message, error) { return reader.Next(ctx) })
	}, func(pulsar.Message) error { return nil })
}

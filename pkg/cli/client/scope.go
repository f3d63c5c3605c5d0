package client

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// scope is the part of a topic that read or copy takes: its range, and its filter.
type scope struct {
	start                          *cmdline.Value[string]
	isInclusive, follow, compacted *cmdline.Value[bool]
	last                           *cmdline.Value[int32]
	since, until                   *cmdline.Value[time.Time]
	subscription, adminURL         *cmdline.Value[string]
	filters                        filterFlags

	filter *filter
	// isLocated is set once the options' Progress has the starts.
	isLocated bool
}

func newScope(start *cmdline.Value[string]) *scope {
	return &scope{
		start:       start,
		isInclusive: cmdline.Bool("-i,--start-message-id-inclusive", "Start at that message instead of after it"),
		last:        cmdline.Int32("--last", "Take the last so many messages of all partitions together, and stop"),
		since: cmdline.New(
			"--since",
			"when",
			"Take what was published at this time or later, and stop: RFC 3339, milliseconds since 1970, or "+
				"10m for that long ago",
			cmdline.ParsePast,
		),
		until:  cmdline.New("--until", "when", "Take what was published before this time, and stop", cmdline.ParsePast),
		follow: cmdline.Bool("--follow", "Do not stop at the end, but wait for new messages"),
		compacted: cmdline.Bool(
			"--compacted",
			"Read the compacted view: of what has been compacted, only each key's last message",
		),
		subscription: cmdline.String(
			"--subscription",
			"Take only what this subscription has not acknowledged, and stop. It is not moved",
		),
		adminURL: cmdline.String("--admin-url", "The broker's web address, for --subscription together with --url"),
		filters:  newFilterFlags(),
	}
}

func (s *scope) flags() []cmdline.Flag {
	own := []cmdline.Flag{
		s.start,
		s.isInclusive,
		s.last,
		s.since,
		s.until,
		s.follow,
		s.compacted,
		s.subscription,
		s.adminURL,
	}
	return append(own, s.filters.all()...)
}

// looksBack reports whether a flag asks about what is stored, and so makes the command stop at the end.
func (s *scope) looksBack() bool {
	return s.last.Given || s.since.Given || s.until.Given || s.subscription.Given
}

func (s *scope) check() error {
	switch {
	case s.looksBack() && s.start.Given && s.start.Value == "latest":
		return cmdline.Usagef(
			"--last, --since, --until and --subscription find nothing after --start-message-id latest",
		)
	case s.last.Value < 0:
		return cmdline.Usagef("--last cannot be negative")
	case s.since.Given && s.until.Given && s.until.Value.Before(s.since.Value):
		return cmdline.Usagef("--until is before --since")
	case s.adminURL.Given && !s.subscription.Given:
		return cmdline.Usagef("--admin-url is for --subscription")
	}
	return cmp.Or(exclusive(s.follow, s.until), exclusive(s.subscription, s.compacted))
}

// prepare sets the options of a reader. It is told whether that needs the topic's past, and whether it stops at the
// end.
func (s *scope) prepare(
	session *session, name string, options *messaging.ReceiverOptions, needsPast, stops bool,
) error {
	topic, err := names.ParseTopic(names.Unquote(name))
	if err != nil {
		return err
	}
	options.Start, err = parseStart(s.start.Value, s.isInclusive.Value)
	if err != nil {
		return err
	}
	options.Topics = []names.Topic{topic}
	options.Compacted = s.compacted.Value
	options.MustExist = needsPast
	// Messages that were sent in a row may or may not share a millisecond.
	options.IsMerged = !session.isStable
	switch {
	case (needsPast || options.Compacted) && !topic.IsPersistent():
		return errNoEnd
	case stops:
		options.Ending = messaging.StopAtEnd
	case needsPast, session.isStable && topic.IsPersistent():
		options.Ending = messaging.FollowAfterEnd
	}
	if s.filters.isAny() || s.since.Given || s.subscription.Given {
		s.filter = s.filters.filter(!session.broker.messaging.IsSocket())
	}
	if s.since.Given {
		options.Since = s.since.Value.UnixMilli()
		s.filter.since = &options.Since
	}
	if s.until.Given {
		options.Until = new(s.until.Value.UnixMilli() - 1)
	}
	return nil
}

func parseStart(text string, isInclusive bool) (messaging.Start, error) {
	start := messaging.Latest()
	switch text {
	case "earliest":
		return messaging.Earliest(), nil
	case "latest":
	default:
		id, ok := messaging.ParseID(text)
		if !ok {
			return start, fmt.Errorf("the message id %s is none of earliest, latest and ledgerId:entryId[:batchIndex]",
				cmdline.Quote(text))
		}
		start.ID = id
	}
	start.IsInclusive = isInclusive
	return start, nil
}

// locate finds where each partition starts, if the options cannot say that by themselves.
func (s *scope) locate(session *session, l *link, options *messaging.ReceiverOptions) error {
	startsAtID := !options.Start.IsLatest() && options.Start.Ledger >= 0
	if s.isLocated || l.config.IsSocket() || !startsAtID && !s.last.Given && !s.subscription.Given {
		return nil
	}
	topic := options.Topics[0]
	partitions, err := l.Partitions(l.usable, topic, options.MustExist)
	if err != nil {
		return l.orMoved(err)
	}
	if startsAtID && len(partitions) > 1 {
		return fmt.Errorf(
			"a message id belongs to one partition, and %s has %d: name that one, such as %s, or use --since",
			topic, len(partitions), partitions[0].Local,
		)
	}
	clear(options.Progress)
	if s.subscription.Given {
		if err := s.startAtCursors(session, l, partitions, options); err != nil {
			return l.orMoved(err)
		}
	}
	if s.last.Given {
		search := tailSearch{link: l, options: *options, filter: s.filter, want: int(s.last.Value)}
		if err := search.skipToLast(partitions); err != nil {
			return l.orMoved(err)
		}
	}
	s.isLocated = true
	return nil
}

func (s *scope) startAtCursors(
	session *session, l *link, partitions []names.Topic, options *messaging.ReceiverOptions,
) error {
	found, err := session.fetchCursors(l, s.adminURL.Value, partitions, s.subscription.Value)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(partitions, func(topic names.Topic) bool { return found.byTopic[topic] != nil }) {
		return fmt.Errorf("SubscriptionNotFound: %s has no subscription %s",
			options.Topics[0], cmdline.Quote(s.subscription.Value))
	}
	s.filter.unacknowledged = found
	for _, topic := range partitions {
		if cursor := found.byTopic[topic]; cursor != nil && cursor.MarkDelete.Compare(options.Start.MessageID) >= 0 {
			options.Progress.Of(topic).Start = new(messaging.After(cursor.MarkDelete))
		}
	}
	return nil
}

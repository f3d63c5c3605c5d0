package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// homeProperty is where the Java, Go and Python clients name the topic that a dead letter or a retry came from.
const homeProperty = "REAL_TOPIC"

// errHomeStoresNothing keeps a dead letter from being acknowledged for a receipt that promises nothing.
var errHomeStoresNothing = errors.New("it is not persistent, and would drop what no consumer takes at once; " +
	"to send them all the same, name it with --to")

// retryBookkeeping is all that they add. Left in place, it would make the message's next failure count as its last.
func retryBookkeeping() []string {
	return []string{
		homeProperty,
		"REAL_SUBSCRIPTION",
		"RETRY_TOPIC",
		"RECONSUMETIMES",
		"DELAY_TIME",
		"ORIGIN_MESSAGE_ID",
		"ORIGIN_MESSAGE_IDY_TIME",
	}
}

// replaying is one run of replay.
type replaying struct {
	*transfer
	name, kind, to *cmdline.Value[string]
	since, until   *cmdline.Value[time.Time]
	filters        filterFlags

	filter      *filter
	bookkeeping []string
	// homes are by the property's text. only is that of --to.
	homes map[string]*target
	only  *target
	// isOnlyKept says that the topic of --to exists, or has been given a subscription.
	isOnlyKept bool
	// homeless counts the messages that name no topic, and firstHomeless is one of them. unmatched counts those that
	// the filter leaves.
	homeless, unmatched int64
	firstHomeless       string
	// lastLeft keeps a message that comes again, after a lost connection, from being counted again.
	lastLeft map[names.Topic]messaging.Start
}

func (s *session) replayCommand() *cmdline.Command {
	r := &replaying{
		transfer: s.newTransfer(),
		name: cmdline.String(
			"-s,--subscription-name",
			"The subscription on that topic which remembers what was replayed. A new one starts at the "+
				"earliest message",
		).Required(),
		kind: subscriptionTypeFlag("-t,--subscription-type", "Its type, for joining consumers that it has"),
		to: cmdline.String("--to", "Send all messages to this topic, instead of to the one that each names").
			Shown("topic"),
		since: cmdline.New(
			"--since",
			"when",
			"Take only what was published at this time or later, such as 10m for that long ago",
			cmdline.ParsePast,
		),
		until:   cmdline.New("--until", "when", "Take only what was published before this time", cmdline.ParsePast),
		filters: newFilterFlags(),
	}
	return &cmdline.Command{
		Name:  "replay",
		Short: "Send dead letters or retries back to the topics that they came from",
		Args:  []string{"topic"},
		Example: "pulsar-client replay orders-billing-DLQ -s replay --dry-run\n" +
			"pulsar-client replay orders-billing-DLQ -s replay --rate 100",
		Flags: slices.Concat(
			[]cmdline.Flag{r.name, r.kind, r.to, r.since, r.until},
			r.filters.all(),
			r.sharedFlags(),
		),
		Run: func(ctx context.Context, args []string) error {
			if r.name.Value == "" {
				return cmdline.Usagef("Subscription name is not provided.")
			}
			work := func(ctx context.Context) error {
				if err := r.prepare(args[0]); err != nil {
					return err
				}
				return r.withLeftovers(s.broker.attend(ctx, r.replay))
			}
			return s.summarizing(ctx, work, func(bool) string { return r.replaySummary() })
		},
	}
}

func (r *replaying) prepare(name string) error {
	topic, err := names.ParseTopic(names.Unquote(name))
	if err != nil {
		return err
	}
	if !topic.IsPersistent() {
		return errors.New("a non-persistent topic stores nothing, so there is nothing to replay")
	}
	r.prepareShared("Replaying")
	r.isTolerant = true
	r.route = r.routeHome
	r.bookkeeping = retryBookkeeping()
	r.homes = map[string]*target{}
	r.lastLeft = map[names.Topic]messaging.Start{}
	r.options.Topics = []names.Topic{topic}
	r.options.MustExist = true
	r.options.Start = messaging.Earliest()
	r.options.Ending = messaging.StopAtEnd
	r.options.IsMerged = !r.isStable && r.kind.Value == "Exclusive"
	r.options.Subscription = &messaging.Subscription{
		Name:      r.name.Value,
		Type:      subscriptionType(r.kind.Value),
		IsDurable: true,
		Bookmarks: r.broker.bookmarks(r.name.Value),
	}
	r.filter = r.filters.filter(true)
	if r.since.Given {
		r.filter.since = new(r.since.Value.UnixMilli())
	}
	if r.until.Given {
		r.filter.until = new(r.until.Value.UnixMilli() - 1)
	}
	if r.to.Given {
		to, err := names.ParseTopic(names.Unquote(r.to.Value))
		if err != nil {
			return err
		}
		r.only = r.addTarget(to, false)
	}
	return nil
}

func (r *replaying) replay(l *link) error {
	if r.isDryRun.Value {
		exists, err := l.HasSubscription(l.usable, r.options.Topics[0], r.name.Value)
		if err != nil {
			return l.orMoved(err)
		}
		if !exists {
			r.options.Subscription = nil // It would start at the earliest message, as a reader does.
			r.acksUnsent = true
		}
	}
	err := r.run(l)
	if messaging.IsBusy(err) {
		return fmt.Errorf("%w: stop the subscription's consumers, or join them with --subscription-type Shared", err)
	}
	return err
}

func (r *replaying) routeHome(l *link, m *messaging.Message) (*target, error) {
	isWanted, err := r.filter.accepts(l, m)
	if err != nil {
		return nil, err
	}
	if !isWanted {
		r.unmatched += r.countLeft(m)
		return nil, nil
	}
	if err := r.keepOnly(l); err != nil {
		return nil, err
	}
	to := r.only
	if name, ok := propertyOf(m, homeProperty); to == nil && ok {
		to, err = r.home(l, name)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case to == nil:
		r.homeless += r.countLeft(m)
		r.firstHomeless = cmp.Or(r.firstHomeless, shownID(m).String())
	case to.refusal != nil:
		to.left += r.countLeft(m)
	default:
		m.Properties = withoutProperties(m.Properties, r.bookkeeping)
		m.DeliverAt = 0 // A retry's delay is bookkeeping too.
		return to, nil
	}
	return nil, nil
}

// keepOnly creates a missing topic of --to with a subscription. Without one the broker would soon delete the topic,
// and a mistyped name would lose messages that have been acknowledged.
func (r *replaying) keepOnly(l *link) error {
	if r.only == nil || r.isOnlyKept || r.isDryRun.Value || !r.only.topic.IsPersistent() {
		return nil
	}
	topic := r.only.topic
	_, err := r.sending.Partitions(l.usable, topic, true)
	if _, isMissing := errors.AsType[*messaging.MissingError](err); isMissing {
		err = r.subscribe(l, topic)
	} else if messaging.IsRefusal(err) {
		err = nil // The sender meets the refusal too, and counts the messages that stay.
	}
	r.isOnlyKept = err == nil
	return l.orMoved(err)
}

func (r *replaying) subscribe(l *link, topic names.Topic) error {
	receiver, err := r.sending.NewReceiver(l.usable, messaging.ReceiverOptions{
		Topics:       []names.Topic{topic},
		Name:         r.options.Name,
		Start:        messaging.Earliest(),
		Subscription: &messaging.Subscription{Name: r.name.Value, Type: subscriptionType("Exclusive"), IsDurable: true},
	})
	if err != nil {
		return fmt.Errorf("create %s: %w", topic, err)
	}
	r.warn(fmt.Sprintf("Warning: %s did not exist. Its new subscription %q keeps the messages until you delete it",
		topic, r.name.Value))
	return receiver.Close(l.usable)
}

func (r *replaying) countLeft(m *messaging.Message) int64 {
	if last, ok := r.lastLeft[m.Source.Topic]; ok && !last.Admits(m.ID) && r.kind.Value == "Exclusive" {
		return 0
	}
	r.lastLeft[m.Source.Topic] = messaging.Start{ID: m.ID}
	return messagesIn(m)
}

// home returns nil for a text that is no topic's name. It never creates a topic, which would have nobody to read it.
func (r *replaying) home(l *link, name string) (*target, error) {
	if to, ok := r.homes[name]; ok {
		return to, nil
	}
	topic, err := names.ParseTopic(name)
	if err != nil {
		return nil, nil
	}
	if at := slices.IndexFunc(r.targets, func(to *target) bool { return to.topic == topic }); at >= 0 {
		r.homes[name] = r.targets[at]
		return r.targets[at], nil
	}
	_, err = l.Partitions(l.usable, topic, true)
	if err != nil && !messaging.IsRefusal(err) {
		return nil, l.orMoved(err)
	}
	if err == nil && !topic.IsPersistent() {
		err = errHomeStoresNothing
	}
	to := r.addTarget(topic, true)
	to.refusal = err
	r.homes[name] = to
	return to, nil
}

func (r *replaying) replaySummary() string {
	text := r.summary("replayed", true)
	if r.unmatched > 0 {
		return fmt.Sprintf("%d messages stay, since they do not pass the filter\n%s", r.unmatched, text)
	}
	return text
}

// withLeftovers makes it a failure if a message that was asked for has stayed.
func (r *replaying) withLeftovers(err error) error {
	var lines []string
	if r.homeless > 0 {
		lines = append(
			lines,
			fmt.Sprintf("%d messages stay, since they name no topic in %s; the first is %s. Give them one with --to",
				r.homeless, homeProperty, r.firstHomeless),
		)
	}
	for _, to := range r.targets {
		if to.refusal != nil {
			lines = append(
				lines,
				fmt.Sprintf("%d messages stay, since %s does not take them: %v", to.left, to.topic, to.refusal),
			)
		}
	}
	if len(lines) == 0 {
		return err
	}
	if err == nil {
		return errors.New(strings.Join(lines, "\n"))
	}
	r.warn(strings.Join(lines, "\n"))
	return err
}

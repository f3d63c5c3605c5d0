package ws

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

const (
	// maxQueueSize is also the default. A greater one is cut to it, as in Pulsar.
	maxQueueSize  = 1000
	minAckTimeout = time.Second
)

// options is what a consumer or a reader asks for.
type options struct {
	// topics has one name if there is a pattern, which gives its namespace and domain.
	topics  []names.Topic
	pattern *regexp.Regexp

	subscription, name      string
	kind                    api.SubscriptionType
	priority                int32
	isDurable, fromEarliest bool
	// isReader means that a message is acknowledged when it is sent.
	// after is where a reader starts, if not at either end.
	isReader bool
	after    *wsapi.ID

	queueSize int
	isPulling bool
	// ackTimeout and maxRedeliveries are 0 if there is no limit.
	ackTimeout, nackDelay time.Duration
	maxRedeliveries       uint32
	deadLetters           names.Topic
	// onEncrypted is FAIL, DISCARD or CONSUME.
	onEncrypted string
}

func sharedOptions(q *query, nameParameter string) options {
	o := options{
		name: q.name(nameParameter), queueSize: min(q.number("receiverQueueSize", maxQueueSize, 0), maxQueueSize),
		onEncrypted: q.choice("cryptoFailureAction", "FAIL", "DISCARD", "CONSUME"),
	}
	if o.name == "" {
		o.name = randomName(5)
	}
	return o
}

func randomName(length int) string { return strings.ToLower(rand.Text()[:length]) }

func readerOptions(topic names.Topic, q *query) options {
	o := sharedOptions(q, "readerName")
	o.topics, o.subscription, o.kind, o.isReader = []names.Topic{topic}, "reader-"+randomName(10), api.Exclusive, true
	switch start := q.text("messageId"); strings.TrimSpace(start) {
	case "", "latest":
	case "earliest":
		o.fromEarliest = true
	default:
		id, err := wsapi.ParseID(start)
		if err != nil {
			q.refuse("%v", err)
		}
		o.fromEarliest = id.MessageID == api.Earliest()
		if !o.fromEarliest && id.MessageID != api.Latest() {
			o.after = &id
		}
	}
	return o
}

func consumerOptions(at target, q *query) options {
	o := sharedOptions(q, "consumerName")
	o.subscription, o.priority, o.isPulling = at.subscription, int32(
		q.number("priorityLevel", 0, 0),
	), q.flag("pullMode")
	o.kind = api.SubscriptionType(q.choice("subscriptionType", "Exclusive", "Shared", "Failover", "Key_Shared"))
	o.isDurable = q.choice("subscriptionMode", "Durable", "NonDurable") == "Durable"
	o.fromEarliest = q.choice("subscriptionInitialPosition", "Latest", "Earliest") == "Earliest"
	o.ackTimeout, o.nackDelay = q.millis("ackTimeoutMillis", 0), q.millis("negativeAckRedeliveryDelay", time.Minute)
	if o.ackTimeout != 0 && o.ackTimeout < minAckTimeout {
		q.refuse("Ack timeout should be greater than %d ms", minAckTimeout.Milliseconds())
	}
	o.topics = []names.Topic{at.topic}
	if at.topic == (names.Topic{}) {
		o.readTopics(q)
	}
	if q.err == nil && (q.has("maxRedeliverCount") || q.has("deadLetterTopic")) {
		o.readDeadLetters(q)
	}
	return o
}

func (o *options) readTopics(q *query) {
	if q.has("topics") == q.has("topicsPattern") {
		q.refuse("Should set topics or topicsPattern, and not both")
		return
	}
	o.topics = nil
	if q.has("topics") {
		for name := range strings.SplitSeq(q.text("topics"), ",") {
			if topic := q.topic(strings.TrimSpace(name)); !slices.Contains(o.topics, topic) {
				o.topics = append(o.topics, topic)
			}
		}
		return
	}
	o.topics = []names.Topic{q.topic(q.text("topicsPattern"))}
	_, err := regexp.Compile(o.topics[0].Local)
	if err == nil {
		o.pattern, err = regexp.Compile("^(?:" + o.topics[0].Local + ")$")
	}
	if err != nil {
		q.refuse("topicsPattern takes RE2 syntax: %v", err)
	}
}

func (o *options) readDeadLetters(q *query) {
	o.maxRedeliveries = uint32(q.number("maxRedeliverCount", 0, 1))
	if o.maxRedeliveries == 0 {
		q.refuse("MaxRedeliverCount must be > 0.")
	}
	if !o.isShared() || !o.topics[0].IsPersistent() {
		q.refuse(
			"maxRedeliverCount needs a Shared or Key_Shared subscription of a persistent topic: no other counts redeliveries",
		)
	}
	name := q.text("deadLetterTopic")
	if strings.TrimSpace(name) == "" {
		name = o.topics[0].String() + "-" + o.subscription + "-DLQ"
		if o.pattern != nil {
			q.refuse("maxRedeliverCount with topicsPattern needs a deadLetterTopic")
		}
	}
	o.deadLetters = q.topic(name)
	if slices.Contains(o.topics, o.deadLetters) {
		q.refuse("the deadLetterTopic is a topic that is consumed")
	}
}

// isShared means that single entries can be delivered again.
// Otherwise the subscription goes back to its first unacknowledged one.
func (o *options) isShared() bool { return o.kind == api.Shared || o.kind == api.KeyShared }

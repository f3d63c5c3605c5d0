package pulsartest

import (
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Topic has the faults of a Broker, for one topic. The topic need not exist yet.
type Topic struct {
	b    *Broker
	name names.Topic // The zero name stands for all topics.
	err  error
}

// Topic narrows the faults to a topic, which is named as clients name it. A partitioned topic stands for all its
// partitions. Where several faults of one kind apply to a publish, the most specific one counts.
func (b *Broker) Topic(name string) Topic {
	parsed, err := names.ParseTopic(name)
	if err != nil {
		err = fmt.Errorf("the topic %q: %w", name, err)
	}
	return Topic{b: b, name: parsed, err: err}
}

func (t Topic) control(action string, do func() error) {
	t.b.tb.Helper()
	err := t.err
	if err == nil {
		err = do()
	}
	t.b.check(action, err)
}

// DropConnections is [Broker.DropConnections] for the connections that have a producer or a consumer on the topic.
// Whatever else a client has on the same connection is cut off with it.
func (t Topic) DropConnections() {
	t.b.tb.Helper()
	t.control("DropConnections", func() error { return t.b.broker.DropConnections(t.name) })
}

// FailPublishes is [Broker.FailPublishes] for the topic.
func (t Topic) FailPublishes(count int) {
	t.b.tb.Helper()
	t.control("FailPublishes", func() error { return t.b.broker.FailPublishes(t.name, count) })
}

// DelayReceipts is [Broker.DelayReceipts] for the topic.
func (t Topic) DelayReceipts(length time.Duration) {
	t.b.tb.Helper()
	t.control("DelayReceipts", func() error { return t.b.broker.DelayReceipts(t.name, length) })
}

// LoseReceipts is [Broker.LoseReceipts] for the topic.
func (t Topic) LoseReceipts(count int) {
	t.b.tb.Helper()
	t.control("LoseReceipts", func() error { return t.b.broker.LoseReceipts(t.name, count) })
}

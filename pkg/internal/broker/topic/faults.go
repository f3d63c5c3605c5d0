package topic

import (
	"errors"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// ErrReceiptLost is the result of a send that is stored, but whose client must not be told so.
var ErrReceiptLost = errors.New("the test has made the receipt of this publish get lost")

// Faults is a test's way to disturb topics. Its methods do not block, and do not call back into a topic's lock.
type Faults interface {
	// FailsPublish reports whether this publish is to fail, and RefusesProducer then refuses its producer once.
	FailsPublish(name names.Topic, producer string) bool
	RefusesProducer(name names.Topic, producer string) error
	// Answer calls a receipt, now or later, in the producer's order. It may turn a success into ErrReceiptLost.
	Answer(p *Producer, receipt Receipt, id api.MessageID, err error)
	// ReleaseReceipts calls those of a producer that Answer has held back.
	ReleaseReceipts(p *Producer)
	// ClockAhead is how far the test had moved the broker's clock by a time on that clock, in milliseconds.
	ClockAhead(millis int64) time.Duration
}

// Topic is the topic or partition that the producer sends to.
func (p *Producer) Topic() names.Topic { return p.t.name }

// Address is that of the producer's client.
func (p *Producer) Address() string { return p.spec.Client.Address() }

// disturbed returns a receipt that goes through the test's faults, if there are any.
func (p *Producer) disturbed(receipt Receipt) Receipt {
	faults := p.t.env.Faults
	if faults == nil {
		return receipt
	}
	return func(id api.MessageID, err error) { faults.Answer(p, receipt, id, err) }
}

// afterHeldReceipts returns an answer that does not overtake the receipts that a test holds back.
func (p *Producer) afterHeldReceipts(answer func()) func() {
	faults := p.t.env.Faults
	if faults == nil {
		return answer
	}
	return func() {
		faults.ReleaseReceipts(p)
		answer()
	}
}

// ClientAddresses has the address of each producer and consumer.
func (t *Topic) ClientAddresses() (addresses []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.producers.byName {
		addresses = append(addresses, p.Address())
	}
	for _, p := range t.producers.waiting {
		addresses = append(addresses, p.Address())
	}
	for _, s := range t.subs.byName {
		for _, c := range s.consumers {
			addresses = append(addresses, c.spec.Client.Address())
		}
	}
	return addresses
}

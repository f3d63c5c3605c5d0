package engine

import (
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the faults that delay and lose receipts.

// heldReceipts are those that wait for their delay to pass.
type heldReceipts struct {
	// mu is held while a receipt is called, which keeps each producer's in order.
	mu     sync.Mutex
	queues map[*topic.Producer][]heldReceipt
	// timer is set for the first that is due, and is nil while none is held.
	timer *time.Timer
	// No receipt is held while the broker stops, nor for the addresses whose connections are being cut.
	isStopping bool
	cutOff     map[string]bool
}

type heldReceipt struct {
	receipt topic.Receipt
	id      api.MessageID
	err     error
	// since is on the broker's clock.
	since time.Time
}

// LoseReceipts sets how many of the next publishes are stored and never confirmed.
func (c *Controls) LoseReceipts(name names.Topic, count int) error {
	if count < 0 {
		return badControl("cannot lose %d receipts", count)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.losses.set(name, count)
	return nil
}

// DelayReceipts sets how long receipts wait, on the broker's clock. That goes for those that are waiting already too.
func (c *Controls) DelayReceipts(name names.Topic, length time.Duration) error {
	if length < 0 || length > maxAhead {
		return badControl("cannot delay receipts by %s: the length must be from 0 to 100 years", length)
	}
	c.mu.Lock()
	c.delays.set(name, length)
	c.mu.Unlock()
	c.releaseDueReceipts()
	return nil
}

func (c *Controls) losesReceipt(name names.Topic) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.losses.take(name)
}

func (c *Controls) receiptDelay(name names.Topic) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, length := c.delays.find(name)
	return length
}

// Answer implements topic.Faults.
func (c *Controls) Answer(p *topic.Producer, receipt topic.Receipt, id api.MessageID, err error) {
	if err == nil && c.losesReceipt(p.Topic()) {
		err = topic.ErrReceiptLost
	}
	h := &c.receipts
	h.mu.Lock()
	defer h.mu.Unlock()
	isFirst := len(h.queues[p]) == 0
	if isFirst && c.receiptDelay(p.Topic()) == 0 {
		receipt(id, err)
		return
	}
	if h.queues == nil {
		h.queues = map[*topic.Producer][]heldReceipt{}
	}
	h.queues[p] = append(h.queues[p], heldReceipt{receipt: receipt, id: id, err: err, since: c.Now()})
	if isFirst {
		c.releaseDueLocked()
	}
}

// ReleaseReceipts implements topic.Faults.
func (c *Controls) ReleaseReceipts(p *topic.Producer) {
	h := &c.receipts
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.queues[p]) == 0 {
		return
	}
	for _, held := range h.queues[p] {
		held.receipt(held.id, held.err)
	}
	delete(h.queues, p)
	c.releaseDueLocked()
}

// SetStopping lets all delayed receipts go for as long as the broker stops, because its servers wait for them.
func (c *Controls) SetStopping(isStopping bool) {
	c.receipts.mu.Lock()
	defer c.receipts.mu.Unlock()
	c.receipts.isStopping = isStopping
	c.releaseDueLocked()
}

// SetCutOff loses the delayed receipts of the connections that are being cut, which cannot end while any is held.
func (c *Controls) SetCutOff(addresses map[string]bool) {
	c.receipts.mu.Lock()
	defer c.receipts.mu.Unlock()
	c.receipts.cutOff = addresses
	c.releaseDueLocked()
}

func (c *Controls) releaseDueReceipts() {
	c.receipts.mu.Lock()
	defer c.receipts.mu.Unlock()
	c.releaseDueLocked()
}

// releaseDueLocked calls the receipts whose time has come, and sets the timer for the next.
func (c *Controls) releaseDueLocked() {
	h := &c.receipts
	if h.timer != nil {
		h.timer.Stop()
		h.timer = nil
	}
	now := c.Now()
	soonest := maxAhead
	for p, queue := range h.queues {
		delay := c.receiptDelay(p.Topic())
		isCutOff := h.cutOff[p.Address()]
		for _, held := range queue {
			wait := delay - now.Sub(held.since)
			if isCutOff {
				held.err = topic.ErrReceiptLost
			} else if wait > 0 && !h.isStopping {
				soonest = min(soonest, wait)
				break
			}
			held.receipt(held.id, held.err)
			queue = queue[1:]
		}
		h.queues[p] = queue
		if len(queue) == 0 {
			delete(h.queues, p)
		}
	}
	if len(h.queues) > 0 {
		h.timer = time.AfterFunc(soonest, c.releaseDueReceipts)
	}
}

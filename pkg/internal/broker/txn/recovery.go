package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Open reads the stored transactions. Nothing happens to them until Start.
func Open(options Options) (*Coordinator, error) {
	c := &Coordinator{
		options:   options,
		recovery:  api.Recovery{Start: options.Now().UnixMilli()},
		opened:    time.Now(),
		woken:     make(chan struct{}, 1),
		txns:      map[api.TxnID]*transaction{},
		counters:  map[int64]*counter{},
		unsaved:   map[*transaction]bool{},
		ending:    map[*transaction]bool{},
		damaged:   map[api.TxnID]bool{},
		recovered: map[api.TxnID]records.Txn{},
	}
	keys, err := records.Keys(options.Store, records.Txns)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if err := c.restore(key); err != nil {
			return nil, fmt.Errorf("read the transaction %s: %w", key, err)
		}
	}
	return c, nil
}

func (c *Coordinator) restore(key string) error {
	var id api.TxnID
	if err := id.UnmarshalText([]byte(key)); err != nil {
		return err
	}
	record, err := records.Get(c.options.Store, records.Txns, key)
	if err == nil {
		_, err = c.counter(id.Coordinator)
	}
	if errors.Is(err, storage.ErrCorrupt) { // That was logged when the store was opened.
		c.damaged[id] = true
		return nil
	}
	if err != nil {
		return err
	}
	x := c.addLocked(id, record)
	x.noteSaved(record)
	if x.isDecided {
		c.ending[x] = true
		c.recovered[id] = record
	}
	return nil
}

// Start finishes the transactions that were decided or whose time is up, and goes on doing so until Stop.
func (c *Coordinator) Start() {
	if !c.options.Enabled && !c.hasTxns() {
		return
	}
	c.expireAll()
	c.round()
	c.recovery.End = c.nowMillis()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.run(ctx) })
	c.stop = func() {
		cancel()
		running.Wait()
	}
}

// Stop answers the requests that have been made. No more may come.
func (c *Coordinator) Stop() {
	if c.stop != nil {
		c.stop()
	}
}

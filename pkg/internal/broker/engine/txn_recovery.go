package engine

import (
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// This file reads the stored transactions when the engine opens.

// openCoordinators finishes the transactions that were decided, or whose time is up, and starts the goroutine that does so from now on.
func (e *Engine) openCoordinators() error {
	keys, err := keysOf(e, txnTable)
	if err != nil || len(keys) == 0 && !e.configured.Transactions {
		return err
	}
	c := &coordinators{
		engine: e, recovery: api.Recovery{Start: e.now().UnixMilli()}, woken: make(chan struct{}, 1),
		txns: map[api.TxnID]*txn{}, byID: map[int64]*coordinator{}, dirty: map[*txn]bool{}, ending: map[*txn]bool{},
		damaged: map[api.TxnID]bool{}, recovered: map[api.TxnID]txnRecord{},
	}
	for _, key := range keys {
		if err := c.restore(key); err != nil {
			return fmt.Errorf("read the transaction %s: %w", key, err)
		}
	}
	e.txns = c
	c.expireAll()
	c.round()
	c.recovery.End = e.now().UnixMilli()
	c.start()
	return nil
}

func (c *coordinators) restore(key string) error {
	var id api.TxnID
	if err := id.UnmarshalText([]byte(key)); err != nil {
		return err
	}
	record, err := recordOf(c.engine, txnTable, key)
	if err == nil {
		_, err = c.coordinator(id.Coordinator)
	}
	if errors.Is(err, storage.ErrCorrupt) { // Open has logged it.
		c.damaged[id] = true
		return nil
	} else if err != nil {
		return err
	}
	x := c.add(id, record)
	x.noteSaved(record)
	if x.isDecided {
		c.ending[x], c.recovered[id] = true, record
	}
	return nil
}

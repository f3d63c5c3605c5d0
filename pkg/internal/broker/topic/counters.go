package topic

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// This file lets an idle topic leave memory without a change in its statistics.

// IsIdle reports whether the topic could leave memory, once it is saved, with nothing lost but what Counters returns.
func (t *Topic) IsIdle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clientsLocked() > 0 || t.appends.inFlight > 0 || len(t.replicators.byCluster) > 0 ||
		!t.compaction.isIdleLocked() {
		return false
	}
	if t.txns != nil && t.txns.Stats().Open > 0 {
		return false
	}
	now := t.env.Now()
	if t.publishLimit.Wait(now) > 0 || t.dispatchLimit.Wait(now) > 0 || t.subs.limitsSubscribersLocked(now) {
		return false
	}
	for _, s := range t.subs.byName {
		if !s.isDurable || s.dispatchLimit.Wait(now) > 0 {
			return false
		}
	}
	return true
}

// countersLocked points at every figure that is not stored, in an order that depends only on what is.
func (t *Topic) countersLocked() []*int64 {
	all := []*int64{&t.times.loaded, &t.times.restored, &t.times.lastActive, &t.times.quotaChecks}
	all = slices.Concat(
		all,
		t.meters.counters(),
		t.compaction.counters(),
		t.publishLimit.Counters(),
		t.dispatchLimit.Counters(),
	)
	for _, name := range slices.Sorted(maps.Keys(t.subs.byName)) {
		all = append(all, t.subs.byName[name].counters()...)
	}
	if t.txns != nil {
		all = append(all, t.txns.Counters()...)
	}
	return all
}

// Counters returns the figures of an idle topic, for Load. Most are 0, so it has two varints for each of the others:
// how many places it comes after the one before, and its value.
func (t *Topic) Counters() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var encoded []byte
	last := 0
	for at, counter := range t.countersLocked() {
		if *counter != 0 {
			encoded = binary.AppendUvarint(encoded, uint64(at-last))
			encoded = binary.AppendUvarint(encoded, uint64(*counter))
			last = at
		}
	}
	return string(encoded)
}

func (t *Topic) setCountersLocked(encoded string) {
	if encoded == "" {
		return
	}
	counters := t.countersLocked()
	for _, counter := range counters {
		*counter = 0
	}
	r := strings.NewReader(encoded)
	for at := 0; r.Len() > 0; {
		step, _ := binary.ReadUvarint(r) // Counters wrote them.
		value, _ := binary.ReadUvarint(r)
		at += int(step)
		if at < len(counters) {
			*counters[at] = int64(value)
		}
	}
}

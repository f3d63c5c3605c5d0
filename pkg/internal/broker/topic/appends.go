package topic

import (
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// This file has the way from the topic to the log's writer, and back.

// appends brings the results of a topic's appends back to it, in order.
type appends struct {
	// inFlight counts those that change the topic, and whose results it has yet to take. Topic.mu guards it.
	inFlight int

	mu sync.Mutex
	// queue has the results that wait for Topic.mu. A goroutine drains it while isDraining is set.
	queue      []appendResult
	isDraining bool
}

type appendResult struct {
	done func(storage.Appended, error)
	at   storage.Appended
	err  error
}

// maxWokenByWriter is how many subscriptions the log's writer wakes itself. It leaves more to a goroutine.
const maxWokenByWriter = 8

// append queues an entry for the log. Once that is synced or has failed, done is called with Topic.mu held.
// An empty entry stores nothing, and so only waits for its turn.
// If append fails, the store is closed, and done is not called.
func (t *Topic) append(appender *storage.Appender, entry wire.Entry, done func(storage.Appended, error)) error {
	var messages int32
	if entry.Bytes != nil {
		messages = messagesIn(entry)
	}
	complete := func(at storage.Appended, err error) { t.complete(appendResult{done, at, err}) }
	return appender.AppendBatch(entry.Bytes, messages, complete)
}

// complete runs on the log's writer, which serves all topics and so must not wait for this one.
func (t *Topic) complete(result appendResult) {
	a := &t.appends
	a.mu.Lock()
	isDraining := a.isDraining
	a.mu.Unlock()
	if !isDraining && t.tryComplete(result) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queue = append(a.queue, result)
	if !a.isDraining {
		a.isDraining = true
		t.env.workers.Go(t.drainAppends)
	}
}

func (t *Topic) tryComplete(result appendResult) bool {
	if !t.mu.TryLock() {
		return false
	}
	defer t.mu.Unlock()
	if len(t.subs.waiting) > maxWokenByWriter {
		return false
	}
	result.done(result.at, result.err)
	t.wakeReadersLocked()
	return true
}

func (t *Topic) drainAppends() {
	for {
		results := t.appends.take()
		if len(results) == 0 {
			return
		}
		t.mu.Lock()
		for _, result := range results {
			result.done(result.at, result.err)
		}
		t.wakeReadersLocked()
		t.mu.Unlock()
	}
}

// take ends the draining if there is nothing to take.
func (a *appends) take() []appendResult {
	a.mu.Lock()
	defer a.mu.Unlock()
	results := a.queue
	a.queue = nil
	a.isDraining = len(results) > 0
	return results
}

func (t *Topic) wakeReadersLocked() {
	t.subs.wakeWaitingLocked()
	for _, r := range t.replicators.byCluster {
		r.Wake()
	}
}

// awaitAppends returns once the topic has taken the results of its appends so far.
func (t *Topic) awaitAppends() {
	t.mu.Lock()
	isIdle := t.appends.inFlight == 0
	t.mu.Unlock()
	if isIdle {
		return
	}
	taken := make(chan struct{})
	if t.append(t.log.stream.NewAppender(), wire.Entry{}, func(storage.Appended, error) { close(taken) }) == nil {
		<-taken
	}
}

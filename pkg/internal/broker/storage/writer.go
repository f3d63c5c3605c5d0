package storage

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// maxGroupBytes bounds the memory of one write, and how long its first entry waits for the last.
const maxGroupBytes = 4 << 20

// Appended is where an entry was stored.
type Appended struct {
	Seq Seq
	ID  api.MessageID
}

// Appender is one producer's way into a stream. After an append has failed, all later ones fail,
// so that a producer's entries are never stored with a gap.
type Appender struct {
	stream  *Stream
	failure error // It belongs to the writer goroutine.
	// burstTake is the last of the writer's takes that had a burst of its entries. The store's queueMu guards it.
	burstTake uint64
}

type pendingAppend struct {
	appender *Appender
	data     []byte
	messages int32
	done     func(Appended, error)
	head     recordHead
	err      error
}

// NewAppender returns an appender for one producer.
func (s *Stream) NewAppender() *Appender { return &Appender{stream: s} }

// Append queues an entry. The writer goroutine calls done, in order,
// once it is synced or has failed; done must not block.
// Nil data stores nothing, and so waits only for the appends before it.
// Append fails, and done is not called, if the store is closed.
func (a *Appender) Append(data []byte, done func(Appended, error)) error {
	return a.AppendBatch(data, 1, done)
}

// AppendBatch is Append for an entry that holds so many messages, as Options.CountMessages would say.
func (a *Appender) AppendBatch(data []byte, messages int32, done func(Appended, error)) error {
	s := a.stream.store
	s.queueMu.Lock()
	defer s.queueMu.Unlock()
	if s.closing {
		return ErrClosed
	}
	a.stream.pending.Add(1)
	s.queue = append(s.queue, pendingAppend{appender: a, data: data, messages: messages, done: done})
	if a.burstTake != s.takes {
		signal(s.loneQueued)
	}
	signal(s.queued)
	return nil
}

// Flush waits for the appends so far, and returns the first failure among them.
func (a *Appender) Flush() error {
	result := make(chan error, 1)
	if err := a.Append(nil, func(_ Appended, err error) { result <- err }); err != nil {
		return err
	}
	return <-result
}

// runWriter takes as a group whatever was queued while the last one was synced. No timer holds up a lone message.
func (s *Store) runWriter() {
	defer close(s.checkpointDue)
	var (
		taken []pendingAppend
		group seglog.Group
	)
	for closing := false; !closing; {
		<-s.queued
		s.queueMu.Lock()
		taken, s.queue, closing = s.queue, taken[:0], s.closing
		hasBursts := s.markBursts(taken)
		s.queueMu.Unlock()
		for rest := taken; len(rest) > 0; {
			written := s.writeGroup(&group, rest)
			for _, p := range rest[:written] {
				p.appender.stream.pending.Add(-1)
				p.done(Appended{p.head.seq, p.head.id}, p.err)
			}
			rest = rest[written:]
		}
		clear(taken)
		if hasBursts && !closing {
			s.gather()
		}
	}
}

// writeGroup writes as many of the appends as one group takes, sets their results, and returns how many that was.
func (s *Store) writeGroup(group *seglog.Group, appends []pendingAppend) int {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	appends = s.fillGroup(group, appends)
	var (
		locations []seglog.Location
		err       error
	)
	if group.Size() > 0 {
		locations, err = s.appendToLog(group)
	}
	for i := range appends {
		p := &appends[i]
		if p.data != nil && p.err == nil {
			p.err = err
			if err == nil {
				s.publish(p.appender.stream, p.head, locations[0], p.messages)
				locations = locations[1:]
			}
		}
		if p.err == nil && p.data == nil {
			p.err = p.appender.failure
		} else if p.err != nil {
			p.appender.failure = p.err
		}
	}
	if s.unindexedBytes >= s.options.CheckpointBytes {
		signal(s.checkpointDue)
	}
	return len(appends)
}

// fillGroup gives each entry its id. The streams change only when the group is synced.
func (s *Store) fillGroup(group *seglog.Group, appends []pendingAppend) []pendingAppend {
	group.Reset()
	now := s.nowMillis()
	planned := map[*Stream]Ledger{}
	for i := range appends {
		p := &appends[i]
		if group.Size() > 0 && group.Size()+len(p.data) > maxGroupBytes {
			return appends[:i]
		}
		p.err = p.appender.failure
		if p.err != nil || p.data == nil {
			continue
		}
		stream := p.appender.stream
		ledger, ok := planned[stream]
		if !ok {
			ledger, p.err = stream.openLedger()
			if p.err != nil {
				continue
			}
		}
		if s.options.Rollover.isDue(ledger, now) || ledger.ID < stream.ledgerFloor.Load() {
			ledger = ledger.next(s.newLedgerID(), now)
		}
		// A ledger's times never fall, whatever the clock does, so that they can be searched.
		millis := max(now, ledger.LastAppendAt)
		p.head = recordHead{
			entryRecord,
			stream.id,
			ledger.End(),
			api.MessageID{Ledger: ledger.ID, Entry: ledger.Entries},
			millis,
		}
		ledger.add(int64(len(p.data)), millis)
		planned[stream] = ledger
		head := p.head.encode()
		group.Add(head[:], p.data)
	}
	return appends
}

func (s *Stream) openLedger() (Ledger, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deleted {
		return Ledger{}, ErrClosed
	}
	return s.open().Ledger, nil
}

// publish lets readers see an entry that is synced.
func (s *Store) publish(stream *Stream, head recordHead, at seglog.Location, messages int32) {
	s.dirty[stream.id] = stream
	s.unindexedBytes += seglog.RecordOverhead + int(at.Size)
	stream.mu.Lock()
	defer stream.mu.Unlock()
	if stream.open().ID != head.id.Ledger {
		stream.startLedger(head.id.Ledger, head.millis)
	}
	stream.changes++
	ledger := stream.open()
	ledger.add(dataSize(at), head.millis)
	ledger.tail = append(ledger.tail, at)
	ledger.tailCounts = append(ledger.tailCounts, messages)
}

package topic

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Messages has the admin operations that read the stored messages of a persistent topic.
type Messages struct{ t *Topic }

// Messages returns them.
func (t *Topic) Messages() Messages { return Messages{t} }

// Peek returns an entry of a subscription's backlog, counting from 1.
// As in Pulsar, it creates a missing subscription at the start.
func (m Messages) Peek(subscription string, position int64) (Entry, error) {
	t := m.t
	if position < 1 {
		return Entry{}, api.Invalid("The position counts from 1")
	}
	s := t.Subscription(subscription)
	if s == nil {
		if !policy.AutoSubscriptionCreation.Effective(t.layers()).Allowed {
			return Entry{}, api.Invalid(
				"Subscription %s does not exist for topic %s and automatic subscription creation is disabled",
				subscription, t.name,
			)
		}
		var err error
		s, err = t.subs.ensureAtEarliest(subscription, "a request to peek")
		if err != nil {
			return Entry{}, err
		}
	}
	return t.log.entryAt(s.nthUnacked(position-1), api.NotFound("Message not found"))
}

// Examine returns an entry counted from 1 from the start or the end, or the furthest that there is.
func (m Messages) Examine(fromStart bool, position int64) (Entry, error) {
	first, end := m.t.log.bounds()
	position = min(max(position, 1), end-first)
	seq := end - position
	if fromStart {
		seq = first + position - 1
	}
	return m.t.log.entryAt(seq, api.Invalid("Could not examine messages due to the total message is zero"))
}

// ByID returns a stored entry.
func (m Messages) ByID(id api.MessageID) (Entry, error) {
	missing := api.NotFound("Message id not found")
	seq, exact := m.t.log.stream.Find(id)
	if !exact {
		return Entry{}, missing
	}
	return m.t.log.entryAt(seq, missing)
}

func (m Messages) fullID(seq storage.Seq) api.FullMessageID {
	return api.FullMessageID{MessageID: m.t.log.stream.ID(seq), PartitionIndex: int32(m.t.partition), BatchIndex: -1}
}

// IDAt returns the id of the first entry that was published at the time or later,
// or else the id that the next will get.
func (m Messages) IDAt(millis int64) (api.FullMessageID, error) {
	seq, err := m.t.log.firstPublishedAt(millis)
	return m.fullID(seq), err
}

// LastID returns the id of the topic's last message.
func (m Messages) LastID() (api.FullMessageID, error) {
	entry, found, err := m.t.lastEntry(false)
	if !found {
		return m.fullID(m.t.readableEnd() - 1), err
	}
	id := m.fullID(entry.Seq)
	id.MessageID = entry.ID
	id.BatchIndex = lastIndex(entry.Entry, false)
	return id, err
}

// SizeFrom returns the bytes from an entry on.
func (m Messages) SizeFrom(id api.MessageID) (int64, error) {
	seq, _ := m.t.log.stream.Find(id)
	return m.t.log.stream.BytesFrom(seq)
}

// maxAnalyzed bounds the entries that one analysis reads, as Pulsar's default does.
const maxAnalyzed = 10_000

// AnalyzeBacklog counts the entries and messages that a subscription has not acknowledged, from an entry on.
func (m Messages) AnalyzeBacklog(subscription string, from api.MessageID) (analysis api.BacklogAnalysis, err error) {
	t := m.t
	s, err := t.NeedSubscription(subscription)
	if err != nil {
		return analysis, err
	}
	start, _ := t.log.stream.Find(from)
	start = max(start, s.nthUnacked(0))
	end := min(t.log.End(), start+maxAnalyzed)
	analysis.Aborted = end < t.log.End()
	err = t.log.Scan(start, end, func(entry Entry) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !s.core.Cursor().IsAcked(entry.Seq) {
			analysis.Add(entry.ID, entry.Messages())
		}
		return nil
	})
	return analysis, err
}

// Visibility reports whether an entry belongs to an aborted transaction,
// and whether consumers wait for an open one before it.
func (m Messages) Visibility(entry Entry) (isAborted, isUncommitted bool) {
	t := m.t
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.txns != nil && t.txns.Hides(entry.Entry), entry.Seq >= t.readableEndLocked()
}

package topic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
)

// Saver writes what has changed in topics: cursors, deduplication marks and the state of transactions.
type Saver struct {
	store *storage.Store
	// saveMu is held from taking a topic's changes until they are known to be saved or not.
	saveMu sync.Mutex

	mu      sync.Mutex // a leaf
	unsaved map[*Topic]struct{}
}

// saveState is a topic's part in that. Topic.mu guards it.
type saveState struct {
	// isListed says that the Saver has the topic among those with changes.
	isListed bool
	// isRetired says that the topic saves nothing more,
	// and hasLost that it was retired with changes that were not saved.
	isRetired, hasLost bool
	// nextChange numbers the changes to its cursors.
	nextChange uint64
}

// NewSaver returns a saver that writes to the store.
func NewSaver(store *storage.Store) *Saver {
	return &Saver{store: store, unsaved: map[*Topic]struct{}{}}
}

// markUnsavedLocked has the topic's changes saved by the next SaveAll.
func (t *Topic) markUnsavedLocked() {
	if t.saving.isListed || t.saving.isRetired || !t.IsPersistent() {
		return
	}
	t.saving.isListed = true
	saver := t.env.Saver
	saver.mu.Lock()
	defer saver.mu.Unlock()
	saver.unsaved[t] = struct{}{}
}

func (t *Topic) unlistLocked() {
	t.saving.isListed = false
	saver := t.env.Saver
	saver.mu.Lock()
	defer saver.mu.Unlock()
	delete(saver.unsaved, t)
}

// HasUnsaved reports whether the topic has changes that a save would write.
func (t *Topic) HasUnsaved() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.saving.isListed
}

// SaveSoon has the next save write all that has changed, even what is not yet worth writing.
func (t *Topic) SaveSoon() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.saveMarksLocked()
}

// Retire keeps a closed topic from writing over what its successor saves, and lets its stream leave memory.
func (t *Topic) Retire() {
	t.mu.Lock()
	t.saving.isRetired = true
	t.saving.hasLost = t.saving.isListed
	t.unlistLocked()
	t.mu.Unlock()
	t.log.close()
}

// IsRetired implements txn.Participant.
func (t *Topic) IsRetired() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.saving.isRetired
}

// CheckSaved implements txn.Participant.
func (t *Topic) CheckSaved() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.saving.hasLost {
		return fmt.Errorf("%s was closed before its cursors were saved", t.name)
	}
	return nil
}

// topicsPerSave bounds a commit of SaveAll, which other commits wait for.
const topicsPerSave = 512

// SaveAll writes what has changed in any topic.
func (s *Saver) SaveAll() (err error) {
	s.mu.Lock()
	topics := slices.Collect(maps.Keys(s.unsaved))
	s.mu.Unlock()
	// Neighbouring streams have their records on the same pages.
	slices.SortFunc(
		topics,
		func(a, b *Topic) int { return cmp.Compare(a.log.stream.StreamID(), b.log.stream.StreamID()) },
	)
	for part := range slices.Chunk(topics, topicsPerSave) {
		err = cmp.Or(s.Save(part...), err)
	}
	if len(topics) == 0 {
		return s.Save() // A save that is under way has changes that the caller counts on.
	}
	return err
}

// Save writes what has changed in the topics, in one commit.
func (s *Saver) Save(topics ...*Topic) error { return s.SaveWith(topics, nil) }

// SaveWith adds more to that commit.
func (s *Saver) SaveWith(topics []*Topic, more func(*storage.Tx) error) error {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	if more == nil && !slices.ContainsFunc(topics, (*Topic).HasUnsaved) {
		return nil
	}
	var taken []*changes
	err := s.store.Update(func(tx *storage.Tx) error {
		// They are taken within the transaction, so that no subscription is deleted and made again in between.
		for _, t := range topics {
			c, err := t.takeChanges()
			if c == nil {
				continue
			}
			taken = append(taken, c)
			if err := cmp.Or(err, c.write(tx)); err != nil {
				return err
			}
		}
		if more == nil {
			return nil
		}
		return more(tx)
	})
	for _, c := range taken {
		c.settle(err == nil)
	}
	if err != nil {
		return fmt.Errorf("save cursors: %w", err)
	}
	return nil
}

// changes is what one topic has to save.
type changes struct {
	t       *Topic
	cursors []cursorSave
	// dedup is nil unless its marks are saved.
	dedup  *deduplication
	marks  records.DedupMarks
	buffer *txn.BufferChanges
}

// takeChanges returns nil if there are none.
func (t *Topic) takeChanges() (c *changes, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.saving.isListed {
		return nil, nil
	}
	t.unlistLocked()
	c = &changes{t: t}
	for _, s := range t.subs.unsaved {
		s.saving.isListed = false
		if t.subs.byName[s.name] == s {
			save, failure := s.takeChangesLocked()
			c.cursors = append(c.cursors, save)
			err = errors.Join(err, failure)
		}
	}
	t.subs.unsaved = nil
	if d := t.dedup; d != nil && d.isDue {
		c.dedup = d
		c.marks = records.DedupMarks{Upto: d.Upto, Marks: maps.Clone(d.Marks)}
		d.isDue = false
		d.isChanged = false
		d.unsavedBytes = 0
	}
	if t.txns != nil && t.txns.IsUnsaved() {
		c.buffer = t.txns.TakeChanges()
	}
	return c, err
}

// write passes over a record that has just been deleted, and that the topic does not yet know to be gone.
func (c *changes) write(tx *storage.Tx) (err error) {
	stream := c.t.log.stream.StreamID()
	for _, save := range c.cursors {
		err = errors.Join(err, save.write(tx))
	}
	if key := records.StreamKey(stream); c.dedup != nil && records.Deduplication.Has(tx, key) {
		err = errors.Join(err, records.Deduplication.Put(tx, key, c.marks))
	}
	if c.buffer != nil && records.Topics.Has(tx, records.TopicKey(c.t.name)) {
		err = errors.Join(err, c.buffer.Write(tx, stream))
	}
	return err
}

// settle has the changes written again later if they were not saved.
func (c *changes) settle(isSaved bool) {
	t := c.t
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, save := range c.cursors {
		save.settleLocked(isSaved)
	}
	if c.buffer != nil {
		t.txns.Settle(c.buffer, isSaved, t.env.Now())
	}
	if isSaved && c.dedup != nil {
		c.dedup.savedUpto = c.marks.Upto
	}
	if isSaved {
		return
	}
	if c.dedup != nil {
		c.dedup.isChanged = true
		c.dedup.isDue = true
	}
	t.markUnsavedLocked()
}

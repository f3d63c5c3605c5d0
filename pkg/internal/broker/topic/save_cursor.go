package topic

import (
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// A small cursor is saved whole. A large one is saved by its changes, until those add up to its own size,
// so that what is written follows what has changed.

const (
	// largeCursor is the size from which a cursor is saved by its changes.
	largeCursor = 4 << 10
	// changeOverhead is about what the record of a change takes beyond its acknowledgements.
	changeOverhead = 128
)

// cursorSaveState is a subscription's part in saving. Topic.mu guards it.
type cursorSaveState struct {
	// isListed says that the topic has the subscription among those with changes.
	isListed bool
	// needsWhole says that more than acknowledgements has changed.
	needsWhole bool
	// changeKeys are the keys of the changes that may be stored, and changeBytes is their size.
	changeKeys  []string
	changeBytes int
}

// markUnsavedLocked follows a change in what is acknowledged or claimed.
func (s *Subscription) markUnsavedLocked() {
	if !s.isDurable {
		return
	}
	if !s.saving.isListed {
		s.saving.isListed = true
		s.t.subs.unsaved = append(s.t.subs.unsaved, s)
	}
	s.t.markUnsavedLocked()
}

// markRecordUnsavedLocked follows any other change.
func (s *Subscription) markRecordUnsavedLocked() {
	s.saving.needsWhole = true
	s.markUnsavedLocked()
}

// cursorSave is one write of a subscription: either its whole record, or one change.
type cursorSave struct {
	s *Subscription

	whole *records.Subscription
	// obsolete is the changes that the whole record includes.
	obsolete []string

	change    records.CursorChange
	changeKey string
}

func (s *Subscription) takeChangesLocked() (cursorSave, error) {
	cursor := s.core.Cursor()
	state := &s.saving
	claims, claimsErr := s.core.SaveClaims()
	if cursor.TracksChanges() && !state.needsWhole && state.changeBytes < cursor.Size() {
		acked, err := cursor.TakeChanges()
		key := records.CursorChangeKey(s.t.log.stream.StreamID(), s.t.saving.nextChange)
		s.t.saving.nextChange++
		state.changeKeys = append(state.changeKeys, key)
		state.changeBytes += acked.Size() + changeOverhead
		change := records.CursorChange{Subscription: s.name, Cursor: acked, Claims: claims}
		return cursorSave{s: s, change: change, changeKey: key}, errors.Join(claimsErr, err)
	}
	saved, err := cursor.Save()
	cursor.TrackChanges(saved.Size() >= largeCursor)
	state.needsWhole = false
	whole := &records.Subscription{Cursor: saved, Properties: s.properties, Replicated: s.isReplicated, Claims: claims}
	return cursorSave{s: s, whole: whole, obsolete: state.changeKeys}, errors.Join(claimsErr, err)
}

func (c cursorSave) write(tx *storage.Tx) error {
	key := c.s.key()
	switch {
	case !records.Subscriptions.Has(tx, key):
		return nil
	case c.whole == nil:
		return records.CursorChanges.Put(tx, c.changeKey, c.change)
	}
	return errors.Join(records.Subscriptions.Put(tx, key, *c.whole), records.CursorChanges.Delete(tx, c.obsolete...))
}

func (c cursorSave) settleLocked(isSaved bool) {
	if !isSaved {
		c.s.markRecordUnsavedLocked()
		return
	}
	if c.whole != nil {
		c.s.saving.changeKeys = nil
		c.s.saving.changeBytes = 0
	}
}

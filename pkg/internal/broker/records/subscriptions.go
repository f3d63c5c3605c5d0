package records

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// CompactionSubscription keeps the entries that compaction has not yet covered.
const CompactionSubscription = "__compaction"

// Subscription is a record of Subscriptions.
type Subscription struct {
	Cursor     subscription.SavedCursor              `json:"cursor"`
	Properties map[string]string                     `json:"properties,omitempty"`
	Replicated bool                                  `json:"replicated,omitzero"`
	Claims     map[api.TxnID]subscription.SavedClaim `json:"claims,omitempty"`
}

// CursorChange is a record of CursorChanges.
// Its acknowledgements add to the earlier ones, and its claims replace those.
type CursorChange struct {
	Subscription string                                `json:"subscription"`
	Cursor       subscription.SavedCursor              `json:"cursor"`
	Claims       map[api.TxnID]subscription.SavedClaim `json:"claims,omitempty"`
}

// LoadedSubscription is a subscription's record with its changes applied.
type LoadedSubscription struct {
	Cursor     *subscription.Cursor
	Properties map[string]string
	Replicated bool
	Claims     map[api.TxnID]subscription.SavedClaim
	// ChangeKeys are the keys of those changes in CursorChanges.
	ChangeKeys []string
}

// LoadSubscriptions returns a topic's subscriptions by name.
func LoadSubscriptions(tx *storage.Tx, stream storage.StreamID) (map[string]*LoadedSubscription, error) {
	stored, err := Subscriptions.All(tx, StreamKey(stream))
	if err != nil {
		return nil, err
	}
	loaded := make(map[string]*LoadedSubscription, len(stored))
	for name, record := range stored {
		cursor, err := record.Cursor.Restore()
		if err != nil {
			return nil, fmt.Errorf("subscription %s: %w", name, err)
		}
		loaded[name] = &LoadedSubscription{
			Cursor:     cursor,
			Properties: record.Properties,
			Replicated: record.Replicated,
			Claims:     record.Claims,
		}
	}
	for key := range CursorChanges.Keys(tx, StreamKey(stream)) {
		change, _, err := CursorChanges.Get(tx, key)
		if err != nil {
			return nil, err
		}
		s := loaded[change.Subscription]
		if s == nil {
			continue
		}
		if err := s.Cursor.Apply(change.Cursor); err != nil {
			return nil, fmt.Errorf("subscription %s: %w", change.Subscription, err)
		}
		s.Claims = change.Claims
		s.ChangeKeys = append(s.ChangeKeys, key)
	}
	return loaded, nil
}

// NextCursorChange returns a number that is above those of the topic's stored changes.
func NextCursorChange(tx *storage.Tx, stream storage.StreamID) uint64 {
	var next uint64
	for key := range CursorChanges.Keys(tx, StreamKey(stream)) {
		number, _ := strconv.ParseUint(key[numberSize:], 16, 64) // CursorChangeKey wrote it.
		next = number + 1
	}
	return next
}

// FoldCursorChanges moves every change into its subscription's record.
// It passes over a topic whose records are damaged.
func FoldCursorChanges(store *storage.Store) error {
	if isEmpty, err := IsEmpty(store, CursorChanges); isEmpty || err != nil {
		return err
	}
	return store.Update(foldAll)
}

func foldAll(tx *storage.Tx) error {
	var streams []storage.StreamID
	for key := range CursorChanges.Keys(tx, "") {
		stream, _ := CutStreamKey(key)
		streams = append(streams, stream)
	}
	for _, stream := range slices.Compact(streams) {
		if err := foldStream(tx, stream); err != nil && !errors.Is(err, storage.ErrCorrupt) {
			return err
		}
	}
	return nil
}

func foldStream(tx *storage.Tx, stream storage.StreamID) error {
	loaded, err := LoadSubscriptions(tx, stream)
	if err != nil {
		return err
	}
	for name, s := range loaded {
		if len(s.ChangeKeys) == 0 {
			continue
		}
		cursor, err := s.Cursor.Save()
		if err != nil {
			return err
		}
		record := Subscription{Cursor: cursor, Properties: s.Properties, Replicated: s.Replicated, Claims: s.Claims}
		if err := Subscriptions.Put(tx, StreamKey(stream)+name, record); err != nil {
			return err
		}
	}
	return CursorChanges.DeleteAll(tx, StreamKey(stream))
}

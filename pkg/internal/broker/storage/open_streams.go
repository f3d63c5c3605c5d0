package storage

// This file keeps in memory only the streams that are open, or that have changes which no checkpoint has saved.

// maxClosedUnsaved is how many streams may wait for a checkpoint to leave memory before one is started.
const maxClosedUnsaved = 1024

// Stream opens a stream, which the caller closes. It must not be called from within a transaction,
// nor while the stream is being deleted.
func (s *Store) Stream(id StreamID) (*Stream, error) {
	s.streamsMu.Lock()
	defer s.streamsMu.Unlock()
	stream := s.streams[id]
	if stream == nil {
		var err error
		stream, err = s.readStream(id)
		if err != nil {
			return nil, err
		}
		s.streams[id] = stream
	}
	stream.users++
	return stream, nil
}

func (s *Store) readStream(id StreamID) (*Stream, error) {
	stream := &Stream{store: s, id: id}
	stream.ledgerFloor.Store(s.restoredAt)
	err := s.View(func(tx *Tx) error {
		stored, err := tx.getStream(id)
		stream.owner = stored.owner
		for _, ledger := range stored.ledgers {
			stream.ledgers = append(stream.ledgers, &liveLedger{storedLedger: ledger})
		}
		return err
	})
	return stream, err
}

// Close lets the stream leave memory. Its appends must have been answered. A read that is still under way may fail.
func (s *Stream) Close() {
	store := s.store
	store.streamsMu.Lock()
	defer store.streamsMu.Unlock()
	s.users--
	if s.users == 0 && !store.dropIfUnusedLocked(s) {
		store.closedUnsaved++
	}
}

// NeedsCheckpoint reports whether many closed streams stay in memory only for want of one, or any if the store is idle.
func (s *Store) NeedsCheckpoint(isIdle bool) bool {
	s.streamsMu.Lock()
	defer s.streamsMu.Unlock()
	return s.closedUnsaved >= maxClosedUnsaved || isIdle && s.closedUnsaved > 0
}

func (s *Store) dropIfUnusedLocked(stream *Stream) bool {
	stream.mu.Lock()
	isSaved := stream.savedChanges == stream.changes
	stream.mu.Unlock()
	if !isSaved || stream.users > 0 {
		return false
	}
	if s.streams[stream.id] == stream {
		delete(s.streams, stream.id)
	}
	return true
}

// dropSaved follows a checkpoint.
func (s *Store) dropSaved(snapshots []streamSnapshot) {
	s.streamsMu.Lock()
	defer s.streamsMu.Unlock()
	s.closedUnsaved = 0
	for _, snapshot := range snapshots {
		s.dropIfUnusedLocked(snapshot.stream)
	}
}

// forget follows the deletion of a stream.
func (s *Store) forget(id StreamID) {
	s.reclaimDue.Store(true)
	s.streamsMu.Lock()
	stream := s.streams[id]
	delete(s.streams, id)
	s.streamsMu.Unlock()
	if stream != nil {
		stream.mu.Lock()
		stream.deleted = true
		stream.mu.Unlock()
	}
}

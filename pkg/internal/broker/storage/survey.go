package storage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/metadb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// survey compares a salvaged copy of the metadata with every record in the log. It keeps 12 bytes for each entry.
type survey struct {
	*Store
	Report
	steward Steward
	log     *seglog.Survey
	remains Remains
	claims  map[StreamID]Claim
	streams map[StreamID]*surveyedStream
	// flawed is the runs of damaged bytes in the log,
	// and relabelled the right bodies of records whose heads are damaged.
	flawed     []seglog.Location
	relabelled map[seglog.Position][]byte
}

type surveyedStream struct {
	owner   string
	ledgers []*surveyedLedger
	// isRebuilt says that its record is gone, so that the log alone tells its ledgers.
	isRebuilt bool
}

type surveyedLedger struct {
	storedLedger
	indexed   int64             // How many entries the last checkpoint covers.
	locations []seglog.Location // By entry. The zero Location is an entry that was not found.
}

// openSurvey reads a directory, whose lock the caller holds, and changes only the draft.
func openSurvey(dir, draft string, steward Steward, options Options, progress Progress) (*survey, error) {
	v := &survey{
		Store:      newStore(dir, options),
		steward:    steward,
		streams:    map[StreamID]*surveyedStream{},
		relabelled: map[seglog.Position][]byte{},
	}
	if err := checkExists(dir, v.options.FS); err != nil {
		return nil, err
	}
	db, found, err := metadb.Salvage(filepath.Join(dir, metaFile), draft, metadb.Options{SkipSync: options.SkipSync})
	if err != nil {
		return nil, err
	}
	v.db = db
	v.noteMetadata(found)
	if err = v.View(v.readMetadata); err == nil {
		v.log, err = seglog.OpenSurvey(v.options.FS, v.options.SegmentSize, v.root.Checkpoint, v.noteRecord, progress)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	v.noteSegments()
	if err = v.View(v.checkStreams); err == nil {
		err = v.Update(v.restore)
	}
	if err != nil {
		return nil, errors.Join(err, v.close())
	}
	return v, nil
}

func (v *survey) close() error { return errors.Join(v.log.Close(), v.db.Close()) }

func isOwn(key Key) bool {
	return key.Table == "" || key.Table[0] == '.' || key.Table[:1] == metadb.IndexMark
}

func (v *survey) noteMetadata(found metadb.Report) {
	for _, text := range found.Broken {
		if found.MayLackRecords {
			v.NoteLoss(metaFile, "%s; what was stored there is lost, unless the log or another record tells it", text)
		} else {
			v.NoteMendable(metaFile, "%s; that can be made again, and no record is missing", text)
		}
	}
	if slices.ContainsFunc(slices.Concat(found.Mended, found.Damaged), isOwn) {
		v.NoteMendable(metaFile, "its structure or its index is damaged, and can be made again")
	}
	v.remains = Remains{
		Mended:    slices.DeleteFunc(found.Mended, isOwn),
		Lost:      slices.DeleteFunc(found.Damaged, isOwn),
		IsPartial: found.MayLackRecords,
		Owners:    map[StreamID]string{},
		Samples:   map[StreamID][]byte{},
	}
}

func (v *survey) readMetadata(tx *Tx) (err error) {
	if _, err := tx.getFixed(rootKey(), &v.root); err != nil {
		return err
	}
	for name := range tx.meta.Names(Key{Table: streamsTable}) {
		stored, err := tx.getStream(StreamID(numberIn(name)))
		if err != nil {
			return err
		}
		stream := &surveyedStream{owner: stored.owner}
		for _, ledger := range stored.ledgers {
			stream.ledgers = append(
				stream.ledgers,
				&surveyedLedger{
					storedLedger: ledger,
					indexed:      ledger.Entries,
					locations:    make([]seglog.Location, ledger.Entries),
				},
			)
		}
		v.streams[StreamID(numberIn(name))] = stream
	}
	v.claims, err = v.steward.Claims(tx)
	if err != nil {
		return err
	}
	for id, claim := range v.claims {
		if v.streams[id] == nil && claim.Owner != "" {
			v.streams[id] = &surveyedStream{owner: claim.Owner, isRebuilt: true}
		}
	}
	return nil
}

func (v *survey) noteRecord(at seglog.Location, body []byte, flaw seglog.Flaw) error {
	if flaw != seglog.Intact {
		v.flawed = append(v.flawed, at)
	}
	if flaw == seglog.Unreadable {
		if v.root.Checkpoint.Before(seglog.Position{Segment: at.Segment, Offset: at.End()}) {
			v.NoteLoss(
				logDir,
				"the %d bytes from %s are unreadable; if they held a topic's last entries, those are lost without a trace",
				at.End()-at.Offset,
				at.Position,
			)
		}
		return nil
	}
	head, err := parseRecord(body)
	if err != nil || head.kind == standInRecord { // A stand-in counts only if the index points at it.
		return err
	}
	v.root.LastStream = max(v.root.LastStream, head.stream)
	v.root.NextLedger = max(v.root.NextLedger, head.id.Ledger+1)
	if v.streams[head.stream] == nil && v.remains.IsPartial { // It may also have been deleted.
		v.streams[head.stream] = &surveyedStream{isRebuilt: true}
	}
	stream := v.streams[head.stream]
	if stream == nil {
		return nil
	}
	ledger := stream.ledgerFor(head)
	if ledger == nil || flaw == seglog.BadBody {
		return nil
	}
	ledger.locations[head.id.Entry] = at
	if flaw == seglog.BadHead {
		v.relabelled[at.Position] = slices.Clone(body)
	}
	if stream.owner == "" && v.remains.Samples[head.stream] == nil {
		v.remains.Samples[head.stream] = slices.Clone(body[recordHeadSize:])
	}
	return nil
}

// ledgerFor makes room for an entry, and returns nil if it has been trimmed.
func (s *surveyedStream) ledgerFor(head recordHead) *surveyedLedger {
	at, found := slices.BinarySearchFunc(
		s.ledgers,
		head.id.Ledger,
		func(l *surveyedLedger, id int64) int { return cmp.Compare(l.ID, id) },
	)
	if !found && at == 0 && !s.isRebuilt {
		return nil
	}
	if !found {
		first := Ledger{ID: head.id.Ledger, First: head.seq - head.id.Entry, CreatedAt: head.millis}
		s.ledgers = slices.Insert(s.ledgers, at, &surveyedLedger{storedLedger: storedLedger{Ledger: first}})
	}
	ledger := s.ledgers[at]
	ledger.extendTo(head.seq + 1)
	ledger.LastAppendAt = max(ledger.LastAppendAt, head.millis)
	return ledger
}

func (l *surveyedLedger) extendTo(end Seq) {
	if end > l.End() {
		l.locations = append(l.locations, make([]seglog.Location, end-l.End())...)
		l.Entries = end - l.First
	}
}

func (v *survey) noteSegments() {
	for _, number := range v.log.BadHeads {
		v.NoteMendable(logDir, "the head of segment %s is damaged", seglog.SegmentName(number))
	}
	if v.log.IsCutShort {
		v.NoteLoss(
			logDir,
			"segment %s is cut short; if it held a topic's last entries, those are lost without a trace",
			seglog.SegmentName(v.root.Checkpoint.Segment),
		)
	}
	for _, number := range v.log.Missing {
		v.NoteLoss(
			logDir,
			"segment %s is missing; if it held a topic's last entries, those are lost without a trace",
			seglog.SegmentName(number),
		)
	}
}

func (v *survey) ids() []StreamID { return slices.Sorted(maps.Keys(v.streams)) }

func (v *survey) checkStreams(tx *Tx) error {
	for id, stream := range v.streams {
		v.root.LastStream = max(v.root.LastStream, id)
		for _, ledger := range stream.ledgers {
			v.root.NextLedger = max(v.root.NextLedger, ledger.ID+1)
		}
	}
	v.nextLedger.Store(v.root.NextLedger)
	live := map[uint32]int64{}
	for _, id := range v.ids() {
		stream := v.streams[id]
		v.closeGaps(stream, v.claims[id].End)
		for _, ledger := range stream.ledgers {
			if err := v.checkLedger(tx, id, ledger, live); err != nil {
				return err
			}
		}
		v.remains.Owners[id] = stream.owner
	}
	for name := range tx.meta.Names(Key{Table: segmentsTable}) {
		stored, err := tx.liveBytes(uint32(numberIn(name)))
		if err != nil {
			return err
		}
		live[uint32(numberIn(name))] -= stored
	}
	maps.DeleteFunc(live, func(_ uint32, left int64) bool { return left == 0 })
	if len(live) > 0 && len(v.Findings) == 0 {
		v.NoteMendable(metaFile, "its count of the log's bytes in use is wrong")
	}
	return nil
}

// closeGaps gives each ledger the entries up to the next one's first, and the last one those that the caller has seen.
func (v *survey) closeGaps(stream *surveyedStream, end Seq) {
	if stream.isRebuilt && stream.owner != "" {
		v.NoteMendable(stream.owner, "the list of its ledgers is gone, and can be made again from the log")
	}
	if len(stream.ledgers) == 0 {
		empty := Ledger{ID: v.newLedgerID(), First: end, CreatedAt: v.nowMillis()}
		stream.ledgers = append(stream.ledgers, &surveyedLedger{storedLedger: storedLedger{Ledger: empty}})
	}
	for i, ledger := range stream.ledgers {
		if i == len(stream.ledgers)-1 {
			ledger.extendTo(end)
			break
		}
		next := stream.ledgers[i+1]
		ledger.extendTo(next.First)
		if ledger.ClosedAt == 0 {
			ledger.ClosedAt = next.CreatedAt
		}
	}
}

// checkLedger prefers the copy of an entry that the index points at, and adds the bytes that it points at to live.
func (v *survey) checkLedger(tx *Tx, id StreamID, ledger *surveyedLedger, live map[uint32]int64) error {
	indexed, err := tx.allLocations(ledger.Head)
	if unlessDamaged(err) != nil {
		return err
	}
	subject := subjectOf(id, v.streams[id].owner)
	isIndexWrong := int64(len(indexed)) != ledger.indexed
	for i, at := range indexed[:min(len(indexed), len(ledger.locations))] {
		live[at.Segment] += seglog.RecordOverhead + int64(at.Size)
		if found := &ledger.locations[i]; at != *found && v.holds(at, id, ledger.First+Seq(i)) {
			*found = at
		} else if at != *found && *found != (seglog.Location{}) {
			isIndexWrong = true
		}
	}
	if isIndexWrong {
		v.NoteMendable(subject, "the index of ledger %d is damaged, and can be made again from the log", ledger.ID)
	}
	entry := func(i int) api.MessageID { return api.MessageID{Ledger: ledger.ID, Entry: int64(i)} }
	for i := 0; i < len(ledger.locations); i++ {
		if at := ledger.locations[i]; at != (seglog.Location{}) {
			v.Entries++
			if v.relabelled[at.Position] != nil {
				v.NoteMendable(subject, "entry %s has a flipped bit in its head, at %s", entry(i), at.Position)
			}
			continue
		}
		first := i
		for i+1 < len(ledger.locations) && ledger.locations[i+1] == (seglog.Location{}) {
			i++
		}
		if first == i {
			v.NoteLoss(subject, "entry %s is lost", entry(i))
		} else {
			v.NoteLoss(subject, "the %d entries from %s to %s are lost", i-first+1, entry(first), entry(i))
		}
	}
	return nil
}

func subjectOf(id StreamID, owner string) string {
	if owner == "" {
		return fmt.Sprintf("stream %d", id)
	}
	return owner
}

func (tx *Tx) allLocations(head uint64) (all []seglog.Location, err error) {
	links, err := tx.chain(head)
	for i := 0; i < len(links) && err == nil; i++ {
		var locations []seglog.Location
		locations, err = tx.locations(links[i], links[i].First, links[i].end())
		all = append(all, locations...)
	}
	return all, err
}

func (v *survey) holds(at seglog.Location, id StreamID, seq Seq) bool {
	bodies, err := v.log.Read([]seglog.Location{at})
	if err != nil {
		return false
	}
	head, err := parseRecord(bodies[0])
	return err == nil && head.stream == id && head.seq == seq
}

func (v *survey) restore(tx *Tx) error {
	findings, err := v.steward.Restore(tx, v.remains)
	v.Findings = append(v.Findings, findings...)
	for id, stream := range v.streams {
		owner, isKept := v.remains.Owners[id]
		stream.owner = owner
		if !isKept {
			delete(v.streams, id)
			err = errors.Join(err, tx.meta.Delete(numberKey(streamsTable, id)))
		}
	}
	return err
}

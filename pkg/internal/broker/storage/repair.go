package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// keptDir has a directory for each repair.
const keptDir = "damaged"

// Verify reads everything in a directory, whose lock the caller holds, and reports what Repair would.
// It changes nothing there.
func Verify(dir string, steward Steward, options Options, progress Progress) (report Report, err error) {
	scratch, err := os.MkdirTemp("", "pulsarkit-verify-")
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	options.SkipSync = true
	if options.FS == nil {
		options.FS = seglog.ReadOnlyDir(filepath.Join(dir, logDir))
	}
	v, err := openSurvey(dir, filepath.Join(scratch, metaFile), steward, options, progress)
	if err != nil {
		return report, fmt.Errorf("verify %s: %w", dir, err)
	}
	return v.Report, v.close()
}

// Repair makes a directory whole again. Every entry that can be read keeps its id,
// and a stand-in takes that of a lost one.
// It only adds to the log, and then replaces the metadata in one step, so it can be run again if it is cut short.
func Repair(dir string, steward Steward, options Options, progress Progress) (Report, error) {
	draft := filepath.Join(dir, metaFile+".repaired")
	if err := os.RemoveAll(draft); err != nil {
		return Report{}, err
	}
	v, err := openSurvey(dir, draft, steward, options, progress)
	if err == nil && len(v.Findings) == 0 {
		return v.Report, errors.Join(v.close(), os.Remove(draft))
	}
	if err == nil {
		err = errors.Join(v.rebuild(dir), v.close())
	}
	if err == nil {
		err = os.Rename(draft, filepath.Join(dir, metaFile))
	}
	if err != nil {
		return Report{}, errors.Join(fmt.Errorf("repair %s: %w", dir, err), os.RemoveAll(draft))
	}
	return v.Report, seglog.Dir(dir).Sync()
}

func (v *survey) rebuild(dir string) error {
	if err := v.keepAside(dir); err != nil {
		return fmt.Errorf("keep the damaged bytes: %w", err)
	}
	if err := makeLogDir(dir); err != nil {
		return err
	}
	if err := v.log.Resume(); err != nil {
		return err
	}
	copies := copier{log: v.log.Log, mu: &v.logMu}
	for _, id := range v.ids() {
		if err := v.fillIn(id, &copies); err != nil {
			return err
		}
	}
	if err := copies.flush(); err != nil {
		return err
	}
	if err := v.Update(dropIndex); err != nil {
		return err
	}
	return v.Update(func(tx *Tx) error {
		tx.root.Checkpoint = v.log.End()
		for _, id := range v.ids() {
			if err := v.streams[id].index(tx, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// keepAside copies the old metadata, the damaged bytes of the log and the report.
func (v *survey) keepAside(dir string) (err error) {
	if err := os.MkdirAll(filepath.Join(dir, keptDir), 0o700); err != nil {
		return err
	}
	v.KeptIn, err = os.MkdirTemp(filepath.Join(dir, keptDir), v.options.Now().UTC().Format("2006-01-02T15-04-05-"))
	if err != nil {
		return err
	}
	if old, err := os.Open(filepath.Join(dir, metaFile)); err == nil {
		if err := errors.Join(writeFile(filepath.Join(v.KeptIn, metaFile), old), old.Close()); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, at := range v.flawed {
		segment := v.log.Bytes(at.Segment)
		name := fmt.Sprintf("%s-from-%d", seglog.SegmentName(at.Segment), at.Offset)
		err := writeFile(
			filepath.Join(v.KeptIn, name), io.NewSectionReader(segment, int64(at.Offset), int64(at.End()-at.Offset)),
		)
		if err != nil {
			return err
		}
	}
	var text strings.Builder
	for _, finding := range v.Findings {
		fmt.Fprintln(&text, finding)
	}
	if err := writeFile(filepath.Join(v.KeptIn, "report.txt"), strings.NewReader(text.String())); err != nil {
		return err
	}
	return errors.Join(seglog.Dir(v.KeptIn).Sync(), seglog.Dir(filepath.Dir(v.KeptIn)).Sync())
}

// fillIn appends a right copy of each entry whose head is damaged, and a stand-in for each that is lost.
func (v *survey) fillIn(id StreamID, copies *copier) (err error) {
	stream := v.streams[id]
	var (
		last seglog.Location // The entry before, while its body has not been read.
		body []byte
	)
	for _, ledger := range stream.ledgers {
		for i, at := range ledger.locations {
			switch {
			case v.relabelled[at.Position] != nil:
				body = v.relabelled[at.Position]
				body[0] = byte(movedRecord)
			case at != seglog.Location{}:
				last = at
				continue
			default:
				head := recordHead{
					kind:   standInRecord,
					stream: id,
					seq:    ledger.First + Seq(i),
					id:     api.MessageID{Ledger: ledger.ID, Entry: int64(i)},
					millis: ledger.CreatedAt,
				}
				body, err = v.standIn(stream.owner, head, last, body)
				if err != nil {
					return err
				}
			}
			if err := copies.add(&ledger.locations[i], body); err != nil {
				return err
			}
			last = seglog.Location{}
		}
	}
	return nil
}

// standIn has the time of the entry before it, because a stream's times never fall.
func (v *survey) standIn(owner string, head recordHead, last seglog.Location, before []byte) ([]byte, error) {
	if last != (seglog.Location{}) {
		bodies, err := v.log.Read([]seglog.Location{last})
		if err != nil {
			return nil, err
		}
		before = bodies[0]
	}
	if earlier, err := parseRecord(before); err == nil {
		head.millis = earlier.millis
		before = before[recordHeadSize:]
	}
	data, err := v.steward.StandIn(owner, before, head.millis)
	label := head.encode()
	return append(label[:], data...), err
}

func dropIndex(tx *Tx) error {
	for _, table := range []string{linksTable, blocksTable, countsTable, segmentsTable} {
		for _, name := range slices.Collect(tx.meta.Names(Key{Table: table})) {
			if err := tx.meta.Delete(Key{Table: table, Name: name}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *surveyedStream) index(tx *Tx, id StreamID) error {
	stored := storedStream{owner: s.owner}
	before := s.ledgers[0].BytesBefore
	for _, ledger := range s.ledgers {
		next := storedLedger{Ledger: ledger.Ledger}
		next.BytesBefore, next.Bytes = before, totalDataSize(ledger.locations)
		links, err := tx.extendChain(next, ledger.locations, nil)
		if err != nil {
			return err
		}
		if len(links) > 0 {
			next.Head = links[len(links)-1].Block
		}
		stored.ledgers = append(stored.ledgers, next)
		before = before + next.Bytes
	}
	return tx.putStream(id, stored)
}

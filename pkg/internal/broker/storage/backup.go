package storage

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// Snapshot is a store's files at one moment, as a crash might have left them.
// Its tar archive has FORMAT first and meta.db last.
type Snapshot struct {
	members []member
	takenAt time.Time
	release func() error
}

type member struct {
	name string
	size int64
	// open is called when the member's turn comes.
	open func() (io.ReadCloser, error)
}

func fileMember(name, path string, size int64) member {
	return member{name, size, func() (io.ReadCloser, error) { return os.Open(path) }}
}

func formatMember() member {
	text := format + "\n"
	return member{
		formatFile,
		int64(len(text)),
		func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil },
	}
}

// Snapshot has everything that was confirmed before the call. No space is reclaimed until it is closed.
func (s *Store) Snapshot() (*Snapshot, error) {
	// A commit that grows the metadata would wait for as long as a slow reader of it, so it is copied first.
	meta, err := os.CreateTemp("", "pulsarkit-backup-")
	if err != nil {
		return nil, fmt.Errorf("take a snapshot: %w", err)
	}
	s.backups.Add(1)
	snapshot := &Snapshot{members: []member{formatMember()}, takenAt: s.options.Now(), release: func() error {
		s.backups.Add(-1)
		return errors.Join(meta.Close(), os.Remove(meta.Name()))
	}}
	if err := s.fill(snapshot, meta); err != nil {
		return nil, errors.Join(fmt.Errorf("take a snapshot: %w", err), snapshot.Close())
	}
	return snapshot, nil
}

// fill looks at the log and the metadata with no commit in between. Else the log could have entries of a stream
// that the metadata does not know, and whose number a restored store would give to another.
func (s *Store) fill(snapshot *Snapshot, meta *os.File) error {
	s.commitMu.Lock()
	s.logMu.Lock()
	end := s.log.End()
	segments := s.log.Segments()
	s.logMu.Unlock()
	if err := s.db.CopyTo(meta, s.commitMu.Unlock); err != nil {
		return err
	}
	metaSize, err := meta.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	for _, number := range segments {
		size := int64(end.Offset)
		if number != end.Segment {
			size, err = s.log.Size(number)
		}
		if err != nil {
			return err
		}
		snapshot.members = append(
			snapshot.members,
			member{path.Join(logDir, seglog.SegmentName(number)), size, func() (io.ReadCloser, error) {
				return io.NopCloser(io.NewSectionReader(s.log.Bytes(number), 0, size)), nil
			}},
		)
	}
	snapshot.members = append(snapshot.members, fileMember(metaFile, meta.Name(), metaSize))
	return nil
}

// SnapshotOf is Snapshot for a directory that is not open, and whose lock the caller holds.
func SnapshotOf(dir string, now time.Time) (*Snapshot, error) {
	if err := CheckExists(dir); err != nil {
		return nil, err
	}
	names, err := seglog.Dir(filepath.Join(dir, logDir)).List()
	if err != nil {
		return nil, err
	}
	var wanted []string
	for _, name := range names {
		if _, ok := seglog.ParseSegmentName(name); ok {
			wanted = append(wanted, path.Join(logDir, name))
		}
	}
	snapshot := &Snapshot{members: []member{formatMember()}, takenAt: now, release: func() error { return nil }}
	for _, name := range append(wanted, metaFile) {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		snapshot.members = append(snapshot.members, fileMember(name, filepath.Join(dir, name), info.Size()))
	}
	return snapshot, nil
}

// Size is the length of the archive.
func (s *Snapshot) Size() int64 {
	const block = 512
	size := int64(2 * block)
	for _, m := range s.members {
		size += block + (m.size+block-1)/block*block
	}
	return size
}

// Archive writes the tar archive.
func (s *Snapshot) Archive(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, m := range s.members {
		err := archive.WriteHeader(
			&tar.Header{Name: m.name, Size: m.size, Mode: 0o600, ModTime: s.takenAt, Format: tar.FormatGNU},
		)
		if err != nil {
			return err
		}
		content, err := m.open()
		if err != nil {
			return err
		}
		_, err = io.CopyN(archive, content, m.size)
		if err := errors.Join(err, content.Close()); err != nil {
			return fmt.Errorf("archive %s: %w", m.name, err)
		}
	}
	return archive.Close()
}

// Close lets space be reclaimed again.
func (s *Snapshot) Close() error { return s.release() }

// Restore unpacks a snapshot's archive, to its very end,
// into a directory that has no store and whose lock the caller holds.
// If it fails or is cut short, the directory still has none.
func Restore(dir string, r io.Reader, now time.Time) error {
	if _, err := os.Stat(filepath.Join(dir, metaFile)); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, fmt.Errorf("%s has a broker's data already", dir))
	}
	archive := tar.NewReader(r)
	if header, err := archive.Next(); err != nil || header.Name != formatFile {
		return errors.Join(errors.New("it is not a pulsarkit backup"), err)
	}
	text, err := io.ReadAll(io.LimitReader(archive, 100))
	if err := cmp.Or(err, checkFormatText(text), CheckFormat(dir)); err != nil {
		return err
	}
	if err := startAfresh(dir, seglog.Dir(filepath.Join(dir, logDir))); err != nil {
		return err
	}
	if err := unpack(dir, archive); err != nil {
		return errors.Join(err, finishWipe(dir))
	}
	if _, err := io.Copy(io.Discard, r); err != nil { // A compressed stream has its checksum last.
		return errors.Join(err, finishWipe(dir))
	}
	if err := errors.Join(markRestored(dir, now), seglog.Dir(dir).Sync()); err != nil {
		return errors.Join(err, finishWipe(dir))
	}
	if err := os.Rename(filepath.Join(dir, wipedFile), filepath.Join(dir, metaFile)); err != nil {
		return err
	}
	return errors.Join(seglog.Dir(dir).Sync(), seglog.Dir(filepath.Dir(dir)).Sync())
}

// unpack keeps the metadata under the name that marks an unfinished wipe.
func unpack(dir string, archive *tar.Reader) error {
	err := errors.Join(
		writeFile(filepath.Join(dir, wipedFile), strings.NewReader("")), seglog.Dir(dir).Sync(),
	)
	if err != nil {
		return err
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the archive ends before %s", metaFile)
		} else if err != nil {
			return err
		}
		if header.Name == metaFile {
			return errors.Join(writeFile(filepath.Join(dir, wipedFile), archive),
				seglog.Dir(filepath.Join(dir, logDir)).Sync())
		}
		name, isInLog := strings.CutPrefix(header.Name, logDir+"/")
		if _, ok := seglog.ParseSegmentName(name); !ok || !isInLog {
			return fmt.Errorf("the archive holds %.80q, which is no part of a backup", header.Name)
		}
		if err := writeFile(filepath.Join(dir, logDir, name), archive); err != nil {
			return err
		}
	}
}

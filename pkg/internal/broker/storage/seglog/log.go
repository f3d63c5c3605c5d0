package seglog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// Position is a place in the log.
type Position struct {
	Segment, Offset uint32
}

func (p Position) String() string {
	return fmt.Sprintf("byte %d of segment %s", p.Offset, SegmentName(p.Segment))
}

// Before reports whether the position comes earlier in the log than the other.
func (p Position) Before(other Position) bool {
	return p.Segment < other.Segment || p.Segment == other.Segment && p.Offset < other.Offset
}

// Location is where a record starts, and the size of its body.
type Location struct {
	Position
	Size uint32
}

// End is the offset after the record.
func (l Location) End() uint32 { return l.Offset + RecordOverhead + l.Size }

// Log is an open log.
type Log struct {
	fs          FS
	segmentSize uint32

	mu       sync.RWMutex
	segments map[uint32]*segment // nil while its file is not open
	opened   []uint32            // The segments whose files are open, in the order in which they were opened.

	// These belong to the goroutine that appends.
	active    *segment // nil until the first append to a new log
	end       uint32
	allocated int64
	written   int64 // How far the active segment has been written, with records or with zeros.
	reserved  int64
	failure   error
	// mustRoll says that the next segment may exist, so the active one must not grow.
	mustRoll bool
	seal     [labelEnd]byte
	cached   []cachedSegment // oldest first
}

// Group is records that are written and synced together.
type Group struct {
	buf    []byte
	starts []uint32
}

// Add appends a record whose body is the parts, joined. The body starts with its label.
func (g *Group) Add(parts ...[]byte) {
	g.starts = append(g.starts, uint32(len(g.buf)))
	g.buf = append(g.buf, make([]byte, RecordOverhead)...)
	for _, part := range parts {
		g.buf = append(g.buf, part...)
	}
}

// Size is the bytes that the group takes in the log.
func (g *Group) Size() int { return len(g.buf) }

// Reset empties the group and keeps its memory.
func (g *Group) Reset() {
	g.buf = g.buf[:0]
	g.starts = g.starts[:0]
}

// Append writes and syncs a group, and returns where each of its records is.
// It is refused if the disk has no room for it beside the reserve.
func (l *Log) Append(g *Group) ([]Location, error) { return l.append(g, true) }

// AppendUrgently is Append for a group that leads to more space. It may use up the reserve.
func (l *Log) AppendUrgently(g *Group) ([]Location, error) {
	locations, err := l.append(g, false)
	for l.SpendReserve(err) {
		locations, err = l.append(g, false)
	}
	return locations, err
}

func (l *Log) append(g *Group, keepsReserve bool) ([]Location, error) {
	if l.failure != nil {
		return nil, l.failure
	}
	if err := l.makeRoom(len(g.buf), keepsReserve); err != nil {
		return nil, fmt.Errorf("make room in the log: %w", err)
	}
	locations := make([]Location, len(g.starts))
	for i, end := len(g.starts)-1, uint32(len(g.buf)); i >= 0; i, end = i-1, g.starts[i] {
		start := g.starts[i]
		locations[i] = Location{Position{l.active.number, l.end + start}, end - start - RecordOverhead}
		l.active.fillHead(g.buf[start:end], locations[i].Size, l.end+start, l.end)
	}
	if _, err := l.active.file.WriteAt(l.withZerosAhead(g), int64(l.end)); err != nil {
		// Not every file system keeps the space that it has promised.
		if IsNoSpace(err) && l.trim() == nil {
			return nil, err
		}
		return nil, l.stop(err)
	}
	if err := l.active.file.Sync(); err != nil {
		return nil, l.stop(err)
	}
	l.end += uint32(len(g.buf))
	l.active.fillHead(l.seal[:], 0, l.end, l.end)
	_, _ = l.active.file.WriteAt(l.seal[:], int64(l.end)) // The group is safe without it.
	return locations, nil
}

// stop refuses all later appends, because the kernel may have dropped the pages that it failed to write.
func (l *Log) stop(cause error) error {
	l.failure = fmt.Errorf("the log takes no writes until the broker restarts: %w", cause)
	return l.failure
}

// Roll closes the active segment to appends and starts the next. Only the goroutine that appends may call it.
func (l *Log) Roll() error {
	if l.failure != nil {
		return l.failure
	}
	number := uint32(1)
	if l.active != nil {
		number = l.active.number + 1
		if err := l.trim(); err != nil {
			return l.stop(err)
		}
		l.evictOlder()
	}
	return l.startSegment(number)
}

func (l *Log) startSegment(number uint32) error {
	next, err := createSegment(l.fs, number)
	if err != nil {
		return l.abandonSegment(number, err)
	}
	l.mu.Lock()
	l.addOpenLocked(next)
	l.mu.Unlock()
	l.active = next
	l.end = segmentHeadSize
	l.allocated = segmentHeadSize
	l.written = segmentHeadSize
	l.mustRoll = false
	return nil
}

// abandonSegment removes a segment that could not be started.
// The active one may grow again only if it is sure to be the last.
func (l *Log) abandonSegment(number uint32, cause error) error {
	err := l.fs.Remove(SegmentName(number))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = l.fs.Sync()
	}
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		l.mustRoll = true // No sync has failed: the directory could not be opened for one.
		return cause
	}
	if err != nil {
		return l.stop(cause)
	}
	return cause
}

// trim gives back the space allocated beyond the last record.
func (l *Log) trim() error {
	l.allocated = int64(l.end)
	l.written = int64(l.end)
	if err := l.active.file.Truncate(int64(l.end)); err != nil {
		return err
	}
	return l.active.file.Sync()
}

// End is the position after the last synced record. Only the goroutine that appends may call it.
func (l *Log) End() Position {
	if l.active == nil {
		return Position{}
	}
	return Position{l.active.number, l.end}
}

// Read returns the bodies of the records at the locations, and reads neighbours with one call.
// If one fails, it returns those before it.
func (l *Log) Read(locations []Location) ([][]byte, error) {
	return l.ReadInto(make([]byte, SizeOf(locations)), locations)
}

// SizeOf is the bytes that the records at the locations take in the log.
func SizeOf(locations []Location) (size int) {
	for _, at := range locations {
		size += RecordOverhead + int(at.Size)
	}
	return size
}

// ReadInto is Read into memory of that size.
func (l *Log) ReadInto(memory []byte, locations []Location) ([][]byte, error) {
	bodies := make([][]byte, 0, len(locations))
	for len(locations) > 0 {
		run := 1
		for run < len(locations) && locations[run].Position == (Position{locations[0].Segment, locations[run-1].End()}) {
			run++
		}
		size := SizeOf(locations[:run])
		err := l.use(locations[0].Segment, func(s *segment) (err error) {
			bodies, err = s.read(bodies, memory[:size], locations[:run])
			return err
		})
		if err != nil {
			return bodies, err
		}
		locations = locations[run:]
		memory = memory[size:]
	}
	return bodies, nil
}

func (s *segment) read(bodies [][]byte, data []byte, run []Location) ([][]byte, error) {
	start := run[0].Offset
	if _, err := s.file.ReadAt(data, int64(start)); errors.Is(err, io.EOF) {
		return bodies, fmt.Errorf("%w: the file ends before the records at %s do", damage.ErrCorrupt, run[0].Position)
	} else if err != nil {
		return bodies, fmt.Errorf("read at %s: %w", run[0].Position, err)
	}
	for _, at := range run {
		record := data[at.Offset-start : at.End()-start : at.End()-start]
		head, ok := s.parseHead(record, at.Offset)
		if !ok || head.size != at.Size || !head.covers(record[RecordOverhead:]) {
			return bodies, fmt.Errorf("%w: the record at %s", damage.ErrCorrupt, at.Position)
		}
		bodies = append(bodies, record[RecordOverhead:])
	}
	return bodies, nil
}

// Close gives back allocated space and closes the files.
func (l *Log) Close() error {
	var err error
	if l.failure == nil && l.allocated > int64(l.end) {
		// No sync is needed: if the old size comes back, Open finds zeros beyond the last record.
		err = l.active.file.Truncate(int64(l.end))
	}
	return errors.Join(err, l.closeFiles())
}

// Failure is why the log refuses appends, or nil. Only the goroutine that appends may call it.
func (l *Log) Failure() error { return l.failure }

package seglog

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

// allocationStep is how far ahead space is reserved. It is small because most logs are, and live only for a test.
const allocationStep = 1 << 20

// Position is a place in the log.
type Position struct {
	Segment, Offset uint32
}

// Location is where a record starts, and the size of its body.
type Location struct {
	Position
	Size uint32
}

func (l Location) end() uint32 { return l.Offset + RecordOverhead + l.Size }

// Log is an open log.
type Log struct {
	fs          FS
	segmentSize uint32

	mu       sync.RWMutex
	segments map[uint32]*segment // nil until it is first read

	// These belong to the goroutine that appends.
	active    *segment // nil until the first append to a new log
	end       uint32
	allocated int64
	failure   error
}

// Group is records that are written and synced together.
type Group struct {
	buf    []byte
	starts []uint32
}

// Add appends a record whose body is the parts, joined.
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
func (g *Group) Reset() { g.buf, g.starts = g.buf[:0], g.starts[:0] }

// Append writes and syncs a group, and returns where each of its records is.
func (l *Log) Append(g *Group) ([]Location, error) {
	if l.failure != nil {
		return nil, l.failure
	}
	if err := l.makeRoom(len(g.buf)); err != nil {
		return nil, fmt.Errorf("make room in the log: %w", err)
	}
	locations := make([]Location, len(g.starts))
	for i, end := len(g.starts)-1, uint32(len(g.buf)); i >= 0; i, end = i-1, g.starts[i] {
		start := g.starts[i]
		l.active.seal(g.buf[start:end], l.end+start, l.end)
		locations[i] = Location{Position{l.active.number, l.end + start}, end - start - RecordOverhead}
	}
	if _, err := l.active.file.WriteAt(g.buf, int64(l.end)); err != nil {
		return nil, l.stop(err)
	}
	if err := l.active.file.Sync(); err != nil {
		return nil, l.stop(err)
	}
	l.end += uint32(len(g.buf))
	return locations, nil
}

// stop refuses all later appends, because the kernel may have dropped the pages that it failed to write.
func (l *Log) stop(cause error) error {
	l.failure = fmt.Errorf("the log takes no writes until the broker restarts: %w", cause)
	return l.failure
}

func (l *Log) makeRoom(size int) error {
	if l.active == nil || l.end > segmentHeadSize && int64(l.end)+int64(size) > int64(l.segmentSize) {
		if err := l.Roll(); err != nil {
			return err
		}
	}
	needed := int64(l.end) + int64(size)
	if needed <= l.allocated {
		return nil
	}
	// Busy logs grow in larger steps.
	wanted := max(needed, min(needed+min(max(needed, allocationStep), 8*allocationStep), int64(l.segmentSize)))
	if err := l.active.file.Allocate(wanted); err != nil {
		return err
	}
	l.allocated = wanted
	return nil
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
	}
	next, err := createSegment(l.fs, number)
	if err != nil {
		// The active segment may grow again only if it is sure to be the last.
		if left := l.fs.Remove(segmentName(number)); left != nil && !errors.Is(left, fs.ErrNotExist) || l.fs.Sync() != nil {
			return l.stop(err)
		}
		return err
	}
	l.mu.Lock()
	l.segments[number] = next
	l.mu.Unlock()
	l.active, l.end, l.allocated = next, segmentHeadSize, segmentHeadSize
	return nil
}

// trim gives back the space reserved beyond the last record.
func (l *Log) trim() error {
	l.allocated = int64(l.end)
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
	bodies := make([][]byte, 0, len(locations))
	for len(locations) > 0 {
		run := 1
		for run < len(locations) && locations[run].Position == (Position{locations[0].Segment, locations[run-1].end()}) {
			run++
		}
		err := l.use(locations[0].Segment, func(s *segment) (err error) {
			bodies, err = s.read(bodies, locations[:run])
			return err
		})
		if err != nil {
			return bodies, err
		}
		locations = locations[run:]
	}
	return bodies, nil
}

func (s *segment) read(bodies [][]byte, run []Location) ([][]byte, error) {
	start := run[0].Offset
	data := make([]byte, run[len(run)-1].end()-start)
	if _, err := s.file.ReadAt(data, int64(start)); err != nil {
		return bodies, fmt.Errorf("read at byte %d of segment %s: %w", start, segmentName(s.number), err)
	}
	for _, at := range run {
		record := data[at.Offset-start : at.end()-start : at.end()-start]
		head, ok := s.parseHead(record, at.Offset)
		if !ok || head.size != at.Size || head.bodySum != checksum(0, record[RecordOverhead:]) {
			return bodies, s.damagedAt(at.Offset)
		}
		bodies = append(bodies, record[RecordOverhead:])
	}
	return bodies, nil
}

// Scan visits every record of a segment that is no longer appended to. The caller keeps it from being removed meanwhile.
func (l *Log) Scan(number uint32, visit Visit) error {
	s, err := l.open(number)
	if err != nil {
		return err
	}
	end, size, err := s.scan(segmentHeadSize, visit)
	if err == nil && int64(end) != size {
		return s.damagedAt(end)
	}
	return err
}

// Size returns the bytes in a segment.
func (l *Log) Size(number uint32) (size int64, err error) {
	err = l.use(number, func(s *segment) (err error) {
		size, err = s.file.Size()
		return err
	})
	return size, err
}

// use keeps a segment from being removed while read runs.
func (l *Log) use(number uint32, read func(*segment) error) error {
	for {
		l.mu.RLock()
		if s := l.segments[number]; s != nil {
			defer l.mu.RUnlock()
			return read(s)
		}
		l.mu.RUnlock()
		if _, err := l.open(number); err != nil {
			return err
		}
	}
}

func (l *Log) open(number uint32) (*segment, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, exists := l.segments[number]
	if !exists {
		return nil, fmt.Errorf("%w: segment %s is missing", ErrCorrupt, segmentName(number))
	}
	if s != nil {
		return s, nil
	}
	s, err := openSegment(l.fs, number)
	l.segments[number] = s
	return s, err
}

// Segments lists the numbers of the segments, oldest first.
func (l *Log) Segments() []uint32 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Sorted(maps.Keys(l.segments))
}

// Remove deletes a segment that is no longer appended to.
func (l *Log) Remove(number uint32) error {
	l.mu.Lock()
	s := l.segments[number]
	delete(l.segments, number)
	l.mu.Unlock()
	if s != nil {
		if err := s.file.Close(); err != nil {
			return err
		}
	}
	return l.fs.Remove(segmentName(number))
}

// Close gives back reserved space and closes the files.
func (l *Log) Close() error {
	var err error
	if l.failure == nil && l.allocated > int64(l.end) {
		// No sync is needed: if the old size comes back, Open finds zeros beyond the last record.
		err = l.active.file.Truncate(int64(l.end))
	}
	return errors.Join(err, l.closeFiles())
}

func (l *Log) closeFiles() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	for _, s := range l.segments {
		if s != nil {
			err = errors.Join(err, s.file.Close())
		}
	}
	clear(l.segments)
	return err
}

// Failure is why the log refuses appends, or nil. Only the goroutine that appends may call it.
func (l *Log) Failure() error { return l.failure }

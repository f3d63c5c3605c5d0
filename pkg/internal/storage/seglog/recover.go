package seglog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Visit is given each record in order. The body is valid only during the call.
type Visit func(at Location, body []byte) error

// Open replays the records from a position that End once returned, or from the zero Position, and drops a torn tail.
func Open(fs FS, segmentSize uint32, from Position, visit Visit) (*Log, error) {
	l := &Log{fs: fs, segmentSize: segmentSize, segments: map[uint32]*segment{}}
	if err := l.recover(from, visit); err != nil {
		return nil, errors.Join(fmt.Errorf("recover the log: %w", err), l.closeFiles())
	}
	return l, nil
}

func (l *Log) recover(from Position, visit Visit) error {
	names, err := l.fs.List()
	if err != nil {
		return err
	}
	var last uint32
	for _, name := range names {
		if number, ok := parseSegmentName(name); ok {
			l.segments[number] = nil
			last = max(last, number)
		}
	}
	if last > from.Segment {
		if last, err = l.dropIfUnborn(last); err != nil {
			return err
		}
	}
	for number := max(from.Segment, 1); number <= max(last, from.Segment); number++ {
		start := uint32(segmentHeadSize)
		if number == from.Segment {
			start = from.Offset
		}
		if err := l.replay(number, start, number == last, visit); err != nil {
			return err
		}
	}
	return nil
}

// dropIfUnborn removes a last segment whose creation was cut short, and returns the number of the last one left.
func (l *Log) dropIfUnborn(number uint32) (uint32, error) {
	file, err := l.fs.Open(segmentName(number))
	if err != nil {
		return 0, err
	}
	size, err := file.Size()
	if err := errors.Join(err, file.Close()); err != nil || size > segmentHeadSize {
		return number, err
	}
	delete(l.segments, number)
	if err := l.fs.Remove(segmentName(number)); err != nil {
		return 0, err
	}
	return number - 1, l.fs.Sync()
}

func (l *Log) replay(number, start uint32, isLast bool, visit Visit) error {
	s, err := l.open(number)
	if err != nil {
		return err
	}
	end, size, err := s.scan(start, visit)
	if err != nil {
		return err
	}
	if int64(end) < size {
		if isDamage, err := s.hasLaterGroup(end, size); err != nil {
			return err
		} else if isDamage || !isLast {
			return s.damagedAt(end)
		}
		if err := s.file.Truncate(int64(end)); err != nil {
			return err
		}
	}
	// After a kill, the records just replayed may be only in the page cache, and readers are about to see them.
	if int64(start) < size {
		if err := s.file.Sync(); err != nil {
			return err
		}
	}
	l.active, l.end, l.allocated = s, end, int64(end)
	return nil
}

// scan visits the whole records from the offset on. It returns where they end, and the file's size.
func (s *segment) scan(offset uint32, visit Visit) (end uint32, size int64, err error) {
	if size, err = s.file.Size(); err != nil {
		return 0, 0, err
	}
	if size < int64(offset) {
		return 0, 0, fmt.Errorf("%w: segment %s has %d of its %d bytes", ErrCorrupt, segmentName(s.number), size, offset)
	}
	left := size - int64(offset)
	r := bufio.NewReaderSize(io.NewSectionReader(s.file, int64(offset), left), int(min(left, 1<<20)))
	var buf []byte
	for ; size-int64(offset) >= RecordOverhead; offset += RecordOverhead + uint32(len(buf)) {
		buf = slices.Grow(buf[:0], RecordOverhead)[:RecordOverhead]
		if _, err := io.ReadFull(r, buf); err != nil {
			return 0, 0, err
		}
		head, ok := s.parseHead(buf, offset)
		if !ok || int64(offset)+RecordOverhead+int64(head.size) > size {
			break
		}
		buf = slices.Grow(buf[:0], int(head.size))[:head.size]
		if _, err := io.ReadFull(r, buf); err != nil {
			return 0, 0, err
		}
		if checksum(0, buf) != head.bodySum {
			break
		}
		if err := visit(Location{Position{s.number, offset}, head.size}, buf); err != nil {
			return 0, 0, err
		}
	}
	return offset, size, nil
}

// hasLaterGroup looks beyond a bad record for one whose Append began after it, which proves that it was synced.
func (s *segment) hasLaterGroup(bad uint32, size int64) (bool, error) {
	window := make([]byte, min(size-int64(bad), 1<<20))
	for start := int64(bad); start+RecordOverhead <= size; start += int64(len(window)) - RecordOverhead + 1 {
		data := window[:min(int64(len(window)), size-start)]
		if _, err := s.file.ReadAt(data, start); err != nil {
			return false, err
		}
		if isZero(data) {
			continue
		}
		for i := range data {
			if head, ok := s.parseHead(data[i:], uint32(start)+uint32(i)); ok && head.groupStart > bad {
				return true, nil
			}
		}
	}
	return false, nil
}

func isZero(data []byte) bool { return data[0] == 0 && string(data[1:]) == string(data[:len(data)-1]) }

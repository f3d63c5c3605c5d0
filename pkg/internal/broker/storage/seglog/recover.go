package seglog

import (
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// Open replays the records from a position that End once returned, or from the zero Position, and drops a torn tail.
func Open(fs FS, segmentSize uint32, from Position, visit Visit) (*Log, error) {
	l := &Log{fs: fs, segmentSize: segmentSize, segments: map[uint32]*segment{}}
	if err := l.recover(from, visit); err != nil {
		return nil, errors.Join(fmt.Errorf("recover the log: %w", err), l.closeFiles())
	}
	return l, nil
}

// list notes which segments there are, and returns the last.
func (l *Log) list() (last uint32, err error) {
	names, err := l.fs.List()
	for _, name := range names {
		if number, ok := ParseSegmentName(name); ok {
			l.segments[number] = nil
			last = max(last, number)
		}
	}
	return last, err
}

func (l *Log) recover(from Position, visit Visit) error {
	last, err := l.list()
	if err != nil {
		return err
	}
	if last > from.Segment {
		last, err = l.dropIfUnborn(last)
		if err != nil {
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
	file, err := l.fs.Open(SegmentName(number))
	if err != nil {
		return 0, err
	}
	size, err := file.Size()
	if err := errors.Join(err, file.Close()); err != nil || size > segmentHeadSize {
		return number, err
	}
	delete(l.segments, number)
	if err := l.fs.Remove(SegmentName(number)); err != nil {
		return 0, err
	}
	return number - 1, l.fs.Sync()
}

func (l *Log) replay(number, start uint32, isLast bool, visit Visit) error {
	s, err := l.open(number)
	if err != nil {
		return err
	}
	size, err := s.file.Size()
	if err != nil {
		return err
	}
	if size < int64(start) {
		return fmt.Errorf("%w: segment %s has %d of its %d bytes", damage.ErrCorrupt, SegmentName(number), size, start)
	}
	synced := start
	if !isLast {
		synced = wholeSegment
	}
	end, err := s.scan(start, synced, visit)
	if err == nil && int64(end) < size {
		err = s.file.Truncate(int64(end))
	}
	// After a kill, the records just replayed may be only in the page cache, and readers are about to see them.
	if err == nil && int64(start) < size {
		err = s.file.Sync()
	}
	l.active = s
	l.end = end
	l.allocated = int64(end)
	return err
}

package seglog

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// maxOpenSegments bounds the descriptors that a long log takes.
const maxOpenSegments = 32

// Scan visits every record of a segment that is no longer appended to.
// The caller keeps it from being removed meanwhile.
func (l *Log) Scan(number uint32, visit Visit) error {
	s, err := l.open(number)
	if err != nil {
		return err
	}
	// Holding the lock for a whole scan would hold up whoever opens a segment, and all reads behind that.
	unlocked := segment{number: number, salt: s.salt, file: segmentBytes{log: l, number: number}}
	_, err = unlocked.scan(segmentHeadSize, wholeSegment, visit)
	return err
}

// Bytes returns a reader of a segment's bytes as they are. The caller keeps it from being removed meanwhile.
func (l *Log) Bytes(number uint32) io.ReaderAt { return segmentBytes{log: l, number: number} }

// segmentBytes is a File that can only be read, and that outlasts the closing of the segment's descriptor.
type segmentBytes struct {
	File
	log    *Log
	number uint32
}

func (b segmentBytes) Size() (int64, error) { return b.log.Size(b.number) }

func (b segmentBytes) ReadAt(buf []byte, offset int64) (n int, err error) {
	err = b.log.use(b.number, func(s *segment) (err error) {
		n, err = s.file.ReadAt(buf, offset)
		return err
	})
	return n, err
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
		return nil, fmt.Errorf("%w: segment %s is missing", damage.ErrCorrupt, SegmentName(number))
	}
	if s != nil {
		return s, nil
	}
	s, err := openSegment(l.fs, number)
	if err != nil {
		return nil, err
	}
	l.addOpenLocked(s)
	return s, nil
}

// addOpenLocked closes the file that has been open the longest if there are too many, but never the last segment's.
func (l *Log) addOpenLocked(s *segment) {
	l.segments[s.number] = s
	l.opened = append(l.opened, s.number)
	if len(l.opened) <= maxOpenSegments {
		return
	}
	at := 0
	if l.opened[at] == slices.Max(l.opened) {
		at++
	}
	oldest := l.opened[at]
	_ = l.segments[oldest].file.Close() // All that was written to it has been synced.
	l.segments[oldest] = nil
	l.opened = slices.Delete(l.opened, at, at+1)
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
	l.opened = slices.DeleteFunc(l.opened, func(other uint32) bool { return other == number })
	l.mu.Unlock()
	if s != nil {
		if err := s.file.Close(); err != nil {
			return err
		}
	}
	return l.fs.Remove(SegmentName(number))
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
	l.opened = nil
	return err
}

package seglog

import (
	"errors"
	"fmt"
)

// Survey is a log that was opened without changing it, and without trusting it.
// It can be read, and after Resume appended to.
type Survey struct {
	*Log
	// BadHeads are the segments whose own heads are damaged, and Missing those that should follow the synced position.
	BadHeads, Missing []uint32
	// IsCutShort says that the segment of the synced position ends before it.
	IsCutShort bool

	last uint32
}

// OpenSurvey visits every record of every segment. The log is known to have been synced up to a position.
// Progress is told the bytes that have been read, and their total.
func OpenSurvey(
	fs FS,
	segmentSize uint32,
	synced Position,
	visit Visit,
	progress func(done, total int64),
) (*Survey, error) {
	v := &Survey{Log: &Log{fs: fs, segmentSize: segmentSize, segments: map[uint32]*segment{}}}
	if err := v.scanAll(synced, visit, progress); err != nil {
		return nil, errors.Join(fmt.Errorf("read the log: %w", err), v.closeFiles())
	}
	return v, nil
}

func (v *Survey) scanAll(synced Position, visit Visit, progress func(done, total int64)) error {
	last, err := v.list()
	if err != nil {
		return err
	}
	v.last = max(last, synced.Segment)
	for number := synced.Segment; number != 0 && number <= v.last; number++ {
		if _, exists := v.segments[number]; !exists {
			v.Missing = append(v.Missing, number)
		}
	}
	var done, total int64
	sizes := map[uint32]int64{}
	for _, number := range v.Segments() {
		sizes[number], err = v.Size(number)
		if err != nil {
			return err
		}
		total += sizes[number]
	}
	for _, number := range v.Segments() {
		s, err := v.open(number)
		if err != nil {
			return err
		}
		known := uint32(wholeSegment)
		if number == last && number == synced.Segment {
			known = synced.Offset
		} else if number == last && number > synced.Segment {
			known = 0
		}
		if number == synced.Segment {
			v.IsCutShort = sizes[number] < int64(synced.Offset)
		}
		if s.hasBadHead && (sizes[number] > segmentHeadSize || known != 0) { // Else its creation was cut short.
			v.BadHeads = append(v.BadHeads, number)
		}
		v.end, err = s.scan(segmentHeadSize, known, visit)
		if err != nil {
			return err
		}
		v.active = s
		done += sizes[number]
		progress(done, total)
	}
	return nil
}

// Resume writes the damaged heads again, drops the torn tail and starts a new segment.
func (v *Survey) Resume() error {
	for _, number := range v.BadHeads {
		if err := v.use(number, (*segment).writeHead); err != nil {
			return err
		}
	}
	if v.active != nil {
		if err := errors.Join(v.active.writeHead(), v.trim()); err != nil {
			return err
		}
	}
	return v.startSegment(v.last + 1)
}

package seglog

import (
	"bufio"
	"io"
	"math"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// Flaw is the damage that a record has.
type Flaw int

const (
	// Intact is none.
	Intact Flaw = iota
	// BadHead is a flipped bit in the head or the label. The visitor gets the right body, which Read refuses.
	BadHead
	// BadBody leaves only the label right.
	BadBody
	// Unreadable is a run of bytes that held any number of records.
	// The visitor gets no body, and a size that makes End right.
	Unreadable
)

// Visit is given each record in order. The body is valid only during the call.
type Visit func(at Location, body []byte, flaw Flaw) error

// wholeSegment is beyond every offset.
const wholeSegment = math.MaxUint32

type scanner struct {
	*segment
	size   int64
	reader *bufio.Reader
	record []byte
}

// scan visits the records from the offset on, and returns where they end.
// The bytes before synced are known to have been synced.
func (s *segment) scan(offset, synced uint32, visit Visit) (end uint32, err error) {
	size, err := s.file.Size()
	if err != nil || size <= int64(offset) {
		return offset, err
	}
	sc := &scanner{segment: s, size: size, reader: bufio.NewReaderSize(nil, int(min(size-int64(offset), 1<<20)))}
	for sc.seek(offset); int64(offset) < size; {
		head, flaw, err := sc.next(offset)
		if err != nil || flaw == Intact && head.isSeal() {
			return offset, err
		}
		if flaw != Intact && offset >= synced {
			// A later group proves that this one was synced. Without one, this is the torn tail.
			synced, err = sc.find(offset+1, func(h recordHead) bool { return h.groupStart > offset })
			if err != nil || int64(synced) == size {
				return offset, err
			}
		}
		at := Location{Position{s.number, offset}, head.size}
		body := sc.record[RecordOverhead:]
		if flaw == Unreadable {
			next, err := sc.find(offset+1, func(recordHead) bool { return true })
			if err != nil {
				return 0, err
			}
			at.Size = next - offset - RecordOverhead
			body = nil
			sc.seek(next)
		}
		if err := visit(at, body, flaw); err != nil {
			return 0, err
		}
		offset = at.End()
	}
	return offset, nil
}

func (sc *scanner) seek(offset uint32) {
	sc.reader.Reset(io.NewSectionReader(sc.file, int64(offset), sc.size-int64(offset)))
}

// next reads the record at the offset.
func (sc *scanner) next(offset uint32) (head recordHead, flaw Flaw, err error) {
	sc.record = slices.Grow(sc.record[:0], labelEnd)[:labelEnd]
	if int64(offset)+labelEnd > sc.size {
		return head, Unreadable, nil
	}
	if _, err := io.ReadFull(sc.reader, sc.record); err != nil {
		return head, flaw, err
	}
	isRight := func() (ok bool) {
		head, ok = sc.parseHead(sc.record, offset)
		return ok && int64(offset)+RecordOverhead+int64(head.size) <= sc.size
	}
	if !isRight() {
		flaw = BadHead
		if !damage.Mend(sc.record, isRight) || head.isSeal() {
			return head, Unreadable, nil
		}
	}
	if head.isSeal() {
		return head, Intact, nil
	}
	sc.record = slices.Grow(sc.record, int(head.size)-LabelSize)[:RecordOverhead+head.size]
	if _, err := io.ReadFull(sc.reader, sc.record[labelEnd:]); err != nil || head.covers(sc.record[RecordOverhead:]) {
		return head, flaw, err
	}
	if flaw == BadHead {
		return head, Unreadable, nil // Nothing confirms the guess.
	}
	return head, BadBody, nil
}

// find returns the offset of the next right head that is wanted, or the size of the file.
func (sc *scanner) find(from uint32, isWanted func(recordHead) bool) (uint32, error) {
	window := make([]byte, min(sc.size-int64(from), 1<<20))
	for start := int64(from); start+labelEnd <= sc.size; start += int64(len(window)) - labelEnd + 1 {
		data := window[:min(int64(len(window)), sc.size-start)]
		if _, err := sc.file.ReadAt(data, start); err != nil {
			return 0, err
		}
		if isZero(data) {
			continue
		}
		for i := range data {
			if head, ok := sc.parseHead(data[i:], uint32(start)+uint32(i)); ok && isWanted(head) {
				return uint32(start) + uint32(i), nil
			}
		}
	}
	return uint32(sc.size), nil
}

func isZero(data []byte) bool { return data[0] == 0 && string(data[1:]) == string(data[:len(data)-1]) }

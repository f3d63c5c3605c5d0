package seglog

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

const (
	segmentMagic    = "PKLOG\x00\x00\x01"
	segmentHeadSize = 20

	// RecordOverhead is what a record takes beyond its body.
	RecordOverhead = 16
	// LabelSize is the start of every body, which says what the record is.
	LabelSize = 37
	labelEnd  = RecordOverhead + LabelSize
)

type segment struct {
	number uint32
	salt   uint32
	file   File
	// hasBadHead says that the salt was worked out from a record.
	hasBadHead bool
}

// SegmentName is the name of a segment's file.
func SegmentName(number uint32) string { return fmt.Sprintf("%010d.seg", number) }

// ParseSegmentName is the reverse of SegmentName.
func ParseSegmentName(name string) (uint32, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, ".seg"), 10, 32)
	return uint32(number), err == nil && SegmentName(uint32(number)) == name
}

func createSegment(fs FS, number uint32) (*segment, error) {
	file, err := fs.Open(SegmentName(number))
	if err != nil {
		return nil, err
	}
	var salt [4]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	s := &segment{number: number, salt: binary.LittleEndian.Uint32(salt[:]), file: file}
	if err = s.writeHead(); err == nil {
		err = fs.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func openSegment(fs FS, number uint32) (*segment, error) {
	file, err := fs.Open(SegmentName(number))
	if err != nil {
		return nil, err
	}
	s := &segment{number: number, file: file}
	if err := s.readHead(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func (s *segment) readHead() error {
	head := make([]byte, segmentHeadSize)
	if _, err := s.file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s.salt = binary.LittleEndian.Uint32(head[12:])
	if bytes.Equal(head, s.head()) {
		return nil
	}
	// Damage here must not cost the whole segment. Any whole record gives the salt away.
	size, err := s.file.Size()
	if err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := s.file.ReadAt(data, 0); err != nil && size > 0 {
		return err
	}
	s.hasBadHead = true
	for offset := uint32(segmentHeadSize); int64(offset)+labelEnd <= size; offset++ {
		record := data[offset:]
		head, isPlausible := decodeHead(record, offset)
		if isPlausible && !head.isSeal() && int(head.size) <= len(record)-RecordOverhead &&
			head.covers(record[RecordOverhead:][:head.size]) {
			s.salt = binary.LittleEndian.Uint32(record) ^ damage.Checksum(0, record[4:labelEnd]) ^ offset
			break
		}
	}
	return nil
}

func (s *segment) head() []byte {
	head := binary.LittleEndian.AppendUint32([]byte(segmentMagic), s.number)
	head = binary.LittleEndian.AppendUint32(head, s.salt)
	return binary.LittleEndian.AppendUint32(head, damage.Checksum(0, head))
}

func (s *segment) writeHead() error {
	if _, err := s.file.WriteAt(s.head(), 0); err != nil {
		return err
	}
	return s.file.Sync()
}

type recordHead struct {
	bodySum, size, groupStart uint32
}

func (h recordHead) isSeal() bool { return h.size == 0 }

func (h recordHead) covers(body []byte) bool { return h.bodySum == damage.Checksum(0, body) }

// fillHead completes a record that will be written at the offset. A seal has room for a label, and no body.
func (s *segment) fillHead(record []byte, bodySize, offset, groupStart uint32) {
	binary.LittleEndian.PutUint32(record[4:], damage.Checksum(0, record[RecordOverhead:][:bodySize]))
	binary.LittleEndian.PutUint32(record[8:], bodySize)
	binary.LittleEndian.PutUint32(record[12:], groupStart)
	binary.LittleEndian.PutUint32(record, s.headSum(record, offset))
}

func (s *segment) headSum(record []byte, offset uint32) uint32 {
	return damage.Checksum(0, record[4:labelEnd]) ^ s.salt ^ offset
}

func decodeHead(record []byte, offset uint32) (head recordHead, isPlausible bool) {
	head = recordHead{
		bodySum:    binary.LittleEndian.Uint32(record[4:]),
		size:       binary.LittleEndian.Uint32(record[8:]),
		groupStart: binary.LittleEndian.Uint32(record[12:]),
	}
	return head, head.groupStart >= segmentHeadSize && head.groupStart <= offset &&
		(head.isSeal() || head.size >= LabelSize)
}

// parseHead reads the head at the start of data, which lies at the offset,
// and reports whether it and the label are right.
func (s *segment) parseHead(data []byte, offset uint32) (recordHead, bool) {
	if len(data) < labelEnd {
		return recordHead{}, false
	}
	head, isPlausible := decodeHead(data, offset)
	return head, isPlausible && binary.LittleEndian.Uint32(data) == s.headSum(data, offset)
}

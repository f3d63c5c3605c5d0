package seglog

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
)

const (
	segmentMagic    = "PKLOG\x00\x00\x01"
	segmentHeadSize = 20

	// RecordOverhead is what a record takes beyond its body.
	RecordOverhead = 16
)

// ErrCorrupt marks damage to data that was synced.
var ErrCorrupt = errors.New("stored data is damaged")

type segment struct {
	number uint32
	salt   uint32
	file   File
}

func segmentName(number uint32) string { return fmt.Sprintf("%010d.seg", number) }

func parseSegmentName(name string) (uint32, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, ".seg"), 10, 32)
	return uint32(number), err == nil && segmentName(uint32(number)) == name
}

func checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), data)
}

func createSegment(fs FS, number uint32) (*segment, error) {
	file, err := fs.Open(segmentName(number))
	if err != nil {
		return nil, err
	}
	head := binary.LittleEndian.AppendUint32([]byte(segmentMagic), number)
	head = append(head, 0, 0, 0, 0)
	_, _ = rand.Read(head[12:]) // It never fails.
	head = binary.LittleEndian.AppendUint32(head, checksum(0, head))
	if _, err = file.WriteAt(head, 0); err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = fs.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &segment{number: number, salt: binary.LittleEndian.Uint32(head[12:]), file: file}, nil
}

func openSegment(fs FS, number uint32) (*segment, error) {
	file, err := fs.Open(segmentName(number))
	if err != nil {
		return nil, err
	}
	head := make([]byte, segmentHeadSize)
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, file.Close())
	}
	if string(head[:8]) != segmentMagic || binary.LittleEndian.Uint32(head[8:]) != number ||
		binary.LittleEndian.Uint32(head[16:]) != checksum(0, head[:16]) {
		return nil, errors.Join(fmt.Errorf("%w: the head of segment %s", ErrCorrupt, segmentName(number)), file.Close())
	}
	return &segment{number: number, salt: binary.LittleEndian.Uint32(head[12:]), file: file}, nil
}

// recordHead is a record's head whose checksum is right.
type recordHead struct {
	bodySum, size, groupStart uint32
}

// seal fills in the head of a record that will be written at the offset.
func (s *segment) seal(record []byte, offset, groupStart uint32) {
	body := record[RecordOverhead:]
	binary.LittleEndian.PutUint32(record[4:], checksum(0, body))
	binary.LittleEndian.PutUint32(record[8:], uint32(len(body)))
	binary.LittleEndian.PutUint32(record[12:], groupStart)
	binary.LittleEndian.PutUint32(record, checksum(s.salt^offset, record[4:RecordOverhead]))
}

// parseHead reads the head at the start of data, which lies at the offset.
func (s *segment) parseHead(data []byte, offset uint32) (recordHead, bool) {
	if len(data) < RecordOverhead {
		return recordHead{}, false
	}
	head := recordHead{
		bodySum:    binary.LittleEndian.Uint32(data[4:]),
		size:       binary.LittleEndian.Uint32(data[8:]),
		groupStart: binary.LittleEndian.Uint32(data[12:]),
	}
	isPlausible := head.groupStart >= segmentHeadSize && head.groupStart <= offset
	return head, isPlausible && binary.LittleEndian.Uint32(data) == checksum(s.salt^offset, data[4:RecordOverhead])
}

func (s *segment) damagedAt(offset uint32) error {
	return fmt.Errorf("%w: the record at byte %d of segment %s", ErrCorrupt, offset, segmentName(s.number))
}

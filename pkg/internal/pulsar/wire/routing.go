package wire

import (
	"encoding/binary"
	"math"
	"unicode/utf16"
)

// JavaHash is what Pulsar's Java client picks a key's partition by, unless it is told otherwise.
func JavaHash(key string) uint32 {
	var hash uint32
	for _, r := range key {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			hash = 31*hash + uint32(high)
			r = low
		}
		hash = 31*hash + uint32(r)
	}
	return hash & math.MaxInt32
}

// SchemaVersion is the number of a schema as a message's metadata has it.
func SchemaVersion(number int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(number)) }

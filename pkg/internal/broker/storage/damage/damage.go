// Package damage is what the log and the metadata share about bytes that have changed on disk.
package damage

import (
	"errors"
	"hash/crc32"
)

// ErrCorrupt marks damage to data that was synced.
var ErrCorrupt = errors.New("stored data is damaged")

// The more corrections are tried, the likelier it is that worse damage passes a 32-bit checksum by chance.
// These lengths keep that below one in 30,000.
const (
	maxForAByte = 512
	maxForABit  = 16 << 10
)

// Checksum continues a CRC-32C.
func Checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), data)
}

// Mend looks for the one flipped bit, or in short data the one changed byte, without which isRight holds,
// and undoes it.
// If there is none it leaves the data as it was.
func Mend(data []byte, isRight func() bool) bool {
	var bits, others []byte
	for mask := byte(1); mask != 0; mask++ {
		if mask&(mask-1) == 0 {
			bits = append(bits, mask)
		} else {
			others = append(others, mask)
		}
	}
	return len(data) <= maxForABit && try(data, bits, isRight) || len(data) <= maxForAByte && try(data, others, isRight)
}

func try(data, masks []byte, isRight func() bool) bool {
	for i := range data {
		for _, mask := range masks {
			data[i] ^= mask
			if isRight() {
				return true
			}
			data[i] ^= mask
		}
	}
	return false
}

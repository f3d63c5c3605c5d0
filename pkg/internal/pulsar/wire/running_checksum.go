package wire

import (
	"encoding/binary"
	"hash/crc32"
)

// RunningChecksum checks an entry that is read in pieces. The zero value is ready.
type RunningChecksum struct {
	isStarted     bool
	stated, found uint32
}

// Add takes the next piece. The first must hold the entry's checksum, which is in its first six bytes.
func (c *RunningChecksum) Add(piece []byte) {
	if !c.isStarted {
		c.isStarted = true
		c.stated = binary.BigEndian.Uint32(piece[2:])
		piece = piece[checksumSize:]
	}
	c.found = crc32.Update(c.found, crc32.MakeTable(crc32.Castagnoli), piece)
}

// IsRight reports whether the pieces so far are a whole entry, unchanged.
func (c *RunningChecksum) IsRight() bool { return c.stated == c.found }

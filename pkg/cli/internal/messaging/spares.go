package messaging

// maxSpareBytes is how much memory a client keeps for its next batches, and again for its next frames.
const maxSpareBytes = 16 << 20

// spares is memory that producers have done with. They share it, so that one among a thousand has none while it is idle.
type spares struct {
	buffers [][]byte
	bytes   int
}

// take returns an empty buffer, which may be nil.
func (s *spares) take() []byte {
	last := len(s.buffers) - 1
	if last < 0 {
		return nil
	}
	buffer := s.buffers[last]
	s.buffers[last] = nil
	s.buffers = s.buffers[:last]
	s.bytes -= cap(buffer)
	return buffer
}

func (s *spares) give(buffer []byte) {
	if cap(buffer) > 0 && s.bytes+cap(buffer) <= maxSpareBytes {
		s.buffers = append(s.buffers, buffer[:0])
		s.bytes += cap(buffer)
	}
}

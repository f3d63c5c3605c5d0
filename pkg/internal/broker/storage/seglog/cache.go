package seglog

import "slices"

// cachedBytes is how much of what the log has just written stays in the page cache, for consumers that lag a little.
// Without a limit a long stream takes a new page for all it writes, which in a virtual machine costs more than the rest
// of a publish, and pushes the files of other programs out. What a consumer reads later is cached as any file is.
const cachedBytes = 128 << 20

type cachedSegment struct{ number, size uint32 }

// evictOlder is called when the active segment is complete, and again if the next one could not be started.
func (l *Log) evictOlder() {
	l.cached = slices.DeleteFunc(l.cached, func(c cachedSegment) bool { return c.number == l.active.number })
	l.cached = append(l.cached, cachedSegment{l.active.number, l.end})
	var total int64
	for _, c := range l.cached {
		total += int64(c.size)
	}
	for ; total > cachedBytes; l.cached = l.cached[1:] {
		total -= int64(l.cached[0].size)
		_ = l.use(l.cached[0].number, func(s *segment) error { // It may have been removed.
			s.file.Evict()
			return nil
		})
	}
}

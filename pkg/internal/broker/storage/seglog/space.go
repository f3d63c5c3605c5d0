package seglog

import (
	"errors"
	"runtime"
	"syscall"
)

// This file has the log's use of disk space. Only the goroutine that appends calls its methods.

const (
	// reserveName is a file that only takes up space. On a full disk it is given up for the writes that free more.
	reserveName = "reserve"
	// allocationStep is the least by which a segment grows.
	// It is small because most logs are, and live only for a test.
	allocationStep = 1 << 20
)

// IsNoSpace reports whether the error is from a full disk, a quota or a limit on the size of files.
func IsNoSpace(err error) bool {
	const windowsDiskFull, windowsHandleDiskFull = 112, 39
	errno, _ := errors.AsType[syscall.Errno](err)
	if runtime.GOOS == "windows" && (errno == windowsDiskFull || errno == windowsHandleDiskFull) {
		return true
	}
	return errno == syscall.ENOSPC || errno == syscall.EDQUOT || errno == syscall.EFBIG
}

// segmentLimit grows with the log, because emptying a segment on a full disk takes a reserve of nearly its size.
func (l *Log) segmentLimit() int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return min(int64(len(l.segments)+3)*allocationStep, int64(l.segmentSize))
}

// reserveSize has room for some commits, and for the survivors of a segment that is a quarter dead.
func (l *Log) reserveSize(allocated int64) int64 {
	limit := l.segmentLimit()
	if l.active != nil && l.active.number > 1 {
		allocated = limit
	}
	return min(limit, allocationStep) + allocated/4*3
}

func (l *Log) makeRoom(size int, keepsReserve bool) error {
	isFull := l.end > segmentHeadSize && int64(l.end)+int64(size)+labelEnd > l.segmentLimit()
	if l.active == nil || l.mustRoll || isFull {
		if err := l.Roll(); err != nil {
			return err
		}
	}
	needed := int64(l.end) + int64(size) + labelEnd
	if needed <= l.allocated {
		return nil
	}
	wanted := needed
	if keepsReserve {
		// Busy logs grow in larger steps.
		wanted = max(needed, min(needed+min(max(needed, allocationStep), 8*allocationStep), l.segmentLimit()))
		if err := l.reserve(l.reserveSize(wanted)); err != nil {
			return err
		}
	}
	if err := grow(l.active.file, l.allocated, wanted); err != nil {
		return err
	}
	l.allocated = wanted
	return nil
}

// withZerosAhead returns a group's bytes. A small one that reaches space which has never been written is followed by
// zeros. The first write to an allocated block changes the file's metadata, which its sync must then write too.
// The syncs of the next small groups are spared that.
func (l *Log) withZerosAhead(g *Group) []byte {
	const smallGroup, zerosAhead = 32 << 10, 128 << 10
	size := len(g.buf)
	end := int64(l.end) + int64(size)
	if size > smallGroup || end+labelEnd <= l.written {
		return g.buf
	}
	l.written = min(end+min(end, zerosAhead), l.allocated)
	padded := append(g.buf, make([]byte, l.written-end)...)
	g.buf = padded[:size]
	return padded
}

// grow gives back what a failed allocation has taken, which may be all that was left.
func grow(file File, from, to int64) error {
	if err := file.Allocate(to); err != nil {
		return errors.Join(err, file.Truncate(from))
	}
	return nil
}

func (l *Log) reserve(size int64) error {
	if size == l.reserved {
		return nil
	}
	file, err := l.fs.Open(reserveName)
	if err != nil {
		return err
	}
	l.reserved, err = file.Size()
	if err == nil && l.reserved < size {
		err = grow(file, l.reserved, size)
	} else if err == nil {
		err = file.Truncate(size)
	}
	if err == nil {
		l.reserved = size
	}
	return errors.Join(err, file.Close())
}

// CheckReserve fails, and spends some of the reserve,
// if the disk has no room beside it for the small files that a start writes.
func (l *Log) CheckReserve() error {
	const probe = 64 << 10
	if l.active == nil {
		return nil
	}
	size := l.reserveSize(int64(l.end))
	if err := l.reserve(size + probe); err != nil {
		l.SpendReserve(err)
		return err
	}
	return l.reserve(size)
}

// SpendReserve frees half of the reserve if the error is a lack of space, and reports whether it did.
// The other half is for the next time, because another program may take whatever is free.
// The next Append that needs space takes it all back first.
func (l *Log) SpendReserve(cause error) bool {
	return IsNoSpace(cause) && l.failure == nil && l.reserved > 0 && l.reserve(l.reserved/2) == nil
}

// CheckRoom reports why the disk has no room for the reserve and more appends.
func (l *Log) CheckRoom() error {
	if l.failure != nil {
		return l.failure
	}
	if err := l.reserve(l.reserveSize(l.allocated)); err != nil {
		return err
	}
	return l.makeRoom(int(min(l.segmentLimit()/2, allocationStep)), true)
}

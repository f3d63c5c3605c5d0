//go:build !linux

package seglog

func (f diskFile) Allocate(size int64) error { return f.Truncate(size) }

func (f diskFile) Evict() {}

package memory

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Pool hands out a number of bytes, to those who wait in the order in which they came.
// A request for more than the whole pool is granted when nothing else is taken.
type Pool struct {
	mu          sync.Mutex
	size, taken int
	waiters     []*waiter
}

type waiter struct {
	bytes   int
	granted chan struct{}
}

// NewPool returns a pool of so many bytes.
func NewPool(size int) *Pool { return &Pool{size: size} }

func (p *Pool) fitsLocked(bytes int) bool { return p.taken == 0 || p.taken+bytes <= p.size }

// TryTake takes the bytes if it can without waiting.
func (p *Pool) TryTake(bytes int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tryTakeLocked(bytes)
}

func (p *Pool) tryTakeLocked(bytes int) bool {
	if len(p.waiters) > 0 || !p.fitsLocked(bytes) {
		return false
	}
	p.taken += bytes
	return true
}

// Take waits for the bytes. It returns false, and takes none, if cancel is closed first.
func (p *Pool) Take(bytes int, cancel <-chan struct{}) bool {
	p.mu.Lock()
	if p.tryTakeLocked(bytes) {
		p.mu.Unlock()
		return true
	}
	w := &waiter{bytes: bytes, granted: make(chan struct{})}
	p.waiters = append(p.waiters, w)
	p.mu.Unlock()

	select {
	case <-w.granted:
		return true
	case <-cancel:
		return !p.withdraw(w)
	}
}

// withdraw returns false if the waiter has been granted its bytes meanwhile.
func (p *Pool) withdraw(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.Index(p.waiters, w)
	if at < 0 {
		return false
	}
	p.waiters = slices.Delete(p.waiters, at, at+1)
	p.grantLocked()
	return true
}

// Overdraw takes the bytes even if the pool does not have them.
func (p *Pool) Overdraw(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken += bytes
}

// Release gives bytes back.
func (p *Pool) Release(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken -= bytes
	p.grantLocked()
}

func (p *Pool) grantLocked() {
	for len(p.waiters) > 0 && p.fitsLocked(p.waiters[0].bytes) {
		p.taken += p.waiters[0].bytes
		close(p.waiters[0].granted)
		p.waiters = p.waiters[1:]
	}
}

// IsExhausted reports whether someone waits, or nothing is left.
func (p *Pool) IsExhausted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiters) > 0 || p.taken >= p.size
}

// Taken is how many bytes are out.
func (p *Pool) Taken() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken
}

const (
	stallInterval = 2 * time.Second
	// leastProgress is how many bytes a client must send in each stallInterval while others wait for its memory.
	leastProgress = 64 << 10
)

// WatchForStall calls evict if a client that holds bytes of the pool all but stops sending while others wait for them.
// Received counts the bytes that the client has sent. The watch lasts until stop is called.
func (p *Pool) WatchForStall(received *atomic.Int64, evict func()) (stop func()) {
	var (
		mu    sync.Mutex
		timer *time.Timer
	)
	before := received.Load()
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(stallInterval, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if received.Load()-before < leastProgress && p.IsExhausted() {
			evict()
			return
		}
		before = received.Load()
		timer.Reset(stallInterval)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

package rate

import (
	"sync"
	"time"
)

// Shared is a limit for each second that several topics draw on. A nil one limits nothing.
type Shared struct {
	mu      sync.Mutex
	limiter Limiter
}

// Set changes the limits.
func (s *Shared) Set(messages, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limiter.Set(messages, bytes, time.Second)
}

// Charge takes from the allowance.
func (s *Shared) Charge(now time.Time, messages, bytes int64) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limiter.Charge(now, messages, bytes)
}

// Wait is how long it takes until something may pass again.
func (s *Shared) Wait(now time.Time) time.Duration {
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limiter.Wait(now)
}

package topic

import (
	"sync"
)

// workers is a sync.WaitGroup that allows Go during Wait.
// The log's writer may start a goroutine while the broker stops.
type workers struct {
	mu      sync.Mutex
	running int
	// ended is closed when none runs any more. It is nil while nobody waits.
	ended chan struct{}
}

func (w *workers) Go(work func()) {
	w.mu.Lock()
	w.running++
	w.mu.Unlock()
	go func() {
		defer w.done()
		work()
	}()
}

func (w *workers) done() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running--
	if w.running == 0 && w.ended != nil {
		close(w.ended)
		w.ended = nil
	}
}

func (w *workers) Wait() {
	w.mu.Lock()
	if w.running > 0 && w.ended == nil {
		w.ended = make(chan struct{})
	}
	ended := w.ended
	w.mu.Unlock()
	if ended != nil {
		<-ended
	}
}

package engine

import "github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"

// Watch signals on the channel, without blocking, after topics may have been created or deleted in the namespace.
// The signal comes within the change's lock, so a listing that follows it sees the change.
func (e *Engine) Watch(ns names.Namespace, changed chan<- struct{}) (stop func()) {
	w := &watch{ns, changed}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watches[w] = struct{}{}
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.watches, w)
	}
}

type watch struct {
	ns      names.Namespace
	changed chan<- struct{}
}

func (e *Engine) topicsChanged(ns names.Namespace) {
	for w := range e.watches {
		if w.ns == ns {
			signal(w.changed)
		}
	}
}

// signal never blocks. The channel has room for one, which stands for any number.
func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

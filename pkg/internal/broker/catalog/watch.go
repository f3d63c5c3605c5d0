package catalog

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

type watch struct{ changed func([]names.Topic) }

// Watch calls changed with the topics of a namespace that may have been created, deleted or given more partitions.
// A listing that follows the call sees the change. The function must not block, nor call the catalog.
func (ts *Topics) Watch(ns names.Namespace, changed func([]names.Topic)) (stop func()) {
	w := &watch{changed}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.watches[ns] = append(ts.watches[ns], w)
	return func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.watches[ns] = slices.DeleteFunc(ts.watches[ns], func(other *watch) bool { return other == w })
		if len(ts.watches[ns]) == 0 {
			delete(ts.watches, ns)
		}
	}
}

func (ts *Topics) announce(ns names.Namespace, changed []names.Topic) {
	if len(changed) == 0 {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, w := range ts.watches[ns] {
		w.changed(changed)
	}
}

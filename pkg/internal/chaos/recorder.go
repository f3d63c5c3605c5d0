package chaos

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
)

// violationsShown keeps a report short. One fault tends to show on every subscription of its topic.
const violationsShown = 8

// recorder merges the events of the loads and the disturbances into one history, which it writes and checks.
type recorder struct {
	began time.Time
	// fail is told of a malformed history.
	fail func(error)

	mu      sync.Mutex
	file    *os.File
	buffer  *bufio.Writer
	checker *history.Checker
	summary Summary
	// progress is by producer.
	progress map[string]progress
}

// progress has the highest numbers that a producer has sent and had confirmed.
type progress struct {
	sent, confirmed int
}

func newRecorder(path string, checker *history.Checker, fail func(error)) (*recorder, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return &recorder{
		began:    time.Now(),
		fail:     fail,
		file:     file,
		buffer:   bufio.NewWriter(file),
		checker:  checker,
		progress: map[string]progress{},
	}, nil
}

func (r *recorder) addLine(line []byte) {
	var event history.Event
	if err := json.Unmarshal(line, &event); err != nil {
		r.fail(fmt.Errorf("a load wrote %q: %w", line, err))
		return
	}
	r.add(event)
}

func (r *recorder) add(event history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	event.Millis = time.Since(r.began).Milliseconds()
	if err := errors.Join(json.NewEncoder(r.buffer).Encode(event), r.checker.Add(event)); err != nil {
		r.fail(fmt.Errorf("record the history: %w", err))
	}
	before := r.progress[event.Producer]
	switch event.Kind {
	case history.Send:
		r.progress[event.Producer] = progress{sent: event.Number, confirmed: before.confirmed}
	case history.Disturb:
		r.summary.Disturbances++
	case history.Confirm:
		r.summary.Confirmed++
		r.progress[event.Producer] = progress{sent: before.sent, confirmed: max(before.confirmed, event.Number)}
	case history.Fail:
		r.summary.Failed++
	case history.Receive:
		r.summary.Received++
	case history.Committed:
		r.summary.Committed++
	case history.Rewind:
		r.summary.Rewinds++
	}
}

func (r *recorder) progressOf(producer string) progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress[producer]
}

// activity grows with each receipt and each delivery.
func (r *recorder) activity() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.summary.Confirmed + r.summary.Received
}

// violations describes the promises that are broken for good.
func (r *recorder) violations() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return describe(r.checker.Violations())
}

// outstanding describes the promises that have yet to be kept.
func (r *recorder) outstanding() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return describe(r.checker.Outstanding())
}

// describe gives the events of the first violation of each kind.
func describe(violations []history.Violation) error {
	if len(violations) == 0 {
		return nil
	}
	lines := []string{"promises were broken"}
	explained := map[history.Fault]bool{}
	for _, v := range violations[:min(len(violations), violationsShown)] {
		if explained[v.Fault] {
			v.Events = nil
		}
		explained[v.Fault] = true
		lines = append(lines, v.String())
	}
	if more := len(violations) - violationsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// close is called when nobody adds events any more.
func (r *recorder) close() error { return errors.Join(r.buffer.Flush(), r.file.Close()) }

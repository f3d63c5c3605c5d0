package runner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

const (
	// minHidden is the length of the shortest secret that is hidden. Hiding "1" or "on" would garble a log.
	minHidden = 4
	// maxLine is where a line that does not end is cut.
	maxLine = 1 << 20
	// maxLastWords bounds what a status quotes of the output.
	maxLastWords = 300
)

// logWriter passes a process's output on in whole lines, without the values of secrets.
type logWriter struct {
	out    io.Writer
	hidden []string

	mu      sync.Mutex
	partial []byte
	// lastWords is the line that best says why the process has ended. isPanic keeps it while a stack trace follows.
	lastWords string
	isPanic   bool
}

// hiddenValues lists each line of each text in the secrets, the longest first.
func hiddenValues(config function.Config) []string {
	hidden := []string{}
	var add func(value any)
	add = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, inner := range value {
				add(inner)
			}
		case []any:
			for _, inner := range value {
				add(inner)
			}
		case json.Number:
			add(value.String())
		case string:
			for line := range strings.Lines(value) {
				if text := strings.TrimSpace(line); len(text) >= minHidden {
					hidden = append(hidden, text)
				}
			}
		}
	}
	for _, raw := range config.Secrets {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if decoder.Decode(&value) == nil {
			add(value)
		}
	}
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return hidden
}

func (w *logWriter) hide(text string) string {
	for _, secret := range w.hidden {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	return text
}

// Write never fails: a log that cannot be written must not stop the function.
func (w *logWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.partial = append(w.partial, data...)
	if end := bytes.LastIndexByte(data, '\n'); end >= 0 {
		w.emitLocked(string(w.partial[:len(w.partial)-len(data)+end+1]))
		w.partial = append(w.partial[:0], data[end+1:]...)
	}
	if len(w.partial) >= maxLine {
		w.flushLocked()
	}
	return len(data), nil
}

func (w *logWriter) flushLocked() {
	if len(w.partial) > 0 {
		w.emitLocked(string(w.partial) + "\n")
		w.partial = nil
	}
}

func (w *logWriter) emitLocked(lines string) {
	lines = w.hide(lines)
	_, _ = io.WriteString(w.out, lines) // See Write.
	for line := range strings.Lines(lines) {
		isTrace := strings.HasPrefix(line, "\t")
		if w.isPanic || isTrace || strings.TrimSpace(line) == "" {
			continue
		}
		w.lastWords = line
		w.isPanic = strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	}
}

// finish writes what a process has left of a line, and returns its last words.
func (w *logWriter) finish() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
	words := strings.TrimSpace(w.lastWords)
	w.lastWords = ""
	w.isPanic = false
	if len(words) > maxLastWords {
		words = strings.ToValidUTF8(words[:maxLastWords], "") + "..."
	}
	return words
}

// note adds a line of the supervisor's own, in the form of a Python instance's.
func (w *logWriter) note(level, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stamp := time.Now().Format("2006-01-02 15:04:05 -0700")
	_, _ = io.WriteString(w.out, "["+stamp+"] ["+level+"]: "+w.hide(text)+"\n") // See Write.
}

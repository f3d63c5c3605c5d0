package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
)

// mistakes is all that is wrong with a Setup, as an error with a line for each.
type mistakes struct {
	source string
	list   []mistake
}

type mistake struct {
	line int
	text string
}

func (m *mistakes) add(line int, format string, args ...any) {
	// An anchor's mistake is met once for each alias.
	if found := (mistake{line, output.Printable(fmt.Sprintf(format, args...))}); len(m.list) < 1000 &&
		!slices.Contains(m.list, found) {
		m.list = append(m.list, found)
	}
}

func (m *mistakes) err() error {
	if len(m.list) == 0 {
		return nil
	}
	slices.SortStableFunc(m.list, func(a, b mistake) int { return a.line - b.line })
	return m
}

func (m *mistakes) Error() string {
	const most = 20
	var lines []string
	for _, found := range m.list[:min(len(m.list), most)] {
		lines = append(lines, place(m.source, found.line)+found.text)
	}
	if len(m.list) > most {
		lines = append(lines, "and more")
	}
	return strings.Join(lines, "\n")
}

// place starts a message. A Setup that was read from a broker has no lines.
func place(source string, line int) string {
	switch {
	case source == "":
		return ""
	case line == 0:
		return source + ": "
	}
	return fmt.Sprintf("%s:%d: ", source, line)
}

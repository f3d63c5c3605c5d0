package shell

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/peterh/liner"
)

// The history file is shared with Pulsar's shell. Each line is MILLISECONDS:COMMAND, with backslashes doubled.

func (s *session) keepsHistory() bool {
	return !strings.EqualFold(s.target.settings.Get("shellHistoryPersistEnabled"), "false")
}

// readHistory returns the latest commands of earlier runs, the oldest first.
func (s *session) readHistory() []string {
	data, err := os.ReadFile(s.configs.path("history"))
	if err != nil || !s.keepsHistory() {
		return nil // The first run has none, and remember reports a file that cannot be used.
	}
	var commands []string
	for line := range strings.Lines(string(data)) {
		stamp, command, _ := strings.Cut(strings.TrimRight(line, "\r\n"), ":")
		if _, err := strconv.ParseInt(stamp, 10, 64); err == nil {
			commands = append(commands, strings.ReplaceAll(command, `\\`, `\`))
		}
	}
	return commands[max(0, len(commands)-liner.HistoryLimit):]
}

// remember appends at once, so that several shells can share the file.
// Only its user can read it: a command may hold a token.
func (s *session) remember(command string) error {
	if !s.keepsHistory() {
		return nil
	}
	if err := os.MkdirAll(s.configs.dir, 0o700); err != nil {
		return fmt.Errorf("keep the history: %w", err)
	}
	file, err := os.OpenFile(s.configs.path("history"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("keep the history: %w", err)
	}
	_, err = fmt.Fprintf(file, "%d:%s\n", time.Now().UnixMilli(), strings.ReplaceAll(command, `\`, `\\`))
	return errors.Join(err, file.Close())
}

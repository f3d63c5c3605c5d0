package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// readScript returns the lines of the script that the command line names, if it names one.
func (s *session) readScript(args []string) (lines []string, isScript bool, err error) {
	sources := 0
	for _, arg := range args {
		if arg != "-" {
			return nil, false, cmdline.Usagef("Unmatched argument: %s: give a script with -f", cmdline.Quote(arg))
		}
		sources++
	}
	if s.flags.file.Given {
		sources++
	}
	if s.flags.inline.Given {
		sources++
	}
	var data []byte
	switch {
	case sources == 0:
		return nil, false, nil
	case sources > 1:
		return nil, false, cmdline.Usagef("-f, -e and - each name a script: give one of them")
	case s.flags.inline.Given:
		data = []byte(s.flags.inline.Value)
	case s.flags.file.Given:
		data, err = os.ReadFile(s.flags.file.Value)
	default:
		data, err = io.ReadAll(s.Stdin)
	}
	if err != nil {
		return nil, false, fmt.Errorf("read the script: %w", err)
	}
	text, err := conffile.Text(data)
	if err != nil {
		return nil, false, fmt.Errorf("read the script: %w", err)
	}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines, true, nil
}

func (s *session) runScript(ctx context.Context, script []string) error {
	var verdicts []string
	for i, text := range script {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		line := parseLine(text, s.Env)
		step := fmt.Sprintf("[%d/%d]", i+1, len(script))
		s.say("%s Executing %s", step, line.text)
		result := s.execute(ctx, line, s.Process)
		if s.endsSession(result) {
			return result
		}
		if s.flags.noProgress.Value {
			continue
		}
		mark := "✔"
		if result != nil {
			mark = "✖"
		}
		verdicts = append(verdicts, step+" "+mark+" "+line.text)
		s.say("%s", strings.Join(verdicts, "\n"))
	}
	return nil
}

package client

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// inputFlags say how stdin is cut into messages.
type inputFlags struct {
	stdin                           *cmdline.Value[bool]
	format, delimiter, keySeparator *cmdline.Value[string]
}

func newInputFlags() inputFlags {
	return inputFlags{
		stdin: cmdline.Bool("--stdin", "Send each line of stdin, however many there are"),
		format: cmdline.Enum(
			"--input",
			"Read stdin, where a line is a payload, or an object as consume --output json prints it",
			"raw",
			"json",
		),
		delimiter: escaped(
			"--delimiter",
			`What ends a message on stdin instead of a line's end, such as \0. All other bytes are then kept`,
		),
		keySeparator: escaped(
			"--key-separator",
			`What comes before the first of these in a line of stdin is the message's key, such as : or \t`,
		),
	}
}

func (f inputFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.stdin, f.format, f.delimiter, f.keySeparator}
}

func (f inputFlags) isWanted() bool { return f.stdin.Value || f.format.Given }

func (f inputFlags) check() error {
	for _, flag := range []*cmdline.Value[string]{f.delimiter, f.keySeparator} {
		switch {
		case !flag.Given:
		case !f.isWanted() || f.format.Value == "json":
			return cmdline.Usagef("%s is for --stdin with raw lines", flag.Name())
		case flag.Value == "":
			return cmdline.Usagef("%s is empty", flag.Name())
		}
	}
	return nil
}

// escaped declares a flag whose text may have Go's escapes, and \0.
func escaped(names, help string) *cmdline.Value[string] {
	return cmdline.New(names, "text", help, func(text string) (string, error) {
		quoted := strings.NewReplacer(`\\`, `\\`, `\0`, `\x00`, `"`, `\"`, "\n", `\n`).Replace(text)
		plain, err := strconv.Unquote(`"` + quoted + `"`)
		if err != nil {
			return "", fmt.Errorf(`%s has an escape other than \n, \r, \t, \0, \xFF and \\`, cmdline.Quote(text))
		}
		return plain, nil
	})
}

// fill lays a line over what the flags gave. It returns false for a line that is no message.
func (f inputFlags) fill(m *messaging.Message, text []byte, e *encoder) (isMessage bool, err error) {
	if f.format.Value == "json" {
		if len(bytes.TrimSpace(text)) == 0 {
			return false, nil
		}
		r, err := parseRecord(text)
		if err != nil {
			return false, err
		}
		return true, r.fill(m, e)
	}
	if f.keySeparator.Given {
		key, value, ok := bytes.Cut(text, []byte(f.keySeparator.Value))
		if ok {
			text = value
		}
		if ok && len(key) > 0 {
			m.Key = key
		}
	}
	value, err := e.fromText(text)
	if err != nil {
		return false, unfit(err)
	}
	e.setValue(m, value)
	return true, nil
}

func unfit(cause error) error { return fmt.Errorf("it does not fit the schema: %w", cause) }

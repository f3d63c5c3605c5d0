package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

const byteOrderMark = "\uFEFF"

// inputFlags say how stdin is cut into messages.
type inputFlags struct {
	stdin                           *cmdline.Value[bool]
	format, delimiter, keySeparator *cmdline.Value[string]
}

func newInputFlags() inputFlags {
	return inputFlags{
		stdin:        cmdline.Bool("--stdin", "Send each line of stdin, however many there are"),
		format:       cmdline.Enum("--input", "Read stdin, where a line is a payload, or an object as consume --output json prints it", "raw", "json"),
		delimiter:    escaped("--delimiter", `What ends a message on stdin instead of a line's end, such as \0. All other bytes are then kept`),
		keySeparator: escaped("--key-separator", `What comes before the first of these in a line of stdin is the message's key, such as : or \t`),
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

// fill returns false for a line that is no message.
func (f inputFlags) fill(message *pulsar.ProducerMessage, text []byte, c codec) (isMessage bool, err error) {
	if f.format.Value == "json" {
		if len(bytes.TrimSpace(text)) == 0 {
			return false, nil
		}
		r, err := parseRecord(text)
		if err != nil {
			return false, err
		}
		return true, r.fill(message, c)
	}
	if key, value, ok := bytes.Cut(text, []byte(f.keySeparator.Value)); ok && f.keySeparator.Given {
		message.Key, text = cmp.Or(string(key), message.Key), value
	}
	payload, err := c.fromText(string(text))
	return true, setPayload(message, payload, err)
}

func setPayload(message *pulsar.ProducerMessage, payload []byte, unfit error) error {
	if unfit != nil {
		return fmt.Errorf("it does not fit the schema: %w", unfit)
	}
	if message.Payload = payload; payload == nil {
		message.Payload = []byte{} // nil would be sent as null.
	}
	return nil
}

// line is a piece of stdin, or why there is none. After the last comes io.EOF.
type line struct {
	number int64
	text   []byte
	err    error
}

// lineReader cuts at line ends, and drops what an editor adds, unless it has a delimiter.
type lineReader struct {
	source    *bufio.Reader
	delimiter string
	maxLength int
	count     int64
}

// run passes on the lines that have arrived, and never waits for more while it has some.
// A read of stdin cannot be interrupted, so it may outlive the context until that returns.
func (r *lineReader) run(ctx context.Context, groups chan<- []line) {
	end := []byte(cmp.Or(r.delimiter, "\n"))
	// PowerShell writes UTF-16. One byte must do to tell, since the first line may be shorter than a mark.
	if first, err := r.source.Peek(1); r.delimiter == "" && len(first) == 1 && first[0] >= 0xFE {
		r.source = bufio.NewReaderSize(conffile.Decoding(r.source), r.source.Size())
	} else if len(first) == 0 && errors.Is(err, io.EOF) {
		r.source.Reset(bytes.NewReader(nil)) // A terminal would be read again.
	}
	var group []line
	for {
		next := r.next(end)
		group = append(group, next)
		if ahead, _ := r.source.Peek(r.source.Buffered()); next.err == nil && bytes.Contains(ahead, end) {
			continue
		}
		select {
		case groups <- group:
		case <-ctx.Done():
			return
		}
		if group = nil; next.err != nil {
			return
		}
	}
}

func (r *lineReader) next(end []byte) line {
	r.count++
	var text []byte
	for !bytes.HasSuffix(text, end) {
		piece, err := r.source.ReadSlice(end[len(end)-1])
		text = append(text, piece...)
		switch {
		case len(text) > r.maxLength:
			return line{r.count, nil, errTooLarge}
		case errors.Is(err, io.EOF):
			r.source.Reset(bytes.NewReader(nil)) // A terminal would be read again.
			if len(text) == 0 || r.count == 1 && r.delimiter == "" && string(text) == byteOrderMark {
				return line{r.count, nil, err}
			}
			return r.tidy(text)
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return line{r.count, nil, err}
		}
	}
	return r.tidy(text[:len(text)-len(end)])
}

func (r *lineReader) tidy(text []byte) line {
	if r.delimiter == "" {
		if text = bytes.TrimSuffix(text, []byte("\r")); r.count == 1 {
			text = bytes.TrimPrefix(text, []byte(byteOrderMark))
		}
	}
	return line{r.count, text, nil}
}

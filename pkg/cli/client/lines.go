package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

const (
	byteOrderMark = "\uFEFF"
	// blockSize is how much of stdin is read at a time, and blocksAhead how many reads may wait for the sender.
	blockSize   = 256 << 10
	blocksAhead = 8
)

// block is whole lines of stdin, of which only the input's last may lack its end. Then comes the error, which may be
// io.EOF.
type block struct {
	text []byte
	err  error
}

// lineReader cuts stdin at line ends, and drops what an editor adds, unless it has a delimiter.
type lineReader struct {
	end []byte
	// isExact keeps every byte but the delimiter's.
	isExact   bool
	maxLength int
	blocks    chan block

	// current has what is left of the last block, and number is that of its first line.
	current block
	number  int64
}

// readLines starts a goroutine. A read of stdin cannot be interrupted, so that may outlive the context until the read
// returns.
func readLines(ctx context.Context, stdin io.Reader, delimiter string, maxLength int) *lineReader {
	r := &lineReader{
		end:       []byte(cmp.Or(delimiter, "\n")),
		isExact:   delimiter != "",
		maxLength: maxLength,
		blocks:    make(chan block, blocksAhead),
		number:    1,
	}
	go r.fetch(ctx, stdin)
	return r
}

// fetch passes on the lines that have arrived, and never waits for more while it has some.
func (r *lineReader) fetch(ctx context.Context, stdin io.Reader) {
	source, err := r.decoded(stdin)
	var buffer []byte
	for {
		// What the buffer holds has no line's end, but may have the start of one.
		searched := max(len(buffer)-len(r.end)+1, 0)
		if err == nil {
			if cap(buffer)-len(buffer) < blockSize/8 {
				buffer = slices.Grow(slices.Clip(buffer), max(blockSize, len(buffer)/2))
			}
			var count int
			count, err = source.Read(buffer[len(buffer):cap(buffer)])
			buffer = buffer[:len(buffer)+count]
		}
		whole := r.wholeLines(buffer, searched)
		if errors.Is(err, io.EOF) {
			whole = len(buffer)
		} else if len(buffer)-whole > r.maxLength {
			err = messaging.ErrTooLarge
		}
		if whole == 0 && err == nil {
			continue
		}
		if !r.pass(ctx, block{buffer[:whole], err}) || err != nil {
			return
		}
		buffer = buffer[whole:]
	}
}

// pass lets only one block wait if that has a long line, so that memory does not grow with blocksAhead times its
// length.
func (r *lineReader) pass(ctx context.Context, b block) bool {
	places := 1
	if len(b.text) > 2*blockSize {
		places += min(len(b.text)/blockSize, blocksAhead)
	}
	for range places {
		select {
		case r.blocks <- b:
			b = block{}
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// decoded is for PowerShell, which writes UTF-16. One byte must do to tell, since the first line may be shorter than a
// mark.
func (r *lineReader) decoded(stdin io.Reader) (io.Reader, error) {
	source := bufio.NewReaderSize(stdin, 16)
	first, err := source.Peek(1)
	if err == nil && !r.isExact && first[0] >= 0xFE {
		return conffile.Decoding(source), nil
	}
	return source, err
}

// wholeLines returns where the last line's end ends. A longer delimiter may overlap itself, so it is found from the
// front.
func (r *lineReader) wholeLines(text []byte, from int) (size int) {
	if len(r.end) == 1 {
		if at := bytes.LastIndexByte(text[from:], r.end[0]); at >= 0 {
			return from + at + 1
		}
		return 0
	}
	for {
		at := bytes.Index(text[from:], r.end)
		if at < 0 {
			return size
		}
		from += at + len(r.end)
		size = from
	}
}

// isDry reports whether the next block is needed.
func (r *lineReader) isDry() bool { return len(r.current.text) == 0 && r.current.err == nil }

// peek returns the next line, and what advance takes to pass it. After the last line it returns the error.
func (r *lineReader) peek() (line []byte, size int, err error) {
	text := r.current.text
	if r.number == 1 && !r.isExact {
		text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	}
	if len(text) == 0 {
		return nil, 0, r.current.err
	}
	line, rest, _ := bytes.Cut(text, r.end)
	if !r.isExact && len(line) > 0 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	return line, len(r.current.text) - len(rest), nil
}

func (r *lineReader) advance(size int) {
	r.current.text = r.current.text[size:]
	r.number++
}

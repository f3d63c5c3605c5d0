package client

import (
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// selectionFlags pick messages for read. consume has none of them, since it acknowledges only what it has printed.
type selectionFlags struct {
	last         *cmdline.Value[int32]
	since, until *cmdline.Value[time.Time]
	follow       *cmdline.Value[bool]
	key          *cmdline.Value[string]
	properties   *cmdline.Value[[]string]
}

func newSelectionFlags() selectionFlags {
	return selectionFlags{
		last:       cmdline.Int32("--last", "Print the last so many messages of all partitions together, and stop"),
		since:      cmdline.New("--since", "when", "Print what was published at this time or later, and stop: RFC 3339, milliseconds since 1970, or 10m for that long ago", parsePast),
		until:      cmdline.New("--until", "when", "Print what was published before this time, and stop", parsePast),
		follow:     cmdline.Bool("--follow", "Do not stop at the end, but wait for new messages"),
		key:        cmdline.String("--key", "Print only messages with this key"),
		properties: cmdline.RepeatedString("--property", "key[=value]", "Print only messages with this property; may be repeated"),
	}
}

func (f selectionFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.last, f.since, f.until, f.follow, f.key, f.properties}
}

func (f selectionFlags) looksBack() bool { return f.last.Given || f.since.Given || f.until.Given }

func (f selectionFlags) check() error {
	switch {
	case f.last.Value < 0:
		return cmdline.Usagef("--last cannot be negative")
	case f.since.Given && f.until.Given && f.until.Value.Before(f.since.Value):
		return cmdline.Usagef("--until is before --since")
	}
	return exclusive(f.follow, f.until)
}

func (f selectionFlags) accepts(message pulsar.Message) bool {
	for _, property := range f.properties.Value {
		key, want, hasValue := strings.Cut(property, "=")
		if value, ok := message.Properties()[key]; !ok || hasValue && value != want {
			return false
		}
	}
	return (!f.key.Given || message.Key() == f.key.Value) && (!f.since.Given || !message.PublishTime().Before(f.since.Value))
}

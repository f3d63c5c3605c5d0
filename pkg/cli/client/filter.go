package client

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// filterFlags pick messages by what they hold. consume has none of them, since it acknowledges only what it has
// printed.
type filterFlags struct {
	key        *cmdline.Value[string]
	properties *cmdline.Value[[]string]
	grep       *cmdline.Value[*regexp.Regexp]
}

func newFilterFlags() filterFlags {
	return filterFlags{
		key: cmdline.String("--key", "Take only messages with this key"),
		properties: cmdline.RepeatedString("--property",
			"key[=value]", "Take only messages with this property; may be repeated"),
		grep: cmdline.New(
			"--grep",
			"regex",
			"Take only messages whose payload, decoded to JSON if it has a schema, matches this RE2 expression",
			regexp.Compile,
		),
	}
}

func (f filterFlags) all() []cmdline.Flag { return []cmdline.Flag{f.key, f.properties, f.grep} }

func (f filterFlags) isAny() bool { return f.key.Given || f.properties.Given || f.grep.Given }

// filter is what a message must be to be taken. A nil one takes all.
type filter struct {
	filterFlags
	// since and until bound the publish time, unless they are nil. unacknowledged is nil without --subscription.
	since, until   *int64
	unacknowledged *cursors
	// decoders is nil where there are no schemas to ask for.
	decoders *decoders
	// literal is what a payload must contain, and all that it must if isLiteral.
	literal   []byte
	isLiteral bool
}

func (f filterFlags) filter(hasSchemas bool) *filter {
	made := &filter{filterFlags: f}
	if f.grep.Given {
		prefix, _ := f.grep.Value.LiteralPrefix()
		made.literal = []byte(prefix)
		made.isLiteral = regexp.QuoteMeta(prefix) == f.grep.Value.String()
	}
	if hasSchemas {
		made.decoders = newDecoders(codec.Form{IsJSON: true})
	}
	return made
}

func (f *filter) accepts(l *link, m *messaging.Message) (bool, error) {
	switch {
	case f == nil:
		return true, nil
	case f.since != nil && m.PublishTime < *f.since, f.until != nil && m.PublishTime > *f.until:
		return false, nil
	case f.key.Given && !hasKey(m, f.key.Value), f.unacknowledged != nil && !f.unacknowledged.has(m):
		return false, nil
	}
	for _, property := range f.properties.Value {
		name, want, hasValue := strings.Cut(property, "=")
		if value, ok := propertyOf(m, name); !ok || hasValue && value != want {
			return false, nil
		}
	}
	if !f.grep.Given {
		return true, nil
	}
	return f.matches(l, m)
}

// matches searches the bytes of a message that does not fit its schema, so that one such does not end a search.
func (f *filter) matches(l *link, m *messaging.Message) (bool, error) {
	text := m.Payload
	if f.decoders != nil {
		decoded, err := f.decoders.decode(l, m)
		if _, isUnfit := errors.AsType[*unfitError](err); err != nil && !isUnfit {
			return false, err
		}
		text = valueOf(m, decoded)
	}
	return bytes.Contains(text, f.literal) && (f.isLiteral || f.grep.Value.Match(text)), nil
}

// hasKey takes a key of bytes by those, and by their base64.
func hasKey(m *messaging.Message, want string) bool {
	if string(m.Key) == want {
		return true
	}
	decoded, isBytes := keyBytes(m)
	return isBytes && string(decoded) == want
}

func propertyOf(m *messaging.Message, name string) (value string, ok bool) {
	for _, property := range slices.Backward(m.Properties) {
		if property.Name == name {
			return property.Value, true
		}
	}
	return "", false
}

func withoutProperties(list []wire.Property, names []string) []wire.Property {
	return slices.DeleteFunc(slices.Clone(list), func(p wire.Property) bool { return slices.Contains(names, p.Name) })
}

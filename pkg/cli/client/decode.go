package client

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec/native"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
)

// decoders decodes each message by the version of its topic's schema that it names.
type decoders struct {
	form  codec.Form
	known map[decoderKey]schemaDecoder
}

type decoderKey struct {
	source  *messaging.Source
	version string
}

type schemaDecoder struct {
	decode                 codec.Decoder
	hasSchema, isSeparated bool
}

func newDecoders(form codec.Form) *decoders {
	form.Protobuf = native.Parse
	return &decoders{form: form, known: map[decoderKey]schemaDecoder{}}
}

// decode returns nothing for a null value and for cipher text, and in JSON for a payload that no schema describes.
// It tries the latest schema on a message that names no version, and takes it for bytes if that does not fit.
func (d *decoders) decode(l *link, m *messaging.Message) (string, error) {
	if m.Sealed != nil {
		return "", nil
	}
	decoder, err := d.decoderOf(l, m)
	switch {
	case err != nil:
		return "", err
	case m.ValueIsNull && !decoder.isSeparated:
		return "", nil
	case !decoder.hasSchema:
		return d.form.Undescribed(m.Payload), nil
	}
	payload := m.Payload
	if m.ValueIsNull {
		payload = nil
	} else if payload == nil {
		payload = []byte{}
	}
	content, err := decoder.decode(m.Key, payload)
	if err != nil && len(m.SchemaVersion) == 0 {
		return d.form.Undescribed(m.Payload), nil
	} else if err != nil {
		return "", &unfitError{shownID(m), err}
	}
	return content, nil
}

// unfitError is a message that its own schema does not describe.
type unfitError struct {
	id    messaging.ID
	cause error
}

func (e *unfitError) Error() string {
	return fmt.Sprintf("the message %s does not fit its schema: %v", e.id, e.cause)
}

func (d *decoders) decoderOf(l *link, m *messaging.Message) (schemaDecoder, error) {
	decoder, ok := d.known[decoderKey{m.Source, string(m.SchemaVersion)}]
	if ok {
		return decoder, nil
	}
	schema, err := l.Schema(l.usable, m.Source.Topic, m.SchemaVersion)
	if err != nil {
		return decoder, l.orMoved(err)
	}
	decoder = schemaDecoder{hasSchema: schema != nil, isSeparated: codec.IsSeparated(schema)}
	decoder.decode, err = d.form.Decoder(schema)
	if err != nil {
		return decoder, fmt.Errorf("read the schema of %s: %w", m.Source.Name, err)
	}
	d.known[decoderKey{m.Source, string(m.SchemaVersion)}] = decoder
	return decoder, nil
}

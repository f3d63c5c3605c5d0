package client

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// outputFlags choose a form for other programs to read, instead of that of Pulsar's tool.
type outputFlags struct {
	format, delimiter *cmdline.Value[string]
	template          *cmdline.Value[*template.Template]
}

func newOutputFlags() outputFlags {
	return outputFlags{
		format: cmdline.Enum(
			"--output",
			"Print a line for each message, with its payload or all of it, and the summary on stderr",
			"raw",
			"json",
		),
		template: cmdline.New(
			"--template",
			"text",
			`Likewise, by a Go template such as '{{.Key}}\t{{.Properties.region}}\t{{.Value}}'`,
			parseTemplate,
		),
		delimiter: escaped(
			"--delimiter",
			`What follows each message of --output or --template instead of a line's end, such as \0`,
		),
	}
}

func (f outputFlags) all() []cmdline.Flag { return []cmdline.Flag{f.format, f.template, f.delimiter} }

func (f outputFlags) isWanted() bool { return f.format.Given || f.template.Given }

// view is a message as a template sees it. Its fields are part of the command's interface.
type view struct {
	Topic string
	// Partition and BatchIndex are -1 if there is none.
	Partition  int
	ID         string
	BatchIndex int32
	Producer   string
	// PublishTime, EventTime and DeliverAt are in milliseconds since 1970.
	PublishTime, EventTime, DeliverAt int64
	SequenceID                        int64
	RedeliveryCount                   uint32
	Key, OrderingKey                  string
	Properties                        map[string]string
	// Value is the payload or, if that was decoded, its text or JSON. Decoded has the JSON's parts.
	Value   string
	IsNull  bool
	Decoded any
}

func parseTemplate(text string) (*template.Template, error) {
	parsed, err := template.New("--template").Option("missingkey=zero").Funcs(template.FuncMap{
		"json": func(value any) (string, error) {
			text, err := marshal(value)
			return string(text), err
		},
		"base64": func(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) },
		"hex":    func(data string) string { return hex.EncodeToString([]byte(data)) },
		"time":   func(millis int64) string { return time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.999Z") },
	}).Parse(unescapeOutsideActions(text))
	if err != nil {
		return nil, err
	}
	// A misspelt field is named before anything is subscribed to. Other errors may be the sample's fault.
	if err := parsed.Execute(io.Discard, view{}); err != nil && strings.Contains(err.Error(), "can't evaluate field") {
		_, cause, _ := strings.Cut(err.Error(), "can't evaluate field ")
		field, _, _ := strings.Cut(cause, " ")
		return nil, fmt.Errorf(
			"there is no field %s: a message has Topic, Partition, ID, BatchIndex, Producer, PublishTime, EventTime, "+
				"RedeliveryCount, Key, OrderingKey, Properties, DeliverAt, SequenceID, Value, IsNull and Decoded",
			field,
		)
	}
	return parsed, nil
}

func unescapeOutsideActions(text string) (plain string) {
	escapes := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	for _, piece := range strings.SplitAfter(text, "}}") {
		outside, action, hasAction := strings.Cut(piece, "{{")
		plain += escapes.Replace(outside)
		if hasAction {
			plain += "{{" + action
		}
	}
	return plain
}

// marshal leaves <, > and & as they are.
func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// shownID has no index for the only message of a batch, as Java's client sends a lone one.
func shownID(m *messaging.Message) messaging.ID {
	if m.BatchSize > 1 {
		return m.ID
	}
	return messaging.ID{MessageID: m.ID.MessageID, Index: -1}
}

func appendID(text []byte, id messaging.ID) []byte {
	text = append(strconv.AppendInt(text, id.Ledger, 10), ':')
	text = strconv.AppendInt(text, id.Entry, 10)
	if id.Index >= 0 {
		text = strconv.AppendInt(append(text, ':'), int64(id.Index), 10)
	}
	return text
}

// valueOf is a decoded string without its quotes, any other decoded value as JSON, and else the payload.
func valueOf(m *messaging.Message, decoded string) []byte {
	var text string
	switch {
	case decoded == "":
		return m.Payload
	case decoded[0] == '"' && json.Unmarshal([]byte(decoded), &text) == nil:
		return []byte(text)
	}
	return []byte(decoded)
}

// renderer appends a message, of which it is given the decoded JSON if there is any.
type renderer func(text []byte, m *messaging.Message, decoded string) ([]byte, error)

func (f *formatter) renderer(flags outputFlags) renderer {
	switch {
	case flags.template.Given:
		if render := f.simpleTemplate(flags.template.Value); render != nil {
			return render
		}
		return func(text []byte, m *messaging.Message, decoded string) ([]byte, error) {
			return f.appendTemplate(text, flags.template.Value, m, decoded)
		}
	case flags.format.Value == "json":
		return f.appendRecord
	}
	return func(text []byte, m *messaging.Message, decoded string) ([]byte, error) {
		return append(text, valueOf(m, decoded)...), nil
	}
}

func (f *formatter) appendTemplate(
	text []byte, t *template.Template, m *messaging.Message, decoded string,
) ([]byte, error) {
	id := shownID(m)
	v := view{
		Topic:           m.Source.Name,
		Partition:       m.Source.Partition,
		ID:              string(appendID(nil, id)),
		BatchIndex:      id.Index,
		Producer:        string(f.producer(m)),
		PublishTime:     f.publishTime(m),
		EventTime:       m.EventTime,
		DeliverAt:       m.DeliverAt,
		SequenceID:      m.SequenceID,
		RedeliveryCount: m.Redeliveries,
		Key:             string(m.Key),
		OrderingKey:     string(m.OrderingKey),
		Properties:      propertyMap(m.Properties),
		Value:           string(valueOf(m, decoded)),
		IsNull:          m.ValueIsNull,
	}
	if v.Properties == nil {
		v.Properties = map[string]string{}
	}
	if decoded != "" {
		decoder := json.NewDecoder(strings.NewReader(decoded))
		decoder.UseNumber()
		if err := decoder.Decode(&v.Decoded); err != nil {
			return text, err
		}
	}
	filled := bytes.NewBuffer(text)
	err := t.Execute(filled, &v)
	return filled.Bytes(), err
}

// templatePart appends a piece of a template.
type templatePart func(text []byte, m *messaging.Message, decoded string) []byte

// simpleTemplate is ten times as fast as text/template. It returns nil unless the template is text and the most used
// fields.
func (f *formatter) simpleTemplate(t *template.Template) renderer {
	if t.Tree == nil {
		return nil
	}
	var parts []templatePart
	for _, node := range t.Root.Nodes {
		part := f.templatePart(node)
		if part == nil {
			return nil
		}
		parts = append(parts, part)
	}
	return func(text []byte, m *messaging.Message, decoded string) ([]byte, error) {
		for _, part := range parts {
			text = part(text, m, decoded)
		}
		return text, nil
	}
}

func (f *formatter) templatePart(node parse.Node) templatePart {
	if plain, ok := node.(*parse.TextNode); ok {
		return func(text []byte, _ *messaging.Message, _ string) []byte { return append(text, plain.Text...) }
	}
	switch node.String() {
	case "{{.Key}}":
		return func(text []byte, m *messaging.Message, _ string) []byte { return append(text, m.Key...) }
	case "{{.Value}}":
		return func(text []byte, m *messaging.Message, decoded string) []byte {
			return append(text, valueOf(m, decoded)...)
		}
	case "{{.ID}}":
		return func(text []byte, m *messaging.Message, _ string) []byte { return appendID(text, shownID(m)) }
	case "{{.PublishTime}}":
		return func(text []byte, m *messaging.Message, _ string) []byte {
			return strconv.AppendInt(text, f.publishTime(m), 10)
		}
	}
	return nil
}

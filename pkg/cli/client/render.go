package client

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/template"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// outputFlags choose a form for other programs to read, instead of that of Pulsar's tool.
type outputFlags struct {
	format, delimiter *cmdline.Value[string]
	template          *cmdline.Value[*template.Template]
}

func newOutputFlags() outputFlags {
	return outputFlags{
		format:    cmdline.Enum("--output", "Print a line for each message, with its payload or all of it, and the summary on stderr", "raw", "json"),
		template:  cmdline.New("--template", "text", `Likewise, by a Go template such as '{{.Key}}\t{{.Properties.region}}\t{{.Value}}'`, parseTemplate),
		delimiter: escaped("--delimiter", `What follows each message of --output or --template instead of a line's end, such as \0`),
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
	// PublishTime and EventTime are in milliseconds since 1970.
	PublishTime, EventTime int64
	RedeliveryCount        uint32
	Key, OrderingKey       string
	Properties             map[string]string
	// Value is the payload or, if that was decoded, its text or JSON. Decoded has the JSON's parts.
	Value   string
	IsNull  bool
	Decoded any

	payload string
	decoded []byte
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
		return nil, fmt.Errorf("there is no field %s: a message has Topic, Partition, ID, BatchIndex, Producer, PublishTime, EventTime, "+
			"RedeliveryCount, Key, OrderingKey, Properties, Value, IsNull and Decoded", field)
	}
	return parsed, nil
}

func unescapeOutsideActions(text string) (plain string) {
	escapes := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	for _, piece := range strings.SplitAfter(text, "}}") {
		outside, action, hasAction := strings.Cut(piece, "{{")
		if plain += escapes.Replace(outside); hasAction {
			plain += "{{" + action
		}
	}
	return plain
}

func (f formatter) view(l *link, message pulsar.Message) (v view, err error) {
	id := message.ID()
	v = view{
		Topic: message.Topic(), Partition: partitionOf(message.Topic()), ID: fmt.Sprintf("%d:%d", id.LedgerID(), id.EntryID()), BatchIndex: -1,
		Producer: f.producer(message), PublishTime: f.publishTime(message).UnixMilli(), EventTime: message.EventTime().UnixMilli(),
		RedeliveryCount: message.RedeliveryCount(), Key: message.Key(), OrderingKey: message.OrderingKey(), Properties: message.Properties(),
		IsNull: message.IsNullValue(), payload: string(message.Payload()),
	}
	if v.Value = v.payload; id.BatchSize() > 1 {
		v.BatchIndex = id.BatchIdx()
	}
	if f.schemas == nil || v.IsNull || message.GetEncryptionContext() != nil {
		return v, nil
	}
	text, err := f.decode(l, message)
	if err != nil || text == "" {
		return v, err
	}
	v.decoded, v.Value = []byte(text), text
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&v.Decoded)
	if plain, ok := v.Decoded.(string); ok {
		v.Value = plain
	}
	return v, err
}

func partitionOf(name string) int {
	topic, err := names.ParseTopic(name)
	if err != nil {
		return -1
	}
	_, partition := topic.CutPartition()
	return partition
}

func (f outputFlags) render(l *link, format formatter, message pulsar.Message) ([]byte, error) {
	end := "\n"
	if f.delimiter.Given {
		end = f.delimiter.Value
	}
	if f.format.Value == "raw" && format.schemas == nil {
		payload := message.Payload()
		return append(payload[:len(payload):len(payload)], end...), nil
	}
	v, err := format.view(l, message)
	if err != nil {
		return nil, err
	}
	text := []byte(v.Value)
	if f.template.Given {
		var filled bytes.Buffer
		err = f.template.Value.Execute(&filled, v)
		text = filled.Bytes()
	} else if f.format.Value == "json" {
		text, err = marshal(recordOf(v))
	}
	if err != nil {
		return nil, fmt.Errorf("the message %s: %w", v.ID, err)
	}
	return append(text, end...), nil
}

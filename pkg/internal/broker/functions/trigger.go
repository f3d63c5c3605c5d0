package functions

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// triggerPatience is Pulsar's wait for a result.
	triggerPatience = 10 * time.Second
	timedOut        = "Request Timed Out"
	// inputIDProperty is how a Python or Java instance names the message that a result has come of.
	inputIDProperty = "__pfn_input_msg_id__"
)

// Trigger is one input for a function.
type Trigger struct {
	Name function.Name
	// Topic is empty if the function has only one input. Payload is nil if none was sent.
	Topic   string
	Payload []byte
	// Client must be allowed to produce the input, and to consume the result.
	Client auth.Identity
}

// Trigger publishes an input, and returns what the function makes of it. That is nil if it has no output topic.
func (w *Worker) Trigger(ctx context.Context, trigger Trigger) ([]byte, error) {
	if trigger.Payload == nil {
		return nil, function.Refuse("Trigger Data is not provided")
	}
	d, err := w.find(trigger.Name)
	if err != nil {
		return nil, err
	}
	input, err := chooseInput(d.Config, trigger.Topic)
	if err != nil {
		return nil, err
	}
	if w.options.Ephemeral {
		return nil, api.Conflict("The function cannot be triggered, because %s", notRun)
	}
	broker := w.options.Broker
	if err := broker.Authorize(trigger.Client, auth.Produce, auth.OnTopic(input, "")); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, triggerPatience)
	defer cancel()
	if d.Config.Output == "" {
		_, err := broker.Publish(ctx, input, trigger.Payload)
		return nil, err
	}
	tail, err := w.tailOutput(d, trigger.Client)
	if err != nil {
		return nil, err
	}
	defer tail.Close()
	id, err := broker.Publish(ctx, input, trigger.Payload)
	if err != nil {
		return nil, err
	}
	if d.Config.Runtime == function.Go {
		return nil, api.Refuse(http.StatusRequestTimeout, "%s: the input was sent, but a Go function does not say "+
			"which result has come of it: read that from %s", timedOut, d.Config.Output)
	}
	result, err := awaitResult(ctx, tail, id)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, api.Refuse(http.StatusRequestTimeout, timedOut)
	}
	return result, err
}

func (w *Worker) tailOutput(d *deployment, client auth.Identity) (Tail, error) {
	output, err := names.ParseTopic(d.Config.Output)
	if err != nil {
		return nil, err
	}
	if err := w.options.Broker.Authorize(client, auth.Consume, auth.OnTopic(output, "")); err != nil {
		return nil, err
	}
	return w.options.Broker.Tail(output)
}

// chooseInput takes any spelling of an input's name.
func chooseInput(config function.Config, given string) (names.Topic, error) {
	if given == "" && len(config.InputSpecs) > 1 {
		return names.Topic{}, function.Refuse("Function in trigger function has more than 1 input topics")
	}
	if given == "" {
		given = config.InputNames()[0]
	}
	topic, err := names.ParseTopic(given)
	if err != nil || !slices.Contains(config.InputTopics(), topic) {
		return names.Topic{}, function.Refuse("Function in trigger function has unidentified topic")
	}
	return topic, nil
}

// awaitResult never returns nil without an error. An id is enough, because no two topics have the same ledger.
func awaitResult(ctx context.Context, tail Tail, input api.MessageID) ([]byte, error) {
	for {
		entry, err := tail.Next(ctx)
		if err != nil {
			return nil, err
		}
		for _, message := range messagesIn(entry) {
			if hasComeOf(message.Metadata.GetProperties(), input) {
				return append([]byte{}, message.Payload...), nil
			}
		}
	}
}

// messagesIn finds none in an entry that the broker cannot read.
func messagesIn(entry wire.Entry) []wire.Message {
	if entry.IsOpaque() {
		return nil
	}
	if entry.IsBatch() {
		messages, _ := entry.Batch()
		return messages
	}
	payload, err := entry.Uncompressed()
	if err != nil {
		return nil
	}
	return []wire.Message{
		{Metadata: &pb.SingleMessageMetadata{Properties: entry.Metadata.Properties}, Payload: payload},
	}
}

func hasComeOf(properties []*pb.KeyValue, input api.MessageID) bool {
	for _, property := range properties {
		if property.GetKey() != inputIDProperty {
			continue
		}
		// Python writes the alphabet for URLs, and Java the usual one.
		data, err := base64.StdEncoding.DecodeString(
			strings.NewReplacer("-", "+", "_", "/").Replace(property.GetValue()),
		)
		var id pb.MessageIdData
		if err == nil && proto.Unmarshal(data, &id) == nil {
			return int64(id.GetLedgerId()) == input.Ledger && int64(id.GetEntryId()) == input.Entry
		}
	}
	return false
}

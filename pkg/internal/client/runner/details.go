package runner

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// details is the FunctionDetails of Pulsar's Function.proto, as protobuf's JSON has it. Go and Java instances read it.
type details struct {
	Tenant            string             `json:"tenant"`
	Namespace         string             `json:"namespace"`
	Name              string             `json:"name"`
	ClassName         string             `json:"className,omitzero"`
	LogTopic          string             `json:"logTopic,omitzero"`
	Guarantee         function.Guarantee `json:"processingGuarantees,omitzero"`
	UserConfig        string             `json:"userConfig,omitzero"`
	Secrets           string             `json:"secretsMap,omitzero"`
	Runtime           function.Runtime   `json:"runtime"`
	AutoAck           bool               `json:"autoAck,omitzero"`
	Parallelism       int32              `json:"parallelism"`
	Source            sourceDetails      `json:"source"`
	Sink              sinkDetails        `json:"sink"`
	Resources         resourceDetails    `json:"resources"`
	Retries           *retryDetails      `json:"retryDetails,omitzero"`
	ComponentType     string             `json:"componentType"`
	RetainOrdering    bool               `json:"retainOrdering,omitzero"`
	RetainKeyOrdering bool               `json:"retainKeyOrdering,omitzero"`
}

type sourceDetails struct {
	TypeClassName    string                  `json:"typeClassName,omitzero"`
	SubscriptionType string                  `json:"subscriptionType,omitzero"`
	Inputs           map[string]inputDetails `json:"inputSpecs"`
	TimeoutMs        int64                   `json:"timeoutMs,omitzero,string"`
	Subscription     string                  `json:"subscriptionName,omitzero"`
	Cleanup          bool                    `json:"cleanupSubscription,omitzero"`
	Position         string                  `json:"subscriptionPosition,omitzero"`
	NackDelayMs      int64                   `json:"negativeAckRedeliveryDelayMs,omitzero,string"`
	SkipToLatest     bool                    `json:"skipToLatest,omitzero"`
}

type inputDetails struct {
	SchemaType         string            `json:"schemaType,omitzero"`
	SerdeClassName     string            `json:"serdeClassName,omitzero"`
	IsPattern          bool              `json:"isRegexPattern,omitzero"`
	ReceiverQueueSize  *queueSize        `json:"receiverQueueSize,omitzero"`
	SchemaProperties   map[string]string `json:"schemaProperties,omitempty"`
	ConsumerProperties map[string]string `json:"consumerProperties,omitempty"`
	Crypto             *cryptoDetails    `json:"cryptoSpec,omitzero"`
	PoolMessages       bool              `json:"poolMessages,omitzero"`
}

type queueSize struct {
	Value int32 `json:"value"`
}

type sinkDetails struct {
	TypeClassName      string            `json:"typeClassName,omitzero"`
	Topic              string            `json:"topic,omitzero"`
	Producer           producerDetails   `json:"producerSpec,omitzero"`
	SerdeClassName     string            `json:"serDeClassName,omitzero"`
	SchemaType         string            `json:"schemaType,omitzero"`
	ForwardProperties  bool              `json:"forwardSourceMessageProperty,omitzero"`
	SchemaProperties   map[string]string `json:"schemaProperties,omitempty"`
	ConsumerProperties map[string]string `json:"consumerProperties,omitempty"`
}

type producerDetails struct {
	MaxPending                 int32          `json:"maxPendingMessages,omitzero"`
	MaxPendingAcrossPartitions int32          `json:"maxPendingMessagesAcrossPartitions,omitzero"`
	ThreadLocal                bool           `json:"useThreadLocalProducers,omitzero"`
	Crypto                     *cryptoDetails `json:"cryptoSpec,omitzero"`
	BatchBuilder               string         `json:"batchBuilder,omitzero"`
	Compression                string         `json:"compressionType,omitzero"`
}

type cryptoDetails struct {
	ReaderClassName string   `json:"cryptoKeyReaderClassName"`
	ReaderConfig    string   `json:"cryptoKeyReaderConfig,omitzero"`
	Keys            []string `json:"producerEncryptionKeyName,omitempty"`
	ProducerFailure string   `json:"producerCryptoFailureAction,omitzero"`
	ConsumerFailure string   `json:"consumerCryptoFailureAction,omitzero"`
}

type resourceDetails struct {
	CPU  float64 `json:"cpu"`
	RAM  int64   `json:"ram,string"`
	Disk int64   `json:"disk,string"`
}

type retryDetails struct {
	MaxRetries      int32  `json:"maxMessageRetries"`
	DeadLetterTopic string `json:"deadLetterTopic,omitzero"`
}

// jsonText is for this package's own structs and for JSON that has been read, which can always be written.
func jsonText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func valuesText(values function.Values) string {
	if len(values) == 0 {
		return ""
	}
	return jsonText(values)
}

// unlessDefault leaves out an enum's first value, as protobuf's JSON does.
func unlessDefault[T ~string](value, first T) T {
	if value == first {
		return ""
	}
	return value
}

// detailsOf leaves the secrets out, because the details go on a command line.
func detailsOf(c function.Config, code *Code) details {
	d := details{
		Tenant:      c.Tenant,
		Namespace:   c.Namespace,
		Name:        c.Name,
		ClassName:   code.ClassName,
		LogTopic:    c.LogTopic,
		Guarantee:   unlessDefault(c.Guarantee, function.AtLeastOnce),
		UserConfig:  valuesText(c.UserConfig),
		Runtime:     c.Runtime,
		AutoAck:     function.IsTrue(c.AutoAck),
		Parallelism: *c.Parallelism,
		Source:      sourceOf(c, code),
		Sink:        sinkOf(c, code),
		Resources: resourceDetails{
			CPU:  float64(*c.Resources.CPU),
			RAM:  *c.Resources.RAM,
			Disk: *c.Resources.Disk,
		},
		ComponentType:     "FUNCTION",
		RetainOrdering:    function.IsTrue(c.RetainOrdering),
		RetainKeyOrdering: function.IsTrue(c.RetainKeyOrdering),
	}
	if c.MaxMessageRetries != nil {
		d.Retries = &retryDetails{MaxRetries: *c.MaxMessageRetries, DeadLetterTopic: c.DeadLetterTopic}
	}
	if c.Window != nil {
		// The instance runs Pulsar's executor, which finds the user's class and the guarantee in the user config.
		window := *c.Window
		window.ClassName = code.ClassName
		window.Guarantee = c.Guarantee
		userConfig := maps.Clone(c.UserConfig)
		userConfig["__WINDOWCONFIGS__"] = json.RawMessage(jsonText(window))
		d.UserConfig = valuesText(userConfig)
		d.ClassName = "org.apache.pulsar.functions.windowing.WindowFunctionExecutor"
		d.Guarantee = function.Manual
	}
	return d
}

func sourceOf(c function.Config, code *Code) sourceDetails {
	timeout := *cmp.Or(c.TimeoutMs, new(int64))
	source := sourceDetails{
		TypeClassName: cmp.Or(code.inputType, c.InputTypeClassName),
		Inputs:        map[string]inputDetails{},
		TimeoutMs:     timeout,
		Subscription:  c.SubName,
		Cleanup:       function.IsTrue(c.CleanupSubscription),
		Position:      strings.ToUpper(unlessDefault(c.Position, function.Latest)),
		NackDelayMs:   timeout,
		SkipToLatest:  function.IsTrue(c.SkipToLatest),
	}
	if function.IsTrue(c.RetainOrdering) || c.Guarantee == function.EffectivelyOnce {
		source.SubscriptionType = "FAILOVER"
	} else if function.IsTrue(c.RetainKeyOrdering) {
		source.SubscriptionType = "KEY_SHARED"
	}
	for topic, spec := range c.InputSpecs {
		input := inputDetails{
			SchemaType:         spec.SchemaType,
			SerdeClassName:     spec.SerdeClassName,
			IsPattern:          spec.IsPattern,
			SchemaProperties:   spec.SchemaProperties,
			ConsumerProperties: spec.ConsumerProperties,
			Crypto:             cryptoOf(spec.Crypto),
			PoolMessages:       spec.PoolMessages,
		}
		if spec.ReceiverQueueSize != nil {
			input.ReceiverQueueSize = &queueSize{Value: *spec.ReceiverQueueSize}
		}
		source.Inputs[topic] = input
	}
	return source
}

func sinkOf(c function.Config, code *Code) sinkDetails {
	schema, _ := c.OutputSchema() // A complete config has passed that check.
	return sinkDetails{
		TypeClassName: cmp.Or(code.outputType, c.OutputTypeClassName),
		Topic:         c.Output,
		Producer: producerDetails{
			MaxPending:                 c.Producer.MaxPending,
			MaxPendingAcrossPartitions: c.Producer.MaxPendingAcrossPartitions,
			ThreadLocal:                c.Producer.ThreadLocal,
			Crypto:                     cryptoOf(c.Producer.Crypto),
			BatchBuilder:               c.Producer.BatchBuilder,
			Compression:                unlessDefault(c.Producer.Compression, "LZ4"),
		},
		SerdeClassName:     c.OutputSerdeClassName,
		SchemaType:         c.OutputSchemaType,
		ForwardProperties:  function.IsTrue(c.ForwardProperties),
		SchemaProperties:   schema.SchemaProperties,
		ConsumerProperties: schema.ConsumerProperties,
	}
}

func cryptoOf(c *function.Crypto) *cryptoDetails {
	if c == nil {
		return nil
	}
	return &cryptoDetails{
		ReaderClassName: c.ReaderClassName,
		ReaderConfig:    valuesText(c.ReaderConfig),
		Keys:            c.Keys,
		ProducerFailure: c.ProducerFailure,
		ConsumerFailure: c.ConsumerFailure,
	}
}

// Package function is the vocabulary of Pulsar Functions: a function's config with Pulsar's rules for it, and the
// documents about its instances. It does no I/O. A refusal is an *api.Error with Pulsar's status and words.
package function

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Root is the start of every route about functions.
const Root = "/admin/v3/functions"

// Name says which function is meant.
type Name struct {
	Namespace names.Namespace
	Local     string
}

// NameOf joins the three parts.
func NameOf(tenant, namespace, local string) Name {
	return Name{Namespace: names.Namespace{Tenant: tenant, Name: namespace}, Local: local}
}

func (n Name) String() string { return n.Namespace.String() + "/" + n.Local }

// Path is the function's route.
func (n Name) Path() string { return NamespacePath(n.Namespace) + "/" + url.PathEscape(n.Local) }

// NamespacePath is the route that lists a namespace's functions.
func NamespacePath(ns names.Namespace) string {
	return Root + "/" + url.PathEscape(ns.Tenant) + "/" + url.PathEscape(ns.Name)
}

// maxNameBytes leaves room, within a file system's limit, for the ending of a log's name.
const maxNameBytes = 200

// Check refuses a name that could not be a folder's, as it is for the function's logs.
func (n Name) Check() error {
	isUnfit := func(r rune) bool { return r == '/' || r == '\\' || r == utf8.RuneError || unicode.IsControl(r) }
	for _, part := range []string{n.Namespace.Tenant, n.Namespace.Name, n.Local} {
		isBlank := strings.TrimSpace(part) == ""
		if isBlank || part == "." || part == ".." || len(part) > maxNameBytes || strings.ContainsFunc(part, isUnfit) {
			return Refuse("%q cannot be part of a function's name: it needs 1 to %d bytes, "+
				"without slashes or control characters, and cannot be '.' or '..'", part, maxNameBytes)
		}
	}
	return nil
}

// Refuse returns the refusal that Pulsar gives to a bad request about a function.
func Refuse(format string, args ...any) error {
	return api.Refuse(http.StatusBadRequest, format, args...)
}

// Runtime is a function's language.
type Runtime string

// The runtimes.
const (
	Java   Runtime = "JAVA"
	Python Runtime = "PYTHON"
	Go     Runtime = "GO"
)

// Guarantee says when an input is acknowledged.
type Guarantee string

// The guarantees.
const (
	AtLeastOnce     Guarantee = "ATLEAST_ONCE"
	AtMostOnce      Guarantee = "ATMOST_ONCE"
	EffectivelyOnce Guarantee = "EFFECTIVELY_ONCE"
	Manual          Guarantee = "MANUAL"
)

// The places at which a new subscription may start.
const (
	Latest   = "Latest"
	Earliest = "Earliest"
)

// Values is a JSON object that belongs to the user. Its numbers keep every digit.
type Values map[string]json.RawMessage

// Config is Pulsar's FunctionConfig, in the order in which Pulsar writes it. It is part of the stored format.
// Its maps and pointers are shared between copies, so they are replaced and never changed.
type Config struct {
	RuntimeFlags         string            `json:"runtimeFlags,omitzero"`
	Tenant               string            `json:"tenant,omitzero"`
	Namespace            string            `json:"namespace,omitzero"`
	Name                 string            `json:"name,omitzero"`
	ClassName            string            `json:"className,omitzero"`
	Inputs               []string          `json:"inputs,omitzero"`
	CustomSerdeInputs    map[string]string `json:"customSerdeInputs,omitzero"`
	TopicsPattern        string            `json:"topicsPattern,omitzero"`
	CustomSchemaInputs   map[string]string `json:"customSchemaInputs,omitzero"`
	CustomSchemaOutputs  map[string]string `json:"customSchemaOutputs,omitzero"`
	InputSpecs           map[string]Input  `json:"inputSpecs,omitzero"`
	InputTypeClassName   string            `json:"inputTypeClassName,omitzero"`
	Output               string            `json:"output,omitzero"`
	Producer             *Producer         `json:"producerConfig,omitzero"`
	OutputSchemaType     string            `json:"outputSchemaType,omitzero"`
	OutputTypeClassName  string            `json:"outputTypeClassName,omitzero"`
	OutputSerdeClassName string            `json:"outputSerdeClassName,omitzero"`
	LogTopic             string            `json:"logTopic,omitzero"`
	Guarantee            Guarantee         `json:"processingGuarantees,omitzero"`
	RetainOrdering       *bool             `json:"retainOrdering,omitzero"`
	RetainKeyOrdering    *bool             `json:"retainKeyOrdering,omitzero"`
	BatchBuilder         string            `json:"batchBuilder,omitzero"`
	ForwardProperties    *bool             `json:"forwardSourceMessageProperty,omitzero"`
	UserConfig           Values            `json:"userConfig,omitzero"`
	Secrets              Values            `json:"secrets,omitzero"`
	Runtime              Runtime           `json:"runtime,omitzero"`
	AutoAck              *bool             `json:"autoAck,omitzero"`
	MaxMessageRetries    *int32            `json:"maxMessageRetries,omitzero"`
	DeadLetterTopic      string            `json:"deadLetterTopic,omitzero"`
	SubName              string            `json:"subName,omitzero"`
	Parallelism          *int32            `json:"parallelism,omitzero"`
	Resources            Resources         `json:"resources,omitzero"`
	Window               *Window           `json:"windowConfig,omitzero"`
	TimeoutMs            *int64            `json:"timeoutMs,omitzero"`
	Jar                  string            `json:"jar,omitzero"`
	Py                   string            `json:"py,omitzero"`
	Go                   string            `json:"go,omitzero"`
	CleanupSubscription  *bool             `json:"cleanupSubscription,omitzero"`
	CustomRuntimeOptions string            `json:"customRuntimeOptions,omitzero"`
	MaxPendingAsync      *int32            `json:"maxPendingAsyncRequests,omitzero"`
	SkipToLatest         *bool             `json:"skipToLatest,omitzero"`
	Position             string            `json:"subscriptionPosition,omitzero"`
}

// Input is how one topic, or the topics of one pattern, are read.
type Input struct {
	SchemaType         string            `json:"schemaType,omitzero"`
	SerdeClassName     string            `json:"serdeClassName,omitzero"`
	SchemaProperties   map[string]string `json:"schemaProperties"`
	ConsumerProperties map[string]string `json:"consumerProperties"`
	ReceiverQueueSize  *int32            `json:"receiverQueueSize,omitzero"`
	Crypto             *Crypto           `json:"cryptoConfig,omitzero"`
	PoolMessages       bool              `json:"poolMessages"`
	IsPattern          bool              `json:"regexPattern"`
}

// Producer is how the output is written.
type Producer struct {
	MaxPending                 int32   `json:"maxPendingMessages,omitzero"`
	MaxPendingAcrossPartitions int32   `json:"maxPendingMessagesAcrossPartitions,omitzero"`
	ThreadLocal                bool    `json:"useThreadLocalProducers"`
	Crypto                     *Crypto `json:"cryptoConfig,omitzero"`
	BatchBuilder               string  `json:"batchBuilder"`
	Compression                string  `json:"compressionType"`
}

// Crypto names the class that finds the keys of encrypted messages.
type Crypto struct {
	ReaderClassName string   `json:"cryptoKeyReaderClassName,omitzero"`
	ReaderConfig    Values   `json:"cryptoKeyReaderConfig,omitzero"`
	Keys            []string `json:"encryptionKeys,omitzero"`
	ProducerFailure string   `json:"producerCryptoFailureAction,omitzero"`
	ConsumerFailure string   `json:"consumerCryptoFailureAction,omitzero"`
}

// Resources is what each instance asks for. Only a Java heap is limited by it.
type Resources struct {
	CPU  *api.Double `json:"cpu"`
	RAM  *int64      `json:"ram"`
	Disk *int64      `json:"disk"`
}

func (r Resources) or(other Resources) Resources {
	return Resources{CPU: cmp.Or(r.CPU, other.CPU), RAM: cmp.Or(r.RAM, other.RAM), Disk: cmp.Or(r.Disk, other.Disk)}
}

// Window makes a Java function take its inputs in groups.
type Window struct {
	LengthCount        *int32    `json:"windowLengthCount,omitzero"`
	LengthMs           *int64    `json:"windowLengthDurationMs,omitzero"`
	IntervalCount      *int32    `json:"slidingIntervalCount,omitzero"`
	IntervalMs         *int64    `json:"slidingIntervalDurationMs,omitzero"`
	LateDataTopic      string    `json:"lateDataTopic,omitzero"`
	MaxLagMs           *int64    `json:"maxLagMs,omitzero"`
	WatermarkMs        *int64    `json:"watermarkEmitIntervalMs,omitzero"`
	TimestampExtractor string    `json:"timestampExtractorClassName,omitzero"`
	ClassName          string    `json:"actualWindowFunctionClassName,omitzero"`
	Guarantee          Guarantee `json:"processingGuarantees,omitzero"`
}

// IsTrue reads an optional switch.
func IsTrue(option *bool) bool { return option != nil && *option }

// FullName is the function's name with its namespace.
func (c Config) FullName() Name { return NameOf(c.Tenant, c.Namespace, c.Name) }

// Named returns the config under another name.
func (c Config) Named(name Name) Config {
	c.Tenant = name.Namespace.Tenant
	c.Namespace = name.Namespace.Name
	c.Name = name.Local
	return c
}

// Subscription is the one that the function reads its inputs with.
func (c Config) Subscription() string {
	if strings.TrimSpace(c.SubName) == "" {
		return c.FullName().String()
	}
	return c.SubName
}

// InputNames lists the topics and patterns of a complete config in order, as they were typed.
func (c Config) InputNames() []string { return slices.Sorted(maps.Keys(c.InputSpecs)) }

// InputTopics lists the inputs of a complete config that are not patterns.
func (c Config) InputTopics() []names.Topic {
	var topics []names.Topic
	for _, input := range c.InputNames() {
		topic, err := names.ParseTopic(input)
		if err == nil && !c.InputSpecs[input].IsPattern {
			topics = append(topics, topic)
		}
	}
	return topics
}

// Topics lists all that a complete config names. A pattern is there as if it were a topic's name.
func (c Config) Topics() []names.Topic {
	typed := append(c.InputNames(), c.Output, c.LogTopic, c.DeadLetterTopic)
	if c.Window != nil {
		typed = append(typed, c.Window.LateDataTopic)
	}
	var topics []names.Topic
	for _, text := range typed {
		if topic, err := names.ParseTopic(text); err == nil {
			topics = append(topics, topic)
		}
	}
	return topics
}

// CodePath is the file or the URL of the code, in whichever language it is.
func (c Config) CodePath() string { return cmp.Or(c.Jar, c.Py, c.Go) }

// WithCodePath puts the path into the field of the config's runtime, and clears the other two.
func (c Config) WithCodePath(path string) Config {
	paths := map[Runtime]string{c.Runtime: path}
	c.Jar = paths[Java]
	c.Py = paths[Python]
	c.Go = paths[Go]
	return c
}

// Shown leaves out what Pulsar does not show of a complete config.
func (c Config) Shown() Config {
	c = c.WithCodePath("")
	c.CustomSchemaOutputs = nil
	c.InputTypeClassName = ""
	c.OutputTypeClassName = ""
	c.MaxPendingAsync = nil
	c.SkipToLatest = nil
	if !IsTrue(c.ForwardProperties) {
		c.ForwardProperties = nil
	}
	return c
}

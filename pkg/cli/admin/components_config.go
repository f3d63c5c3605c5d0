package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// commonConfig is what functions, sources and sinks all have. The JSON names are those of their YAML files too.
type commonConfig struct {
	componentName
	ClassName            string         `json:"className,omitzero"`
	Parallelism          *int32         `json:"parallelism,omitzero"`
	ProcessingGuarantees string         `json:"processingGuarantees,omitzero"`
	Resources            resources      `json:"resources,omitzero"`
	Secrets              map[string]any `json:"secrets,omitzero"`
	LogTopic             string         `json:"logTopic,omitzero"`
	RuntimeFlags         string         `json:"runtimeFlags,omitzero"`
	CustomRuntimeOptions string         `json:"customRuntimeOptions,omitzero"`

	// file is the flag that names a file with the settings.
	file *cmdline.Value[string]
}

type resources struct {
	CPU  *float64 `json:"cpu"`
	RAM  *int64   `json:"ram"`
	Disk *int64   `json:"disk"`
}

func guarantees() []string {
	return []string{"ATLEAST_ONCE", "ATMOST_ONCE", "EFFECTIVELY_ONCE", "MANUAL"}
}

// commonFlags starts with the file, from which the whole document is read.
func (config *commonConfig) commonFlags(kind component, document any) overrides {
	file := cmdline.Path("--"+kind.noun+"-config-file", "YAML with the fields that 'get' shows; the other flags override it").
		Formerly("--" + kind.noun + "ConfigFile")
	config.file = file
	return slices.Concat(overrides{fromFile(document, file)}, config.flags(kind), overrides{
		onto(&config.ClassName, cmdline.String("--classname", "The class that implements it").Formerly("--className")),
		ontoOptional(&config.Parallelism, cmdline.Int32("--parallelism", "The number of instances")),
		onto(
			&config.ProcessingGuarantees,
			cmdline.Enum("--processing-guarantees", "How often a message may be handled", guarantees()...).
				Formerly("--processingGuarantees"),
		),
		ontoOptional(&config.Resources.CPU, cmdline.Float("--cpu", "The cores of each instance")),
		ontoOptional(&config.Resources.RAM, cmdline.Size("--ram", "The memory of each instance")),
		ontoOptional(&config.Resources.Disk, cmdline.Size("--disk", "The disk space of each instance")),
		ontoJSON(
			&config.Secrets,
			cmdline.String("--secrets", "For each secret's name, where the secrets provider finds it"),
		),
		onto(&config.LogTopic, cmdline.String("--log-topic", "The topic that gets its log").Formerly("--logTopic")),
		onto(&config.RuntimeFlags, cmdline.String("--runtime-flags", "Options for the process that runs it")),
		onto(
			&config.CustomRuntimeOptions,
			cmdline.String("--custom-runtime-options", "Text for the cluster's runtime customizer"),
		),
	})
}

// complete gives all three resources a value if one has.
func (config *commonConfig) complete() error {
	if r := config.Resources; r != (resources{}) {
		config.Resources = resources{
			cmp.Or(r.CPU, new(1.0)),
			cmp.Or(r.RAM, new(int64(1<<30))),
			cmp.Or(r.Disk, new(int64(10<<30))),
		}
	}
	return checkWord("processingGuarantees", config.ProcessingGuarantees, guarantees())
}

// checkWord is for a file's field, which a broker would read as unset if it did not know the word.
func checkWord(field, word string, words []string) error {
	if word != "" && !slices.Contains(words, word) {
		return fmt.Errorf("%s is %s, which is not one of %v", field, cmdline.Quote(word), words)
	}
	return nil
}

// inputConfig is what functions and sinks have, because they read from topics.
type inputConfig struct {
	Inputs              []string             `json:"inputs,omitzero"`
	TopicsPattern       string               `json:"topicsPattern,omitzero"`
	InputSpecs          map[string]inputSpec `json:"inputSpecs,omitzero"`
	RetainOrdering      *bool                `json:"retainOrdering,omitzero"`
	RetainKeyOrdering   *bool                `json:"retainKeyOrdering,omitzero"`
	AutoAck             *bool                `json:"autoAck,omitzero"`
	TimeoutMs           *int64               `json:"timeoutMs,omitzero"`
	MaxMessageRetries   *int32               `json:"maxMessageRetries,omitzero"`
	DeadLetterTopic     string               `json:"deadLetterTopic,omitzero"`
	CleanupSubscription *bool                `json:"cleanupSubscription,omitzero"`
}

// inputNames are the fields that functions and sinks both have, under different names.
type inputNames struct {
	subscription, position *string
	serdes, schemas        *map[string]string
}

func startPositions() []string { return []string{"Latest", "Earliest"} }

func (config *inputConfig) inputFlags(retriesFlag string, own inputNames) overrides {
	return overrides{
		onto(&config.Inputs, cmdline.List("-i,--inputs", "The topics that it reads").Once()),
		onto(
			&config.TopicsPattern,
			cmdline.String("--topics-pattern", "A regular expression for the topics that it reads").
				Formerly("--topicsPattern"),
		),
		ontoJSON(
			&config.InputSpecs,
			cmdline.String("--input-specs", "For each topic that it reads, the consumer's settings"),
		),
		ontoJSON(
			own.serdes,
			cmdline.String("--custom-serde-inputs", "For each topic that it reads, a SerDe class").
				Formerly("--customSerdeInputs"),
		),
		ontoJSON(own.schemas, cmdline.String("--custom-schema-inputs", "For each topic that it reads, a schema")),
		onto(
			own.subscription,
			cmdline.String("--subs-name", "The subscription that it reads with").Formerly("--subsName"),
		),
		onto(own.position, cmdline.Enum("--subs-position", "Where a new subscription starts", startPositions()...)),
		ontoOptional(
			&config.CleanupSubscription,
			cmdline.OptionalBool("--cleanup-subscription", "Delete the subscription along with it"),
		),
		ontoOptional(
			&config.RetainOrdering,
			cmdline.OptionalBool("--retain-ordering", "Handle messages in order").Formerly("--retainOrdering"),
		),
		ontoOptional(
			&config.RetainKeyOrdering,
			cmdline.OptionalBool("--retain-key-ordering", "Handle the messages of each key in order"),
		),
		ontoOptional(&config.AutoAck, cmdline.OptionalBool("--autoAck", "The older form of --auto-ack").Hidden()),
		ontoOptional(
			&config.AutoAck,
			cmdline.BoolWithValue("--auto-ack", "Whether the runtime acknowledges each message"),
		),
		ontoOptional(
			&config.TimeoutMs,
			cmdline.Int64("--timeout-ms", "Milliseconds before a message is delivered again").Formerly("--timeoutMs"),
		),
		ontoOptional(&config.MaxMessageRetries, cmdline.Int32(retriesFlag, "How often a message is tried again")),
		onto(
			&config.DeadLetterTopic,
			cmdline.String("--dead-letter-topic", "The topic that gets a message after its last try"),
		),
	}
}

func (config *inputConfig) completeInputs(position string) error {
	for topic, spec := range config.InputSpecs {
		spec.RegexPattern = spec.RegexPattern || spec.IsRegexPattern
		spec.IsRegexPattern = false
		for _, properties := range []*map[string]string{&spec.SchemaProperties, &spec.ConsumerProperties} {
			if *properties == nil {
				*properties = map[string]string{}
			}
		}
		config.InputSpecs[topic] = spec
	}
	return checkWord("The subscription's position", position, startPositions())
}

type inputSpec struct {
	SchemaType     string `json:"schemaType,omitzero"`
	SerdeClassName string `json:"serdeClassName,omitzero"`
	// Pulsar reads the first spelling in files and requests, and the second in flags.
	RegexPattern       bool              `json:"regexPattern"`
	IsRegexPattern     bool              `json:"isRegexPattern,omitzero"`
	SchemaProperties   map[string]string `json:"schemaProperties"`
	ConsumerProperties map[string]string `json:"consumerProperties"`
	ReceiverQueueSize  *int32            `json:"receiverQueueSize,omitzero"`
	CryptoConfig       *cryptoConfig     `json:"cryptoConfig,omitzero"`
	PoolMessages       bool              `json:"poolMessages"`
}

type outputSpec struct {
	MaxPendingMessages                 *int32        `json:"maxPendingMessages,omitzero"`
	MaxPendingMessagesAcrossPartitions *int32        `json:"maxPendingMessagesAcrossPartitions,omitzero"`
	UseThreadLocalProducers            *bool         `json:"useThreadLocalProducers,omitzero"`
	CryptoConfig                       *cryptoConfig `json:"cryptoConfig,omitzero"`
	BatchBuilder                       string        `json:"batchBuilder,omitzero"`
	CompressionType                    string        `json:"compressionType,omitzero"`
}

type cryptoConfig struct {
	CryptoKeyReaderClassName    string         `json:"cryptoKeyReaderClassName,omitzero"`
	CryptoKeyReaderConfig       map[string]any `json:"cryptoKeyReaderConfig,omitzero"`
	EncryptionKeys              []string       `json:"encryptionKeys,omitzero"`
	ProducerCryptoFailureAction string         `json:"producerCryptoFailureAction,omitzero"`
	ConsumerCryptoFailureAction string         `json:"consumerCryptoFailureAction,omitzero"`
}

// outputConfig is what functions and sources have, because they write to a topic.
type outputConfig struct {
	ProducerConfig *outputSpec `json:"producerConfig,omitzero"`
	BatchBuilder   string      `json:"batchBuilder,omitzero"`
}

func (config *outputConfig) outputFlags() overrides {
	return overrides{
		ontoJSON(&config.ProducerConfig, cmdline.String("--producer-config", "The settings of its producer")),
		onto(
			&config.BatchBuilder,
			cmdline.String("--batch-builder", "How its producer makes batches: DEFAULT or KEY_BASED"),
		),
	}
}

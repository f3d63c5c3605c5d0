package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// connectorConfig is what sources and sinks both have.
type connectorConfig struct {
	commonConfig
	Archive string         `json:"archive,omitzero"`
	Configs map[string]any `json:"configs,omitzero"`
}

// deployment takes the document that the config is part of,
// and the field in which a file may name a built-in connector.
func (config *connectorConfig) deployment(
	kind component,
	document any,
	typeInFile *string,
	own overrides,
	check func() error,
) deployment {
	archive := cmdline.Path(
		"-a,--archive",
		"The connector's NAR: a file to upload, or a URL from which the cluster fetches it",
	)
	builtInType := cmdline.String("-t,--"+kind.noun+"-type",
		"One of 'available-"+kind.noun+"s', in place of an archive")
	settings := slices.Concat(config.commonFlags(kind, document), overrides{
		onto(&config.Archive, archive),
		readLater(builtInType),
		ontoJSON(
			&config.Configs,
			cmdline.String("--"+kind.noun+"-config", "The connector's own settings").Formerly("--"+kind.noun+"Config"),
		),
	}, own)
	return deployment{document, &config.commonConfig, settings, func(c *call, isNew bool) (string, error) {
		name := cmp.Or(builtInType.Value, *typeInFile)
		if archive.Given && name != "" || isNew && name == "" && strings.TrimSpace(config.Archive) == "" {
			return "", either(archive, builtInType)
		}
		if isNew {
			config.Parallelism = cmp.Or(config.Parallelism, new(int32(1)))
		}
		if err := check(); err != nil || name == "" {
			return config.Archive, err
		}
		config.Archive = builtInScheme + name
		return config.Archive, kind.checkBuiltIn(c, name)
	}}
}

type sourceConfig struct {
	connectorConfig
	outputConfig
	SourceType     string `json:"sourceType,omitzero"`
	TopicName      string `json:"topicName,omitzero"`
	SerdeClassName string `json:"serdeClassName,omitzero"`
	SchemaType     string `json:"schemaType,omitzero"`
	Batch          *struct {
		TriggerClassName string         `json:"discoveryTriggererClassName"`
		TriggerConfig    map[string]any `json:"discoveryTriggererConfig,omitzero"`
	} `json:"batchSourceConfig,omitzero"`
}

func sourceCommands() []command {
	kind := component{
		noun:     "source",
		root:     "/admin/v3/source",
		builtIns: "/builtinsources",
		reload:   "/reloadBuiltInSources",
		list:     asGson,
		deleted:  "Delete source successfully",
		example:  "pulsar-admin sources create --name feed --archive feed.nar --destination-topic-name orders --source-config '{\"pollMs\": 500}'",
	}
	return kind.commands(func() deployment {
		var source sourceConfig
		own := append(
			source.outputFlags(),
			onto(
				&source.TopicName,
				cmdline.String("-o,--destination-topic-name", "The topic that it writes").
					Formerly("--destinationTopicName"),
			),
			onto(
				&source.SchemaType,
				cmdline.String("-st,--schema-type", "The schema of what it writes, such as avro or json, or a class"),
			),
			onto(
				&source.SerdeClassName,
				cmdline.String("--deserialization-classname", "The SerDe class of what it writes").
					Formerly("--deserializationClassName"),
			),
			ontoJSON(
				&source.Batch,
				cmdline.String("--batch-source-config", "What tells a batch source to look for work"),
			),
		)
		return source.deployment(kind, &source, &source.SourceType, own, func() error {
			if source.Batch != nil && strings.TrimSpace(source.Batch.TriggerClassName) == "" {
				return cmdline.Usagef("The batch source's settings lack discoveryTriggererClassName")
			}
			return nil
		})
	})
}

type sinkConfig struct {
	connectorConfig
	inputConfig
	SinkType                   string            `json:"sinkType,omitzero"`
	Subscription               string            `json:"sourceSubscriptionName,omitzero"`
	Position                   string            `json:"sourceSubscriptionPosition"`
	TopicToSerdeClassName      map[string]string `json:"topicToSerdeClassName,omitzero"`
	TopicToSchemaType          map[string]string `json:"topicToSchemaType,omitzero"`
	TopicToSchemaProperties    map[string]string `json:"topicToSchemaProperties,omitzero"`
	NegativeAckDelayMs         int64             `json:"negativeAckRedeliveryDelayMs,omitzero"`
	TransformFunction          string            `json:"transformFunction,omitzero"`
	TransformFunctionClassName string            `json:"transformFunctionClassName,omitzero"`
	TransformFunctionConfig    string            `json:"transformFunctionConfig,omitzero"`
}

func sinkCommands() []command {
	kind := component{
		noun:     "sink",
		root:     "/admin/v3/sink",
		builtIns: "/builtinsinks",
		reload:   "/reloadBuiltInSinks",
		list:     asGson,
		deleted:  "Deleted successfully",
		example:  "pulsar-admin sinks create --name store --sink-type jdbc-postgres --inputs orders --sink-config-file store.yaml",
	}
	return kind.commands(func() deployment {
		sink := sinkConfig{Position: "Latest"}
		own := append(
			sink.inputFlags(
				"--max-redeliver-count",
				inputNames{&sink.Subscription, &sink.Position, &sink.TopicToSerdeClassName, &sink.TopicToSchemaType},
			),
			onto(
				&sink.NegativeAckDelayMs,
				cmdline.Int64("--negative-ack-redelivery-delay-ms",
					"Milliseconds before a message that failed is tried again"),
			),
			onto(
				&sink.TransformFunction,
				cmdline.String("--transform-function", "The URL of a function that each message passes through first"),
			),
			onto(&sink.TransformFunctionClassName,
				cmdline.String("--transform-function-classname", "That function's class")),
			onto(&sink.TransformFunctionConfig,
				cmdline.String("--transform-function-config", "That function's settings")),
		)
		return sink.deployment(kind, &sink, &sink.SinkType, own, func() error {
			// Anything less stands for the default, as 0 does.
			sink.NegativeAckDelayMs = max(sink.NegativeAckDelayMs, 0)
			return sink.completeInputs(sink.Position)
		})
	})
}

package function

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// rule has Pulsar's words for a config that breaks it. Scripts match them, misspellings included.
type rule struct {
	isBroken bool
	reason   string
}

func firstBroken(rules []rule) error {
	for _, r := range rules {
		if r.isBroken {
			return Refuse("%s", r.reason)
		}
	}
	return nil
}

func notPositive[N ~int32 | ~int64 | ~float64](number *N) bool { return number != nil && *number <= 0 }

func (c Config) check() error {
	if c.Runtime == Python && c.ClassName == "" {
		return Refuse("Function classname cannot be null")
	}
	_, schemaErr := c.OutputSchema()
	return cmp.Or(c.checkWords(), c.checkTopics(), c.Window.check(), c.checkDelivery(), c.checkSpecs(),
		c.checkRuntime(), schemaErr)
}

func checkWord[T ~string](field string, word T, words ...T) error {
	if word == "" || slices.Contains(words, word) {
		return nil
	}
	return Refuse("The %s %q is not one of %v", field, word, words)
}

func (c Config) checkWords() error {
	producer := cmp.Or(c.Producer, &Producer{})
	return cmp.Or(
		checkWord("processingGuarantees", c.Guarantee, AtLeastOnce, AtMostOnce, EffectivelyOnce, Manual),
		checkWord("subscriptionPosition", c.Position, Latest, Earliest),
		checkWord("compressionType", producer.Compression, "NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY"),
	)
}

func (c Config) checkTopics() error {
	if len(c.InputSpecs) == 0 {
		return Refuse("No input topic(s) specified for the function")
	}
	for _, input := range c.InputNames() {
		if _, err := names.ParseTopic(input); err != nil {
			return Refuse("Input topic %s is invalid", input)
		}
	}
	for _, other := range []struct{ role, topic string }{
		{"Output", c.Output}, {"LogTopic", c.LogTopic}, {"DeadLetter", c.DeadLetterTopic},
	} {
		if _, err := names.ParseTopic(other.topic); err != nil && other.topic != "" {
			return Refuse("%s topic %s is invalid", other.role, other.topic)
		}
	}
	// Pulsar compares only the spellings, and so lets a function feed itself for ever.
	output, err := names.ParseTopic(c.Output)
	if err == nil && slices.Contains(c.InputTopics(), output) {
		return Refuse("Output topic %s is also being used as an input topic (topics must be one or the other)",
			c.Output)
	}
	return nil
}

func (c Config) checkDelivery() error {
	guarantee := cmp.Or(c.Guarantee, AtLeastOnce)
	isOnce := guarantee == EffectivelyOnce
	byKey := IsTrue(c.RetainKeyOrdering)
	ownsAcks := c.Window == nil && c.AutoAck != nil && !*c.AutoAck
	return firstBroken([]rule{
		{notPositive(c.Parallelism), "Function parallelism must be a positive number"},
		{notPositive(c.Resources.CPU), "The cpu allocation for the function must be positive"},
		{notPositive(c.Resources.RAM), "The ram allocation for the function must be positive"},
		{notPositive(c.Resources.Disk), "The disk allocation for the function must be positive"},
		{notPositive(c.TimeoutMs), "Function timeout must be a positive number"},
		{
			c.TimeoutMs != nil && guarantee != AtLeastOnce,
			"Message timeout can only be specified with processing guarantee is ATLEAST_ONCE",
		},
		{c.hasRetries() && isOnce, "MaxMessageRetries and Effectively once don't gel well"},
		{
			!c.hasRetries() && c.DeadLetterTopic != "",
			"Dead Letter Topic specified, however max retries is set to infinity",
		},
		{byKey && isOnce, "When effectively once processing guarantee is specified, retain Key ordering cannot be set"},
		{byKey && IsTrue(c.RetainOrdering), "Only one of retain ordering or retain key ordering can be set"},
		{ownsAcks && guarantee == AtMostOnce, "When Guarantees == ATMOST_ONCE, autoAck must be equal to true."},
	})
}

func (c Config) checkSpecs() error {
	const needsReader = "CryptoKeyReader class name required"
	var rules []rule
	for _, topic := range c.InputNames() {
		spec := c.InputSpecs[topic]
		hasBoth := spec.SchemaType != "" && spec.SerdeClassName != ""
		rules = append(rules,
			rule{spec.ReceiverQueueSize != nil && *spec.ReceiverQueueSize < 0, "Receiver queue size should be >= zero"},
			rule{spec.Crypto != nil && spec.Crypto.ReaderClassName == "", needsReader},
			rule{c.Runtime == Java && hasBoth, "Only one of schemaType or serdeClassName should be set in inputSpec"},
		)
	}
	if c.Producer != nil && c.Producer.Crypto != nil {
		rules = append(rules,
			rule{c.Producer.Crypto.ReaderClassName == "", needsReader},
			rule{len(c.Producer.Crypto.Keys) == 0, "Must provide encryption key name for crypto key reader"},
		)
	}
	return firstBroken(rules)
}

func (c Config) checkRuntime() error {
	isOnce := c.Guarantee == EffectivelyOnce
	switch c.Runtime {
	case Python:
		return firstBroken([]rule{
			{isOnce, "Effectively-once processing guarantees not yet supported in Python"},
			{c.Window != nil, "There is currently no support windowing in python"},
			{c.hasRetries(), "Message retries not yet supported in python"},
		})
	case Go:
		return firstBroken([]rule{
			{isOnce, "Effectively-once processing guarantees not yet supported in Go function"},
			{c.Window != nil, "Windowing is not supported in Go function yet"},
			{c.hasRetries(), "Message retries not yet supported in Go function"},
			{IsTrue(c.RetainKeyOrdering), "Retain Key Orderering not yet supported in Go function"},
			{
				c.Producer != nil && c.Producer.Crypto != nil,
				"A Go function cannot encrypt: its SDK would write the output in the clear",
			},
		})
	case Java:
		return firstBroken([]rule{
			{
				c.Window != nil && (isOnce || c.Guarantee == Manual),
				fmt.Sprintf("Windows Function not support %s delivery semantics.", c.Guarantee),
			},
			{
				c.OutputSchemaType != "" && c.OutputSerdeClassName != "",
				"Only one of outputSchemaType or outputSerdeClassName should be set",
			},
		})
	}
	return Refuse("Function language runtime is either not set or cannot be determined")
}

func (w *Window) check() error {
	if w == nil {
		return nil
	}
	return firstBroken([]rule{
		{w.LengthCount == nil && w.LengthMs == nil, "Window length is not specified"},
		{
			w.LengthCount != nil && w.LengthMs != nil,
			"Window length for time and count are set! Please set one or the other.",
		},
		{notPositive(w.LengthCount) || notPositive(w.LengthMs), "Window length must be positive"},
		{notPositive(w.IntervalCount) || notPositive(w.IntervalMs), "Sliding interval must be positive"},
		{w.MaxLagMs != nil && *w.MaxLagMs < 0, "Lag duration must be positive"},
		{notPositive(w.WatermarkMs), "Watermark interval must be positive"},
	})
}

// Warning names the settings of a complete config that its runtime ignores, here as on a cluster. It may be empty.
func (c Config) Warning() string {
	var ignored []string
	for _, r := range []rule{
		{c.Runtime != Java && IsTrue(c.SkipToLatest), "skipToLatest"},
		{c.Runtime == Go && c.TimeoutMs != nil, "timeoutMs"},
		{c.Runtime == Go && c.RuntimeFlags != "", "runtimeFlags"},
		{c.Runtime == Go && len(c.Secrets) > 0, "secrets"},
		{c.CustomRuntimeOptions != "", "customRuntimeOptions"},
	} {
		if r.isBroken {
			ignored = append(ignored, r.reason)
		}
	}
	if ignored == nil {
		return ""
	}
	return fmt.Sprintf("the %s runtime makes no use of %s", c.Runtime, strings.Join(ignored, " or "))
}

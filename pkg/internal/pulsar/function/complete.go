package function

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Complete checks a new function's config, and returns it with every default and with all inputs in InputSpecs.
func (c Config) Complete() (Config, error) {
	c, err := c.withInputSpecs()
	if err != nil {
		return c, err
	}
	c.Runtime = c.runtime()
	if c.Window != nil {
		c.AutoAck = new(false) // The window acknowledges its inputs when they leave it.
		c.Window = c.Window.withDefaults()
	}
	if err := c.check(); err != nil {
		return c, err
	}
	return c.withDefaults(), nil
}

func (c Config) runtime() Runtime {
	switch {
	case c.Jar != "":
		return Java
	case c.Py != "":
		return Python
	case c.Go != "":
		return Go
	}
	return c.Runtime
}

// withInputSpecs folds the five ways to name an input into one. Of two that name the same topic, the later wins.
func (c Config) withInputSpecs() (Config, error) {
	specs := map[string]Input{}
	for _, topic := range c.Inputs {
		specs[topic] = Input{}
	}
	if c.TopicsPattern != "" {
		specs[c.TopicsPattern] = Input{IsPattern: true}
	}
	for topic, class := range c.CustomSerdeInputs {
		specs[topic] = Input{SerdeClassName: class}
	}
	for topic, text := range c.CustomSchemaInputs {
		var given Input
		if json.Unmarshal([]byte(text), &given) != nil {
			return c, Refuse("Incorrect custom schema inputs,Topic %s ", topic)
		}
		specs[topic] = Input{
			SchemaType:         given.SchemaType,
			SchemaProperties:   given.SchemaProperties,
			ConsumerProperties: given.ConsumerProperties,
		}
	}
	maps.Copy(specs, c.InputSpecs)
	for topic, spec := range specs {
		spec.SchemaProperties = orEmpty(spec.SchemaProperties)
		spec.ConsumerProperties = orEmpty(spec.ConsumerProperties)
		specs[topic] = spec
	}
	c.InputSpecs = specs
	c.Inputs = nil
	c.TopicsPattern = ""
	c.CustomSerdeInputs = nil
	c.CustomSchemaInputs = nil
	return c, nil
}

func orEmpty[M ~map[string]V, V any](m M) M {
	if m == nil {
		return M{}
	}
	return m
}

func (c Config) withDefaults() Config {
	producer := *cmp.Or(c.Producer, &Producer{})
	producer.BatchBuilder = cmp.Or(c.BatchBuilder, producer.BatchBuilder)
	producer.Compression = cmp.Or(producer.Compression, "LZ4")
	c.Producer = &producer
	c.BatchBuilder = ""
	c.Guarantee = cmp.Or(c.Guarantee, AtLeastOnce)
	c.RetainOrdering = cmp.Or(c.RetainOrdering, new(false))
	c.RetainKeyOrdering = cmp.Or(c.RetainKeyOrdering, new(false))
	c.ForwardProperties = cmp.Or(c.ForwardProperties, new(true))
	c.UserConfig = orEmpty(c.UserConfig)
	c.AutoAck = cmp.Or(c.AutoAck, new(true))
	c.Parallelism = cmp.Or(c.Parallelism, new(int32(1)))
	c.Resources = c.Resources.or(
		Resources{CPU: new(api.Double(1)), RAM: new(int64(1 << 30)), Disk: new(int64(10 << 30))},
	)
	c.CleanupSubscription = cmp.Or(c.CleanupSubscription, new(true))
	c.Position = cmp.Or(c.Position, Latest)
	if len(c.Secrets) == 0 {
		c.Secrets = nil
	}
	if !c.hasRetries() {
		c.MaxMessageRetries = nil
	}
	return c
}

func (c Config) hasRetries() bool { return c.MaxMessageRetries != nil && *c.MaxMessageRetries >= 0 }

// withDefaults makes a window without an interval a tumbling one.
func (w Window) withDefaults() *Window {
	if w.IntervalCount == nil && w.IntervalMs == nil {
		w.IntervalCount = w.LengthCount
		w.IntervalMs = w.LengthMs
	}
	if w.TimestampExtractor != "" {
		w.MaxLagMs = cmp.Or(w.MaxLagMs, new(int64(0)))
		w.WatermarkMs = cmp.Or(w.WatermarkMs, new(int64(1000)))
	}
	return &w
}

// OutputSchema is what customSchemaOutputs says about the output topic.
func (c Config) OutputSchema() (spec Input, err error) {
	text := c.CustomSchemaOutputs[c.Output]
	if text != "" && json.Unmarshal([]byte(text), &spec) != nil {
		return spec, Refuse("Incorrect custom schema outputs,Topic %s ", c.Output)
	}
	return spec, nil
}

// Updated lays a change over a complete config. What the change leaves out stays, and so does the subscription's
// position, which Pulsar's tools send whether or not the user gave one.
func (c Config) Updated(change Config) (Config, error) {
	change, err := change.withInputSpecs()
	if err != nil {
		return c, err
	}
	if err := c.checkUpdate(change); err != nil {
		return c, err
	}
	c.InputSpecs = maps.Clone(c.InputSpecs)
	maps.Copy(c.InputSpecs, change.InputSpecs)
	c.RuntimeFlags = cmp.Or(change.RuntimeFlags, c.RuntimeFlags)
	c.ClassName = cmp.Or(change.ClassName, c.ClassName)
	c.InputTypeClassName = cmp.Or(change.InputTypeClassName, c.InputTypeClassName)
	c.Output = cmp.Or(change.Output, c.Output)
	c.Producer = cmp.Or(change.Producer, c.Producer)
	c.OutputTypeClassName = cmp.Or(change.OutputTypeClassName, c.OutputTypeClassName)
	c.LogTopic = cmp.Or(change.LogTopic, c.LogTopic)
	c.BatchBuilder = change.BatchBuilder
	c.MaxMessageRetries = cmp.Or(change.MaxMessageRetries, c.MaxMessageRetries)
	c.DeadLetterTopic = cmp.Or(change.DeadLetterTopic, c.DeadLetterTopic)
	c.Parallelism = cmp.Or(change.Parallelism, c.Parallelism)
	c.Resources = change.Resources.or(c.Resources)
	c.Window = cmp.Or(change.Window, c.Window)
	c.TimeoutMs = cmp.Or(change.TimeoutMs, c.TimeoutMs)
	c.CleanupSubscription = cmp.Or(change.CleanupSubscription, c.CleanupSubscription)
	c.CustomRuntimeOptions = cmp.Or(change.CustomRuntimeOptions, c.CustomRuntimeOptions)
	c.MaxPendingAsync = cmp.Or(change.MaxPendingAsync, c.MaxPendingAsync)
	c.SkipToLatest = cmp.Or(change.SkipToLatest, c.SkipToLatest)
	if change.CustomSchemaOutputs != nil {
		c.CustomSchemaOutputs = change.CustomSchemaOutputs
	}
	if change.UserConfig != nil {
		c.UserConfig = change.UserConfig
	}
	if change.Secrets != nil {
		c.Secrets = change.Secrets
	}
	return c.Complete()
}

func (c Config) checkUpdate(change Config) error {
	for _, topic := range change.InputNames() {
		old, isKnown := c.InputSpecs[topic]
		if !isKnown {
			return Refuse("Input Topics cannot be altered")
		}
		if old.IsPattern != change.InputSpecs[topic].IsPattern {
			return Refuse("isRegexPattern for input topic %s cannot be altered", topic)
		}
	}
	return firstBroken([]rule{
		{differs(change.Tenant, c.Tenant), "Tenants differ"},
		{differs(change.Namespace, c.Namespace), "Namespaces differ"},
		{differs(change.Name, c.Name), "Function Names differ"},
		{differs(change.OutputSerdeClassName, c.OutputSerdeClassName), "Output Serde mismatch"},
		{differs(change.OutputSchemaType, c.OutputSchemaType), "Output Schema mismatch"},
		{differs(change.Guarantee, c.Guarantee), "Processing Guarantees cannot be altered"},
		{flips(change.RetainOrdering, c.RetainOrdering), "Retain Ordering cannot be altered"},
		{flips(change.RetainKeyOrdering, c.RetainKeyOrdering), "Retain Key Ordering cannot be altered"},
		{differs(change.runtime(), c.Runtime), "Runtime cannot be altered"},
		{flips(change.AutoAck, c.AutoAck), "AutoAck cannot be altered"},
		{differs(change.SubName, c.SubName), "Subscription Name cannot be altered"},
	})
}

func differs[T ~string](given, old T) bool { return given != "" && given != old }

func flips(given, old *bool) bool { return given != nil && *given != IsTrue(old) }

// Equal reports whether two complete configs say the same.
func (c Config) Equal(other Config) bool {
	mine, myErr := json.Marshal(c)
	theirs, theirErr := json.Marshal(other)
	return myErr == nil && theirErr == nil && bytes.Equal(mine, theirs)
}

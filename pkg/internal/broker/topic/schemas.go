package topic

import (
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// AcceptProducerSchema returns the version under which a producer may use a schema, or none if that is nil.
func (t *Topic) AcceptProducerSchema(s *schema.Schema) (int64, error) {
	layers := t.layers()
	if s != nil {
		return t.env.Schemas.Add(t.name,
			*s, policy.SchemaStrategy.Effective(layers), policy.SchemaAutoUpdate.Effective(layers))
	}
	if !policy.SchemaValidation.Effective(layers) {
		return schema.NoVersion, nil
	}
	history, err := t.env.Schemas.History(t.name)
	if len(history) > 0 {
		err = schema.IncompatibleError(
			"Producers cannot connect or send message without a schema to topics with a schema " +
				"when SchemaValidationEnforced is enabled",
		)
	}
	return schema.NoVersion, err
}

// acceptConsumerSchema registers the schema only on a topic that nobody has used.
func (t *Topic) acceptConsumerSchema(s *schema.Schema) error {
	if s == nil || s.Type == schema.AutoConsume {
		return nil
	}
	history, err := t.env.Schemas.History(t.name)
	if err != nil {
		return err
	}
	strategy := policy.SchemaStrategy.Effective(t.layers())
	switch {
	case len(history) > 0:
		if err := s.Validate(); err != nil {
			return err
		}
		return history.AllowsConsumer(*s, strategy)
	case !t.isInUse():
		_, err := t.AcceptProducerSchema(s)
		return err
	case strategy != api.AlwaysCompatible:
		return schema.IncompatibleError(
			fmt.Sprintf("Failed to add schema to an active topic with empty(BYTES) schema: new schema type %s", s.Type))
	}
	return nil
}

func (t *Topic) isInUse() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subs.byName {
		if slices.ContainsFunc(s.consumers, func(c *Consumer) bool { return !c.takesAnySchema }) {
			return true
		}
	}
	first, end := t.log.bounds()
	return len(t.producers.byName) > 0 || end > first
}

package engine

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// NoSchema is the version of a producer that has no schema.
const NoSchema = -1

// Schemas returns the history of a topic, which need not exist.
func (e *Engine) Schemas(name names.Topic) (schema.History, error) {
	record, err := recordOf(e, schemaTable, schemaKey(name))
	return record.History, err
}

// UploadSchema adds a version, or returns the one that is the same schema. It is not bound by the policy on automatic updates.
func (e *Engine) UploadSchema(name names.Topic, s schema.Schema) (int64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	strategy, err := e.schemaStrategy(name)
	if err != nil {
		return 0, err
	}
	return e.addSchema(name, s, strategy, true)
}

// CheckSchema reports whether the schema could be added, and under which strategy.
func (e *Engine) CheckSchema(name names.Topic, s schema.Schema) (api.SchemaStrategy, error) {
	strategy, err := e.schemaStrategy(name)
	if err != nil {
		return "", err
	}
	if err := s.Validate(); err != nil {
		return "", err
	}
	history, err := e.Schemas(name)
	if err != nil {
		return "", err
	}
	return strategy, history.Allows(s, strategy)
}

func (e *Engine) schemaStrategy(name names.Topic) (api.SchemaStrategy, error) {
	return view(e, func(tx *storage.Tx) (api.SchemaStrategy, error) {
		if !namespaceTable.Has(tx, name.Namespace.String()) {
			return "", namespaceDoesNotExist()
		}
		layers, err := e.topicLayers(tx, name)
		if err != nil {
			return "", err
		}
		return policy.SchemaStrategy.Effective(layers), nil
	})
}

// addSchema is called with Engine.mu held.
func (e *Engine) addSchema(name names.Topic, s schema.Schema, strategy api.SchemaStrategy, mayAdd bool) (number int64, err error) {
	if err := s.Validate(); err != nil {
		return 0, err
	}
	history, err := e.Schemas(name)
	if err != nil {
		return 0, err
	}
	if known, ok := history.Find(s); ok {
		return known.Number, nil
	}
	if !mayAdd {
		return 0, schema.IncompatibleError("Schema not found and schema auto updating is disabled.")
	}
	if err := history.Allows(s, strategy); err != nil {
		return 0, err
	}
	return e.changeSchemas(name, func(record *schemaRecord) {
		record.History = append(record.History, schema.Version{Schema: s, Number: record.Next, CreatedAt: e.now().UnixMilli()})
	})
}

// changeSchemas returns the version that the change took up.
func (e *Engine) changeSchemas(name names.Topic, change func(*schemaRecord)) (number int64, err error) {
	err = e.store.Update(func(tx *storage.Tx) error {
		record, _, err := schemaTable.Get(tx, schemaKey(name))
		if err != nil {
			return err
		}
		change(&record)
		number, record.Next = record.Next, record.Next+1
		return schemaTable.Put(tx, schemaKey(name), record)
	})
	return number, err
}

// DeleteSchemas empties a topic's history. As in Pulsar the deletion counts as a version, unless force forgets the numbers too.
func (e *Engine) DeleteSchemas(name names.Topic, force bool) (int64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := e.schemaStrategy(name); err != nil {
		return 0, err
	}
	if force {
		return NoSchema, e.store.Update(func(tx *storage.Tx) error { return schemaTable.Delete(tx, schemaKey(name)) })
	}
	return e.changeSchemas(name, func(record *schemaRecord) { record.History = nil })
}

// RegisterSchema is for a connected producer that starts to use another schema, or none.
func (e *Engine) RegisterSchema(name names.Topic, s *schema.Schema) (int64, error) {
	return withTopic(e, name, func(t *topic) (int64, error) { return t.acceptProducerSchema(s) })
}

func (t *topic) acceptProducerSchema(s *schema.Schema) (int64, error) {
	layers := t.rules.Layers
	if s != nil {
		return t.engine.addSchema(t.name, *s, policy.SchemaStrategy.Effective(layers), policy.SchemaAutoUpdate.Effective(layers))
	}
	if !policy.SchemaValidation.Effective(layers) {
		return NoSchema, nil
	}
	history, err := t.engine.Schemas(t.name)
	if len(history) > 0 {
		err = schema.IncompatibleError("Producers cannot connect or send message without a schema to topics with a schema " +
			"when SchemaValidationEnforced is enabled")
	}
	return NoSchema, err
}

// acceptConsumerSchema registers the schema only on a topic that nobody has used.
func (t *topic) acceptConsumerSchema(s *schema.Schema) error {
	if s == nil || s.Type == schema.AutoConsume {
		return nil
	}
	history, err := t.engine.Schemas(t.name)
	strategy := policy.SchemaStrategy.Effective(t.rules.Layers)
	switch {
	case err != nil:
		return err
	case len(history) > 0:
		if err := s.Validate(); err != nil {
			return err
		}
		return history.AllowsConsumer(*s, strategy)
	case !t.isInUse():
		_, err := t.acceptProducerSchema(s)
		return err
	case strategy != api.AlwaysCompatible:
		return schema.IncompatibleError(fmt.Sprintf("Failed to add schema to an active topic with empty(BYTES) schema: new schema type %s", s.Type))
	}
	return nil
}

func (t *topic) isInUse() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subscriptions {
		for _, c := range s.consumers {
			if c.spec.Schema == nil || c.spec.Schema.Type != schema.AutoConsume {
				return true
			}
		}
	}
	first, end := t.bounds()
	return len(t.producers) > 0 || end > first
}

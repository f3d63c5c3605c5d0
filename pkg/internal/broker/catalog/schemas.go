package catalog

import (
	"bytes"
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// Schemas is the schemas of topics, which need not exist.
type Schemas struct {
	c       *Catalog
	decoded cache[string, records.SchemaHistory]
}

func (ss *Schemas) record(name names.Topic) (records.SchemaHistory, error) {
	key := records.SchemaKey(name)
	return ss.decoded.get(key, func() (records.SchemaHistory, error) {
		record, err := records.Get(ss.c.store, records.Schemas, key)
		record.History.Memoize()
		return record, err
	})
}

// History returns a topic's schemas, which the caller must not change.
func (ss *Schemas) History(name names.Topic) (schema.History, error) {
	record, err := ss.record(name)
	return record.History, err
}

func (ss *Schemas) strategy(name names.Topic) (api.SchemaStrategy, error) {
	if _, err := ss.c.Policies.OfNamespace(name.Namespace); err != nil {
		return "", err
	}
	layers, err := ss.c.Policies.Layers(name)
	return policy.SchemaStrategy.Effective(layers), err
}

// Upload is Add for an admin, who is not bound by the policy on automatic updates.
func (ss *Schemas) Upload(name names.Topic, s schema.Schema) (int64, error) {
	strategy, err := ss.strategy(name)
	if err != nil {
		return 0, err
	}
	return ss.Add(name, s, strategy, true)
}

// Check reports whether the schema could be added, and under which strategy.
func (ss *Schemas) Check(name names.Topic, s schema.Schema) (api.SchemaStrategy, error) {
	strategy, err := ss.strategy(name)
	if err != nil {
		return "", err
	}
	if err := s.Validate(); err != nil {
		return "", err
	}
	history, err := ss.History(name)
	if err != nil {
		return "", err
	}
	return strategy, history.Allows(s, strategy)
}

// errSchemasChanged says that a schema was checked against a history that is no longer the current one.
var errSchemasChanged = errors.New("the schemas have changed")

// Add returns the version that is the same schema, or else adds one if mayAdd is set and the strategy allows.
func (ss *Schemas) Add(name names.Topic, s schema.Schema, strategy api.SchemaStrategy, mayAdd bool) (int64, error) {
	for {
		checked, err := ss.record(name)
		if err != nil {
			return 0, err
		}
		known, isKnown := checked.History.Find(s)
		if isKnown && bytes.Equal(known.Data, s.Data) { // It stays usable, even if the rules have become stricter.
			return known.Number, nil
		}
		if err := s.Validate(); err != nil {
			return 0, err
		}
		if isKnown {
			return known.Number, nil
		}
		if !mayAdd {
			return 0, schema.IncompatibleError("Schema not found and schema auto updating is disabled.")
		}
		// Comparing schemas can take long, so no lock is held meanwhile.
		if err := checked.History.Allows(s, strategy); err != nil {
			return 0, err
		}
		if err := checked.History.CheckDefaults(s); err != nil {
			return 0, err
		}
		number, err := ss.change(name, func(current records.SchemaHistory) (schema.History, error) {
			if current.Next != checked.Next {
				return nil, errSchemasChanged
			}
			version := schema.Version{Schema: s, Number: current.Next, CreatedAt: ss.c.now().UnixMilli()}
			return append(slices.Clip(current.History), version), nil
		})
		if !errors.Is(err, errSchemasChanged) {
			return number, err
		}
	}
}

// change returns the version number that it has used up.
func (ss *Schemas) change(name names.Topic, change func(records.SchemaHistory) (schema.History, error)) (int64, error) {
	ss.c.mu.Lock()
	defer ss.c.mu.Unlock()
	current, err := ss.record(name)
	if err != nil {
		return 0, err
	}
	history, err := change(current)
	if err != nil {
		return 0, err
	}
	history.Memoize()
	key := records.SchemaKey(name)
	changed := records.SchemaHistory{History: history, Next: current.Next + 1}
	err = ss.c.store.Update(
		func(tx *storage.Tx) error { return records.Schemas.Put(tx, key, changed) },
	)
	if err != nil {
		return 0, err
	}
	ss.decoded.replace(key, changed)
	return current.Next, nil
}

// Delete empties a topic's history. As in Pulsar the deletion counts as a version,
// unless force forgets the numbers too.
func (ss *Schemas) Delete(name names.Topic, force bool) (int64, error) {
	if _, err := ss.strategy(name); err != nil {
		return 0, err
	}
	if !force {
		return ss.change(name, func(records.SchemaHistory) (schema.History, error) { return nil, nil })
	}
	key := records.SchemaKey(name)
	ss.c.mu.Lock()
	defer ss.c.mu.Unlock()
	defer ss.decoded.forget(key)
	return schema.NoVersion, ss.c.store.Update(func(tx *storage.Tx) error { return records.Schemas.Delete(tx, key) })
}

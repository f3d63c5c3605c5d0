package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// NoVersion stands for the version of a producer that has no schema.
const NoVersion = -1

// Version is a schema in a topic's history.
type Version struct {
	Schema
	Number int64 `json:"number"`
	// CreatedAt is in milliseconds.
	CreatedAt int64 `json:"createdAt"`

	memo *memo
}

// History is a topic's schemas, oldest first. Each of them is valid.
type History []Version

// IncompatibleError is a change that the strategy does not allow. Clients match the start of its text.
type IncompatibleError string

func (e IncompatibleError) Error() string { return string(e) }

// Find returns the version that is the same schema. It looks at the latest first, which most clients have.
func (h History) Find(s Schema) (Version, bool) {
	for _, v := range slices.Backward(h) {
		if v.Type == s.Type && bytes.Equal(v.Data, s.Data) {
			return v, true
		}
	}
	if !s.isAvroBased() {
		return Version{}, false
	}
	wanted := fingerprintOf(s.Data)
	if wanted == (fingerprint{}) {
		return Version{}, false
	}
	for _, v := range slices.Backward(h) {
		if v.Type == s.Type && v.fingerprint() == wanted {
			return v, true
		}
	}
	return Version{}, false
}

// CheckDefaults returns an IncompatibleError for a default that does not fit its field.
// As in Pulsar, a topic's first schema may have one, and no later schema may, whatever the strategy.
func (h History) CheckDefaults(s Schema) error {
	if len(h) == 0 || !s.isAvroBased() {
		return nil
	}
	parsed, err := parseAvro(s.Data)
	if err != nil {
		return nil //nolint:nilerr // It is a JSON Schema document, which has no such defaults.
	}
	return parsed.checkDefaults()
}

func (s Schema) isAvroBased() bool { return s.Type == Avro || s.Type == JSON || s.Type == Protobuf }

// Allows returns an IncompatibleError unless the schema may follow.
func (h History) Allows(s Schema, strategy api.SchemaStrategy) error {
	if strategy == api.AlwaysCompatible || len(h) == 0 {
		return nil
	}
	if strategy != api.BackwardTransitive && strategy != api.ForwardTransitive && strategy != api.FullTransitive {
		h = h[len(h)-1:]
	}
	for _, old := range slices.Backward(h) {
		if old.Type != s.Type {
			return IncompatibleError(
				fmt.Sprintf("Incompatible schema: exists schema type %s, new schema type %s", old.Type, s.Type),
			)
		}
		if s.Type != KeyValue && bytes.Equal(old.Data, s.Data) {
			continue
		}
		if err := checkChange(old.Schema, s, strategy); err != nil {
			return IncompatibleError(
				fmt.Sprintf("Error during schema compatibility check with strategy %s, against version %d: %v",
					strategy, old.Number, err),
			)
		}
	}
	return nil
}

// AllowsConsumer is Allows for a schema that only reads. Most strategies ask only that it read the latest version.
func (h History) AllowsConsumer(s Schema, strategy api.SchemaStrategy) error {
	if slices.Contains([]api.SchemaStrategy{api.Forward, api.ForwardTransitive, api.Full}, strategy) {
		strategy = api.Backward
	}
	return h.Allows(s, strategy)
}

func checkChange(old, next Schema, strategy api.SchemaStrategy) error {
	switch {
	case old.Type != next.Type:
		return fmt.Errorf("the type %s has become %s", old.Type, next.Type)
	case old.Type == KeyValue:
		oldKey, oldValue, oldErr := old.Parts()
		key, value, err := next.Parts()
		return errors.Join(oldErr, err, checkChange(oldKey, key, strategy), checkChange(oldValue, value, strategy))
	case bytes.Equal(old.Data, next.Data):
		return nil
	case strategy == api.AlwaysIncompatible:
		return errors.New("the strategy allows no change")
	case old.Type == ProtobufNative:
		oldRoot, oldErr := rootMessage(old.Data)
		root, err := rootMessage(next.Data)
		if oldRoot != root {
			return errors.Join(oldErr, err, fmt.Errorf("the root message %s has become %s", oldRoot, root))
		}
	case old.isAvroBased():
		return checkAvroChange(old, next, strategy)
	}
	return nil
}

func checkAvroChange(old, next Schema, strategy api.SchemaStrategy) error {
	before, beforeErr := parseAvro(old.Data)
	after, afterErr := parseAvro(next.Data)
	if beforeErr != nil || afterErr != nil {
		// One is a JSON Schema document. Two of them must have one id, and a move to or from Avro is allowed.
		beforeID, _ := jsonSchemaID(old.Data)
		if afterID, _ := jsonSchemaID(next.Data); beforeErr != nil && afterErr != nil && beforeID != afterID {
			return fmt.Errorf("the id %q has become %q", beforeID, afterID)
		}
		return nil
	}
	if strategy != api.Forward && strategy != api.ForwardTransitive {
		if err := checkReads(after, before); err != nil {
			//nolint:staticcheck // Applications match Avro's words.
			return fmt.Errorf("Unable to read schema: the new one cannot read the old: %w", err)
		}
	}
	if strategy != api.Backward && strategy != api.BackwardTransitive {
		if err := checkReads(before, after); err != nil {
			//nolint:staticcheck // As above.
			return fmt.Errorf("Unable to read schema: the old one cannot read the new: %w", err)
		}
	}
	return nil
}

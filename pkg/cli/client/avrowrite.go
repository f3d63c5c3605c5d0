package client

import (
	"errors"
	"fmt"

	"github.com/hamba/avro/v2"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// parseAvro keeps the names of one schema from another's: versions of a record share theirs.
func parseAvro(definition string) (avro.Schema, error) {
	schema, err := avro.ParseWithCache(definition, "", new(avro.SchemaCache))
	if err != nil {
		return nil, fmt.Errorf("the schema's definition is not valid: %w", err)
	}
	return schema, nil
}

// avroEncoder turns Avro's JSON encoding into its binary one, which the Avro library has no call for.
func avroEncoder(definition string) (schema.Encoder, error) {
	encode, err := schema.Schema{Type: schema.Avro, Data: []byte(definition)}.Encoder()
	if err != nil {
		return nil, fmt.Errorf("the schema's definition is not valid: %w", err)
	}
	return func(text string) ([]byte, error) {
		data, err := encode(text)
		if errors.Is(err, schema.ErrNotJSON) {
			return nil, fmt.Errorf("%w; if it has commas, give another --separator", err)
		}
		return data, err
	}, nil
}

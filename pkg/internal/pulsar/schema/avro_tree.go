package schema

import "encoding/json"

// AvroType is a parsed Avro schema, for those who read and write its values. A record may hold itself.
type AvroType struct {
	// Kind is record, enum, fixed, array, map, union or a primitive's name.
	Kind string
	// Name is the full name of a named type, and else the Kind.
	Name    string
	Fields  []AvroField
	Symbols []string
	// Children are the branches of a union, or the one type that an array or a map holds.
	Children []*AvroType
	// Size is that of a fixed.
	Size int
	// Logical is the logical type, if there is one. Precision and Scale are those of a decimal.
	Logical          string
	Precision, Scale int
}

// AvroField is a field of a record.
type AvroField struct {
	Name string
	Type *AvroType
	// Default is nil if there is none. It need not fit the type, since Pulsar does not check that.
	Default json.RawMessage
}

// ParseAvro takes every definition that a broker does.
func ParseAvro(definition []byte) (*AvroType, error) {
	parsed, err := parseAvro(definition)
	if err != nil {
		return nil, err
	}
	return parsed.tree(map[*avroType]*AvroType{}), nil
}

func (t *avroType) tree(made map[*avroType]*AvroType) *AvroType {
	if made[t] != nil {
		return made[t]
	}
	tree := &AvroType{Kind: t.kind, Name: t.name(), Symbols: t.symbols}
	made[t] = tree
	details := map[string]any{
		"size":        &tree.Size,
		"logicalType": &tree.Logical,
		"precision":   &tree.Precision,
		"scale":       &tree.Scale,
	}
	for key, into := range details {
		_ = json.Unmarshal(t.details[key], into) // Avro ignores a logical type that is not valid.
	}
	for _, field := range t.fields {
		tree.Fields = append(tree.Fields, AvroField{field.name, field.of.tree(made), field.details["default"]})
	}
	for _, child := range t.children {
		tree.Children = append(tree.Children, child.tree(made))
	}
	return tree
}

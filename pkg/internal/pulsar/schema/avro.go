package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Avro schemas are parsed here rather than by hamba/avro, which refuses what Pulsar accepts:
// a default that does not fit its field, and a record that has been renamed.

const (
	avroRecord = "record"
	avroEnum   = "enum"
	avroFixed  = "fixed"
	avroArray  = "array"
	avroMap    = "map"
	avroUnion  = "union"

	maxAvroDepth = 100
)

type avroType struct {
	kind     string // One of the above, or a primitive's name.
	fullName string
	fields   []avroField
	symbols  []string
	children []*avroType // The branches of a union, or the one type that an array or a map holds.
	// details is the rest that tells two types apart, such as the symbols, the size and the logical type.
	details map[string]json.RawMessage
}

type avroField struct {
	name    string
	of      *avroType
	details map[string]json.RawMessage
}

func (t *avroType) shortName() string { return t.fullName[strings.LastIndex(t.fullName, ".")+1:] }

func isAvroPrimitive(name string) bool {
	return slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, name)
}

type avroParser struct {
	named     map[string]*avroType
	validName *regexp.Regexp
	depth     int
}

func parseAvro(data []byte) (*avroType, error) {
	p := avroParser{named: map[string]*avroType{}, validName: regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)}
	return p.parse(data, "")
}

func (p *avroParser) parse(data json.RawMessage, namespace string) (*avroType, error) {
	p.depth++
	if p.depth > maxAvroDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxAvroDepth)
	}
	defer func() { p.depth-- }()
	var (
		name     string
		branches []json.RawMessage
		object   map[string]json.RawMessage
	)
	if json.Unmarshal(data, &name) == nil {
		return p.lookUp(name, namespace)
	}
	if json.Unmarshal(data, &branches) == nil {
		return p.parseUnion(branches, namespace)
	}
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, fmt.Errorf("it is not an Avro schema: %w", err)
	}
	return p.parseObject(object, namespace)
}

func (p *avroParser) lookUp(name, namespace string) (*avroType, error) {
	if isAvroPrimitive(name) {
		return &avroType{kind: name}, nil
	}
	for _, candidate := range []string{namespace + "." + name, name} {
		if t := p.named[candidate]; t != nil {
			return t, nil
		}
	}
	return nil, fmt.Errorf("the type %q is not defined", name)
}

func (p *avroParser) parseUnion(branches []json.RawMessage, namespace string) (*avroType, error) {
	union, seen := &avroType{kind: avroUnion}, map[string]bool{}
	for _, data := range branches {
		branch, err := p.parse(data, namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind == avroUnion || seen[branch.kind+branch.fullName] {
			return nil, fmt.Errorf("a union cannot hold another %s %s", branch.kind, branch.fullName)
		}
		seen[branch.kind+branch.fullName], union.children = true, append(union.children, branch)
	}
	return union, nil
}

// take removes a member, and returns it if it is a string.
func take(object map[string]json.RawMessage, key string) (text string) {
	_ = json.Unmarshal(object[key], &text) // The callers refuse the empty string that anything else leaves.
	delete(object, key)
	return text
}

func (p *avroParser) parseObject(object map[string]json.RawMessage, namespace string) (*avroType, error) {
	t := &avroType{kind: take(object, "type"), details: object}
	delete(object, "doc")
	delete(object, "aliases")
	switch t.kind {
	case avroArray, avroMap:
		key := map[string]string{avroArray: "items", avroMap: "values"}[t.kind]
		child, err := p.parse(object[key], namespace)
		delete(object, key)
		t.children = []*avroType{child}
		return t, err
	case "error":
		t.kind = avroRecord
		return t, p.parseNamed(t, namespace)
	case avroRecord, avroEnum, avroFixed:
		return t, p.parseNamed(t, namespace)
	}
	if isAvroPrimitive(t.kind) {
		return t, nil
	}
	return p.lookUp(t.kind, namespace)
}

func (p *avroParser) parseNamed(t *avroType, namespace string) error {
	if _, ok := t.details["namespace"]; ok {
		namespace = take(t.details, "namespace")
	}
	if t.fullName = take(t.details, "name"); !strings.Contains(t.fullName, ".") && namespace != "" {
		t.fullName = namespace + "." + t.fullName
	}
	if !p.validName.MatchString(t.shortName()) || p.named[t.fullName] != nil {
		return fmt.Errorf("the name %q of a %s is not valid, or is defined twice", t.fullName, t.kind)
	}
	p.named[t.fullName] = t
	switch t.kind {
	case avroEnum:
		if json.Unmarshal(t.details["symbols"], &t.symbols) != nil || t.symbols == nil {
			return fmt.Errorf("the enum %s has no symbols", t.fullName)
		}
	case avroFixed:
		if json.Unmarshal(t.details["size"], new(uint32)) != nil {
			return fmt.Errorf("the fixed %s has no size", t.fullName)
		}
	default:
		return p.parseFields(t, strings.TrimSuffix(strings.TrimSuffix(t.fullName, t.shortName()), "."))
	}
	return nil
}

func (p *avroParser) parseFields(record *avroType, namespace string) error {
	var fields []map[string]json.RawMessage
	if json.Unmarshal(record.details["fields"], &fields) != nil || fields == nil {
		return fmt.Errorf("the record %s has no fields", record.fullName)
	}
	delete(record.details, "fields")
	seen := map[string]bool{}
	for _, details := range fields {
		name := take(details, "name")
		if !p.validName.MatchString(name) || seen[name] {
			return fmt.Errorf("the field name %q in %s is not valid, or is used twice", name, record.fullName)
		}
		of, err := p.parse(details["type"], namespace)
		if err != nil {
			return fmt.Errorf("field %s: %w", name, err)
		}
		maps.DeleteFunc(details, func(key string, _ json.RawMessage) bool { return key == "type" || key == "doc" || key == "aliases" })
		seen[name], record.fields = true, append(record.fields, avroField{name, of, details})
	}
	return nil
}

// typePair ends the walk through a record that holds itself.
type typePair [2]*avroType

// equals is blind to white space, the order of keys, documentation and aliases.
func (t *avroType) equals(other *avroType, seen map[typePair]bool) bool {
	if seen[typePair{t, other}] {
		return true
	}
	seen[typePair{t, other}] = true
	return t.kind == other.kind && t.fullName == other.fullName && sameDetails(t.details, other.details) &&
		slices.EqualFunc(t.children, other.children, func(a, b *avroType) bool { return a.equals(b, seen) }) &&
		slices.EqualFunc(t.fields, other.fields, func(a, b avroField) bool {
			return a.name == b.name && sameDetails(a.details, b.details) && a.of.equals(b.of, seen)
		})
}

func sameDetails(a, b map[string]json.RawMessage) bool {
	return maps.EqualFunc(a, b, func(x, y json.RawMessage) bool { return bytes.Equal(compact(x), compact(y)) })
}

func compact(data []byte) []byte {
	var buf bytes.Buffer
	if json.Compact(&buf, data) != nil {
		return data
	}
	return buf.Bytes()
}

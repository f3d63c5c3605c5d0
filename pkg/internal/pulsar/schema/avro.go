package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Avro schemas are parsed here rather than by hamba/avro, whose rules are not those of Avro for Java 1.11,
// which Pulsar uses.

const (
	avroRecord = "record"
	avroEnum   = "enum"
	avroFixed  = "fixed"
	avroArray  = "array"
	avroMap    = "map"
	avroUnion  = "union"

	maxAvroDepth = 100
)

// avroObject is a JSON object of a definition.
type avroObject = map[string]json.RawMessage

type avroType struct {
	kind     string // One of the above, or a primitive's name.
	fullName string
	aliases  []string // They are full names.
	fields   []avroField
	symbols  []string
	children []*avroType // The branches of a union, or the one type that an array or a map holds.
	// details is the rest that tells two types apart, such as the size and the logical type.
	details avroObject
}

type avroField struct {
	name    string
	aliases []string
	of      *avroType
	details avroObject
}

func (t *avroType) shortName() string { return shortName(t.fullName) }

func shortName(fullName string) string { return fullName[strings.LastIndex(fullName, ".")+1:] }

func (t *avroType) namespace() string { return t.fullName[:max(strings.LastIndex(t.fullName, "."), 0)] }

// qualify gives a name the namespace, unless it has a dot. One that starts with its only dot has no namespace.
func qualify(name, namespace string) string {
	if !strings.Contains(name, ".") {
		name = namespace + "." + name
	}
	if strings.LastIndex(name, ".") == 0 {
		return name[1:]
	}
	return name
}

func isAvroPrimitive(name string) bool {
	return slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, name)
}

type avroParser struct {
	named map[string]*avroType
	depth int
	// flaw is the first broken rule that does not hinder reading. It refuses a new schema, but not a stored one.
	flaw error
}

// parseAvro is for a definition that is in use. checkAvro is stricter.
func parseAvro(data []byte) (*avroType, error) {
	p := avroParser{named: map[string]*avroType{}}
	return p.parse(withoutComments(data), "")
}

// checkAvro is parseAvro with all the rules for a new definition.
func checkAvro(data []byte) (*avroType, error) {
	p := avroParser{named: map[string]*avroType{}}
	clean := withoutComments(data)
	p.demand(len(bytes.TrimRight(clean, " \t\r\n")) == len(bytes.TrimRight(data, " \t\r\n")),
		"a comment follows its end")
	parsed, err := p.parse(clean, "")
	if err != nil {
		return nil, err
	}
	return parsed, p.flaw
}

func (p *avroParser) parse(data json.RawMessage, namespace string) (*avroType, error) {
	p.depth++
	if p.depth > maxAvroDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxAvroDepth)
	}
	defer func() { p.depth-- }()
	var err error
	data = bytes.TrimSpace(data)
	switch {
	case bytes.HasPrefix(data, []byte(`"`)):
		var name string
		if err = json.Unmarshal(data, &name); err == nil {
			return p.lookUp(name, namespace)
		}
	case bytes.HasPrefix(data, []byte("[")):
		var branches []json.RawMessage
		if err = json.Unmarshal(data, &branches); err == nil {
			return p.parseUnion(branches, namespace)
		}
	default:
		var object avroObject
		if err = json.Unmarshal(data, &object); err == nil {
			return p.parseObject(object, namespace)
		}
	}
	return nil, fmt.Errorf("it is not an Avro schema: %w", err)
}

func (p *avroParser) lookUp(name, namespace string) (*avroType, error) {
	if isAvroPrimitive(name) {
		return &avroType{kind: name}, nil
	}
	for _, candidate := range []string{qualify(name, namespace), name} {
		if t := p.named[candidate]; t != nil {
			return t, nil
		}
	}
	return nil, fmt.Errorf("the type %q is not defined", name)
}

func (p *avroParser) parseUnion(branches []json.RawMessage, namespace string) (*avroType, error) {
	union := &avroType{kind: avroUnion}
	seen := map[string]bool{}
	for _, data := range branches {
		branch, err := p.parse(data, namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind == avroUnion || seen[branch.kind+branch.fullName] {
			return nil, fmt.Errorf("a union cannot hold another %s %s", branch.kind, branch.fullName)
		}
		seen[branch.kind+branch.fullName] = true
		union.children = append(union.children, branch)
	}
	return union, nil
}

// textOf returns false for anything but a string.
func textOf(value json.RawMessage) (text string, ok bool) {
	ok = bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil
	return text, ok
}

// take removes a member, and returns it if it is a string.
func take(object avroObject, key string) string {
	text, _ := textOf(object[key])
	delete(object, key)
	return text
}

func (p *avroParser) parseObject(object avroObject, namespace string) (*avroType, error) {
	t := &avroType{kind: take(object, "type"), details: object}
	var err error
	switch t.kind {
	case avroArray, avroMap:
		key := map[string]string{avroArray: "items", avroMap: "values"}[t.kind]
		t.children = make([]*avroType, 1)
		t.children[0], err = p.parse(object[key], namespace)
	case "error":
		t.kind = avroRecord
		err = p.parseNamed(t, namespace)
	case avroRecord, avroEnum, avroFixed:
		err = p.parseNamed(t, namespace)
	default:
		if !isAvroPrimitive(t.kind) {
			return p.lookUp(t.kind, namespace)
		}
	}
	for _, key := range []string{"doc", "aliases", "name", "namespace", "fields", "symbols", "items", "values"} {
		delete(object, key)
	}
	return t, err
}

func (p *avroParser) parseNamed(t *avroType, namespace string) error {
	if own, ok := textOf(t.details["namespace"]); ok {
		namespace = own
	}
	t.fullName = qualify(take(t.details, "name"), namespace)
	if !isAvroName(t.shortName()) || p.named[t.fullName] != nil {
		return fmt.Errorf("the name %q of a %s is not valid, or is defined twice", t.fullName, t.kind)
	}
	p.demand(!isAvroPrimitive(t.fullName), "a %s cannot be named %s", t.kind, t.fullName)
	p.named[t.fullName] = t
	for _, alias := range p.aliasesIn(t.details) {
		p.demand(isAvroName(shortName(alias)), "the alias %q of %s is not a valid name", alias, t.fullName)
		t.aliases = append(t.aliases, qualify(alias, t.namespace()))
	}
	switch t.kind {
	case avroEnum:
		return p.parseSymbols(t)
	case avroFixed:
		var size uint32
		if json.Unmarshal(t.details["size"], &size) != nil {
			return fmt.Errorf("the fixed %s has no size", t.fullName)
		}
		p.checkSize(t, size)
		return nil
	}
	return p.parseFields(t)
}

func (p *avroParser) parseSymbols(enum *avroType) error {
	if json.Unmarshal(enum.details["symbols"], &enum.symbols) != nil || enum.symbols == nil {
		return fmt.Errorf("the enum %s has no symbols", enum.fullName)
	}
	p.checkSymbols(enum)
	delete(enum.details, "default")
	return nil
}

func (p *avroParser) parseFields(record *avroType) error {
	var fields []avroObject
	if json.Unmarshal(record.details["fields"], &fields) != nil || fields == nil {
		return fmt.Errorf("the record %s has no fields", record.fullName)
	}
	seen := map[string]bool{}
	for _, details := range fields {
		field := avroField{name: take(details, "name"), aliases: p.aliasesIn(details), details: details}
		if !isAvroName(field.name) || seen[field.name] {
			return fmt.Errorf("the field name %q in %s is not valid, or is used twice", field.name, record.fullName)
		}
		seen[field.name] = true
		var err error
		field.of, err = p.parse(details["type"], record.namespace())
		if err != nil {
			return fmt.Errorf("field %s: %w", field.name, err)
		}
		p.settleOrder(field)
		p.checkQuotedNumber(field)
		for _, key := range []string{"type", "doc", "aliases"} {
			delete(details, key)
		}
		record.fields = append(record.fields, field)
	}
	return nil
}

// withoutComments blanks the comments, which Avro allows in its JSON.
func withoutComments(data []byte) []byte {
	clean := bytes.Clone(data)
	inString := false
	for at := 0; at < len(clean); at++ {
		rest := clean[at:]
		length := 0
		switch {
		case rest[0] == '"':
			inString = !inString
		case inString && rest[0] == '\\':
			at++
		case inString:
		case bytes.HasPrefix(rest, []byte("//")):
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			length = len(line)
		case bytes.HasPrefix(rest, []byte("/*")):
			inside, _, isClosed := bytes.Cut(rest[2:], []byte("*/"))
			if !isClosed {
				return data
			}
			length = len(inside) + len("/**/")
		}
		for i := range length {
			rest[i] = ' '
		}
	}
	return clean
}

func compact(data []byte) []byte {
	var buf bytes.Buffer
	if json.Compact(&buf, data) != nil {
		return data
	}
	return buf.Bytes()
}

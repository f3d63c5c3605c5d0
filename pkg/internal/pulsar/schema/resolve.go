package schema

import (
	"bytes"
	"fmt"
	"slices"
)

// resolver applies Avro's rules of schema resolution, as far as Pulsar's check applies them:
// a record may change its name, and an enum its symbols.
type resolver struct {
	results map[typePair]error
	alike   map[typePair]bool
	// renamed has the reader's name for each of its aliases, and renamedFields the same within each of its records.
	renamed       map[string]string
	renamedFields map[string]map[string]string
	defaults      defaults
}

// typePair ends the walk through a record that holds itself.
type typePair [2]*avroType

// checkReads returns why the reader's schema cannot read what was written with the writer's.
func checkReads(reader, writer *avroType) error {
	r := resolver{
		results:       map[typePair]error{},
		alike:         map[typePair]bool{},
		renamed:       map[string]string{},
		renamedFields: map[string]map[string]string{},
		defaults:      newDefaults(true),
	}
	reader.walk(map[*avroType]bool{}, func(t *avroType) {
		for _, alias := range t.aliases {
			r.renamed[alias] = t.fullName
		}
		fields := map[string]string{}
		for _, field := range t.fields {
			for _, alias := range field.aliases {
				fields[alias] = field.name
			}
		}
		r.renamedFields[t.fullName] = fields
	})
	return r.canRead(reader, writer)
}

// nameOf is the full name of a writer's type, after the reader's aliases.
func (r resolver) nameOf(writer *avroType) string {
	if name, isRenamed := r.renamed[writer.fullName]; isRenamed && writer.fullName != "" {
		return name
	}
	return writer.fullName
}

func (r resolver) hasSameName(reader, writer *avroType) bool {
	return reader.shortName() == shortName(r.nameOf(writer))
}

// fieldName is the name of a writer's field, after the reader's aliases.
func (r resolver) fieldName(record *avroType, field avroField) string {
	if name, isRenamed := r.renamedFields[r.nameOf(record)][field.name]; isRenamed {
		return name
	}
	return field.name
}

func (r resolver) fieldsOf(writer *avroType) (map[string]*avroType, error) {
	fields := make(map[string]*avroType, len(writer.fields))
	for _, field := range writer.fields {
		name := r.fieldName(writer, field)
		if fields[name] != nil {
			return nil, fmt.Errorf("field %s is written twice, once under an alias", name)
		}
		fields[name] = field.of
	}
	return fields, nil
}

func (r resolver) canRead(reader, writer *avroType) error {
	pair := typePair{reader, writer}
	if err, isKnown := r.results[pair]; isKnown {
		return err
	}
	r.results[pair] = nil
	r.results[pair] = r.resolve(reader, writer)
	return r.results[pair]
}

func (r resolver) resolve(reader, writer *avroType) error {
	switch {
	case writer.kind == avroUnion && r.isAlike(reader, writer):
		return nil
	case writer.kind == avroUnion:
		for _, branch := range writer.children {
			if err := r.canRead(reader, branch); err != nil {
				return err
			}
		}
		return nil
	case reader.kind == avroUnion:
		branch := r.branchFor(reader, writer)
		if branch == nil {
			return fmt.Errorf("no branch of the union takes %s", writer.name())
		}
		return r.canRead(branch, writer)
	}
	if err := r.checkOutside(reader, writer); err != nil {
		return err
	}
	switch reader.kind {
	case avroRecord:
		return r.resolveFields(reader, writer)
	case avroArray, avroMap:
		return r.canRead(reader.children[0], writer.children[0])
	}
	return nil
}

// checkOutside compares two types that are no unions, and does not look at the types inside them.
func (r resolver) checkOutside(reader, writer *avroType) error {
	switch {
	case reader.kind != writer.kind && !isPromotion(writer.kind, reader.kind):
		return fmt.Errorf("%s cannot be read as %s", writer.kind, reader.kind)
	case reader.kind != avroRecord && !r.hasSameName(reader, writer),
		reader.kind == avroFixed && !bytes.Equal(reader.details["size"], writer.details["size"]):
		return fmt.Errorf("the %s %s differs from %s", writer.kind, writer.fullName, reader.fullName)
	}
	return nil
}

func isPromotion(from, to string) bool {
	return slices.Contains(map[string][]string{
		"int":    {"long", "float", "double"},
		"long":   {"float", "double"},
		"float":  {"double"},
		"string": {"bytes"},
		"bytes":  {"string"},
	}[from], to)
}

// isAlike reports whether two types differ in nothing that their encoding shows. Only then may the types
// in a union change their namespace.
func (r resolver) isAlike(reader, writer *avroType) bool {
	pair := typePair{reader, writer}
	if result, isKnown := r.alike[pair]; isKnown {
		return result
	}
	r.alike[pair] = true
	hasAlikeFields := func(a, b avroField) bool { return a.name == r.fieldName(writer, b) && r.isAlike(a.of, b.of) }
	r.alike[pair] = reader.kind == writer.kind && r.hasSameName(reader, writer) &&
		r.checkOutside(reader, writer) == nil &&
		slices.Equal(reader.symbols, writer.symbols) &&
		slices.EqualFunc(reader.children, writer.children, r.isAlike) &&
		slices.EqualFunc(reader.fields, writer.fields, hasAlikeFields)
	return r.alike[pair]
}

// branchFor prefers the branch of the same full name, then a record whose fields fit, and then a wider primitive.
func (r resolver) branchFor(union, writer *avroType) *avroType {
	for _, matches := range []func(*avroType) bool{
		func(branch *avroType) bool { return branch.kind == writer.kind && branch.fullName == r.nameOf(writer) },
		func(branch *avroType) bool {
			return branch.kind == avroRecord && writer.kind == avroRecord && r.canRead(branch, writer) == nil
		},
		func(branch *avroType) bool { return isPromotion(writer.kind, branch.kind) },
	} {
		if at := slices.IndexFunc(union.children, matches); at >= 0 {
			return union.children[at]
		}
	}
	return nil
}

func (r resolver) resolveFields(reader, writer *avroType) error {
	written, err := r.fieldsOf(writer)
	if err != nil {
		return err
	}
	for i := range reader.fields {
		field := &reader.fields[i]
		switch of := written[field.name]; {
		case of != nil:
			if err := r.canRead(field.of, of); err != nil {
				return fmt.Errorf("field %s: %w", field.name, err)
			}
		case field.details["default"] == nil:
			return fmt.Errorf("field %s is not written and has no default", field.name)
		case !r.defaults.fitsField(field):
			return unfitDefault(field)
		}
	}
	return nil
}

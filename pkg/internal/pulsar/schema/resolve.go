package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// resolver applies Avro's rules of schema resolution, as far as Pulsar's check applies them:
// a record may change its name, an enum its symbols, and aliases do not count.
type resolver map[typePair]error

func (r resolver) canRead(reader, writer *avroType) error {
	pair := typePair{reader, writer}
	if err, isKnown := r[pair]; isKnown {
		return err
	}
	r[pair] = nil
	r[pair] = r.resolve(reader, writer)
	return r[pair]
}

func (r resolver) resolve(reader, writer *avroType) error {
	switch {
	case writer.kind == avroUnion:
		for _, branch := range writer.children {
			if err := r.canRead(reader, branch); err != nil {
				return err
			}
		}
		return nil
	case reader.kind == avroUnion:
		return r.resolveBranch(reader, writer)
	case reader.kind != writer.kind && !isPromotion(writer.kind, reader.kind):
		return fmt.Errorf("%s cannot be read as %s", writer.kind, reader.kind)
	case reader.kind == avroRecord:
		return r.resolveFields(reader, writer)
	case reader.kind == avroArray || reader.kind == avroMap:
		return r.canRead(reader.children[0], writer.children[0])
	case reader.shortName() != writer.shortName(),
		reader.kind == avroFixed && !bytes.Equal(compact(reader.details["size"]), compact(writer.details["size"])):
		return fmt.Errorf("the %s %s differs from %s", writer.kind, writer.fullName, reader.fullName)
	}
	return nil
}

func isPromotion(from, to string) bool {
	return slices.Contains(map[string][]string{
		"int": {"long", "float", "double"}, "long": {"float", "double"}, "float": {"double"}, "string": {"bytes"}, "bytes": {"string"},
	}[from], to)
}

func (r resolver) resolveBranch(union, writer *avroType) error {
	for _, branch := range union.children {
		if branch.kind == writer.kind && branch.fullName == writer.fullName {
			return r.canRead(branch, writer)
		}
	}
	for _, branch := range union.children {
		if (branch.kind == avroRecord || isPromotion(writer.kind, branch.kind)) && r.canRead(branch, writer) == nil {
			return nil
		}
	}
	return errors.New("no branch of the union takes " + strings.TrimSpace(writer.kind+" "+writer.fullName))
}

func (r resolver) resolveFields(reader, writer *avroType) error {
	written := make(map[string]*avroType, len(writer.fields))
	for _, field := range writer.fields {
		written[field.name] = field.of
	}
	for _, field := range reader.fields {
		if of := written[field.name]; of == nil && field.details["default"] == nil {
			return fmt.Errorf("field %s is not written and has no default", field.name)
		} else if of != nil {
			if err := r.canRead(field.of, of); err != nil {
				return fmt.Errorf("field %s: %w", field.name, err)
			}
		}
	}
	return nil
}

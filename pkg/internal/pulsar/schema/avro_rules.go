package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// This file has the rules of Avro's parser that only a new schema is held to, and those for defaults.

func isAvroName(name string) bool {
	for at, r := range name {
		isDigit := at > 0 && unicode.IsNumber(r)
		if r != '_' && !unicode.IsLetter(r) && !isDigit {
			return false
		}
	}
	return name != ""
}

func (p *avroParser) demand(holds bool, format string, args ...any) {
	if !holds && p.flaw == nil {
		p.flaw = fmt.Errorf(format, args...)
	}
}

func (p *avroParser) aliasesIn(object avroObject) (aliases []string) {
	if object["aliases"] == nil {
		return nil
	}
	var items []json.RawMessage
	p.demand(json.Unmarshal(object["aliases"], &items) == nil && items != nil, "aliases must be a list")
	for _, item := range items {
		alias, isText := textOf(item)
		p.demand(isText, "the alias %s is not a string", item)
		aliases = append(aliases, alias)
	}
	return aliases
}

func (p *avroParser) checkSize(fixed *avroType, size uint32) {
	const largest = math.MaxInt32 - 8 // Java has no larger array.
	p.demand(size <= largest && string(fixed.details["size"]) != "null",
		"the fixed %s has no valid size", fixed.fullName)
}

func (p *avroParser) checkSymbols(enum *avroType) {
	seen := map[string]bool{}
	for _, symbol := range enum.symbols {
		p.demand(isAvroName(symbol) && !seen[symbol],
			"the symbol %q of %s is not a valid name, or is used twice", symbol, enum.fullName)
		seen[symbol] = true
	}
	symbol, hasDefault := textOf(enum.details["default"])
	p.demand(!hasDefault || seen[symbol], "the default %q of %s is not one of its symbols", symbol, enum.fullName)
}

// settleOrder writes a field's order in one way, so that it tells two schemas apart only by its meaning.
func (p *avroParser) settleOrder(field avroField) {
	if field.details["order"] == nil {
		return
	}
	order := strings.ToLower(take(field.details, "order"))
	p.demand(slices.Contains([]string{"ascending", "descending", "ignore"}, order),
		"the order of field %s is not ascending, descending or ignore", field.name)
	if order != "ascending" {
		field.details["order"], _ = json.Marshal(order) // It is a string.
	}
}

// hasQuotedNumber reports whether the default is a number in quotes, which is how NaN and Infinity are written.
func (f avroField) hasQuotedNumber() bool {
	_, isText := textOf(f.details["default"])
	return isText && (f.of.kind == "float" || f.of.kind == "double")
}

func (p *avroParser) checkQuotedNumber(field avroField) {
	if field.hasQuotedNumber() {
		text, _ := textOf(field.details["default"])
		_, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		p.demand(err == nil, "the default %q of field %s is not a number", text, field.name)
	}
}

// defaults checks that defaults fit their types. It remembers each field's result, which is false until it is known,
// since a record's default may lean on the defaults of its own fields.
type defaults struct {
	results map[*avroField]bool
	// checksSymbols is for a default that is used, where the parser takes any string for an enum.
	checksSymbols bool
}

func newDefaults(checksSymbols bool) defaults {
	return defaults{results: map[*avroField]bool{}, checksSymbols: checksSymbols}
}

func (d defaults) fitsField(field *avroField) bool {
	if result, isKnown := d.results[field]; isKnown {
		return result
	}
	d.results[field] = false
	decoder := json.NewDecoder(bytes.NewReader(field.details["default"]))
	decoder.UseNumber()
	var value any
	d.results[field] = field.hasQuotedNumber() || decoder.Decode(&value) == nil && d.fits(value, field.of)
	return d.results[field]
}

func (d defaults) fits(value any, t *avroType) bool {
	if t.kind == avroUnion {
		return len(t.children) > 0 && d.fits(value, t.children[0])
	}
	switch value := value.(type) {
	case bool:
		return t.kind == "boolean"
	case json.Number:
		bits, isWhole := map[string]int{"int": 32, "long": 64}[t.kind]
		_, err := strconv.ParseInt(value.String(), 10, bits)
		return isWhole && err == nil || t.kind == "float" || t.kind == "double"
	case string:
		if t.kind == avroEnum {
			return !d.checksSymbols || slices.Contains(t.symbols, value)
		}
		return t.kind == "string" || t.kind == "bytes" || t.kind == avroFixed
	case []any:
		isUnfit := func(item any) bool { return !d.fits(item, t.children[0]) }
		return t.kind == avroArray && !slices.ContainsFunc(value, isUnfit)
	case map[string]any:
		return d.fitsObject(value, t)
	}
	return t.kind == "null"
}

func (d defaults) fitsObject(object map[string]any, t *avroType) bool {
	if t.kind == avroMap {
		for _, value := range object {
			if !d.fits(value, t.children[0]) {
				return false
			}
		}
		return true
	}
	for i := range t.fields {
		value, isGiven := object[t.fields[i].name]
		if isGiven && !d.fits(value, t.fields[i].of) || !isGiven && !d.fitsField(&t.fields[i]) {
			return false
		}
	}
	return t.kind == avroRecord
}

// walk visits each type of a schema once, in the order of the definition.
func (t *avroType) walk(seen map[*avroType]bool, visit func(*avroType)) {
	if seen[t] {
		return
	}
	seen[t] = true
	visit(t)
	for _, field := range t.fields {
		field.of.walk(seen, visit)
	}
	for _, child := range t.children {
		child.walk(seen, visit)
	}
}

// checkDefaults names the first default that does not fit its field.
func (t *avroType) checkDefaults() (err error) {
	d := newDefaults(false)
	t.walk(map[*avroType]bool{}, func(record *avroType) {
		for i := range record.fields {
			field := &record.fields[i]
			if err == nil && field.details["default"] != nil && !d.fitsField(field) {
				err = unfitDefault(field)
			}
		}
	})
	return err
}

func unfitDefault(field *avroField) error {
	text := fmt.Sprintf("Invalid default for field %s: %.64s is not of its type", field.name, field.details["default"])
	if field.of.kind == avroUnion {
		text += ", which for a union is the first branch"
	}
	return IncompatibleError(text)
}

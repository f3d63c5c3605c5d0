package codec

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

var errUnknownField = errors.New("is not in the schema")

// fieldError is a value that does not fit, with the way to it.
type fieldError struct {
	// path has the innermost step first.
	path  []string
	cause error
}

func (e *fieldError) Unwrap() error { return e.cause }

func (e *fieldError) Error() string {
	const mostSteps = 12 // A record may hold itself, hundreds deep.
	steps := slices.Clone(e.path[:min(len(e.path), mostSteps)])
	slices.Reverse(steps)
	return strings.TrimPrefix(strings.Join(steps, ""), ".") + ": " + e.cause.Error()
}

func within(step string, err error) error {
	inner, ok := errors.AsType[*fieldError](err)
	if !ok {
		inner = &fieldError{cause: err}
	}
	inner.path = append(inner.path, step)
	return inner
}

// avroWriter turns plain JSON into Avro's binary encoding.
type avroWriter struct {
	// isLoose is for checking the value of a JSON schema. There a field that may be null may be missing,
	// and a logical type is written in whatever way the producer's JSON library has.
	isLoose bool
	// isDefault is set within a field's default, where bytes have a character each.
	isDefault bool
	// budget bounds the work, since each branch of each union may be tried.
	budget int
}

func newAvroWriter(value output.Value, isLoose bool) *avroWriter {
	const triesPerValue = 64
	return &avroWriter{isLoose: isLoose, budget: triesPerValue*countValues(value) + maxEmptyItems}
}

func countValues(value output.Value) int {
	count := 1
	for _, item := range value.Items {
		count += countValues(item)
	}
	return count
}

func encodeAvro(t *schema.AvroType, text []byte, isLoose bool) ([]byte, error) {
	value, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	return newAvroWriter(value, isLoose).append([]byte{}, t, value, 0)
}

func (w *avroWriter) append(data []byte, t *schema.AvroType, value output.Value, depth int) ([]byte, error) {
	w.budget--
	if w.budget < 0 || depth > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	switch {
	case t.Kind == "union":
		return w.appendBranch(data, t, value, depth)
	case w.isLoose && t.Logical != "" && value.Kind != output.Null:
		return data, nil
	case t.Kind == "record" && value.Kind == output.Object:
		return w.appendFields(data, t, value, depth)
	case t.Kind == "map" && value.Kind == output.Object, t.Kind == "array" && value.Kind == output.Array:
		return w.appendItems(data, t, value, depth)
	case t.Kind == "null" && value.Kind == output.Null:
		return data, nil
	case value.Kind == output.String || value.Kind == output.Literal:
		return w.appendScalar(data, t, value)
	}
	return nil, unfit(value, t)
}

func unfit(value output.Value, t *schema.AvroType) error {
	return fmt.Errorf("%s is not of type %s", shown(value), cmp.Or(t.Logical, t.Name))
}

// namedBranch finds the branch that a value such as {"string": "text"} names, or returns -1.
func namedBranch(union *schema.AvroType, value output.Value) int {
	if value.Kind != output.Object || len(value.Items) != 1 {
		return -1
	}
	return slices.IndexFunc(
		union.Children,
		func(branch *schema.AvroType) bool { return branch.Name == value.Items[0].Key },
	)
}

// appendBranch takes the branch that the value names, and else the first of those that fit it best.
func (w *avroWriter) appendBranch(data []byte, union *schema.AvroType, value output.Value, depth int) ([]byte, error) {
	try := func(at int, value output.Value) ([]byte, error) {
		return w.append(binary.AppendVarint(data, int64(at)), union.Children[at], value, depth)
	}
	if at := namedBranch(union, value); at >= 0 && !w.isLoose && !w.isDefault {
		if written, err := try(at, value.Items[0]); err == nil {
			return written, nil
		}
	}
	var order []int
	for at, branch := range union.Children {
		if (branch.Kind == "null") == (value.Kind == output.Null) {
			order = append(order, at)
		}
	}
	if !w.isDefault {
		slices.SortStableFunc(order, func(a, b int) int {
			return cmp.Compare(remoteness(union.Children[a], value), remoteness(union.Children[b], value))
		})
	}
	var first error
	for _, at := range order {
		written, err := try(at, value)
		if err == nil {
			return written, nil
		}
		first = cmp.Or(first, err)
	}
	if _, isDeeper := errors.AsType[*fieldError](first); len(order) == 1 || isDeeper {
		return nil, first
	}
	names := make([]string, len(union.Children))
	for i, branch := range union.Children {
		names[i] = cmp.Or(branch.Logical, branch.Name)
	}
	return nil, fmt.Errorf("%s is none of %s", shown(value), strings.Join(names, ", "))
}

// remoteness puts last the branches that would take a value only by rounding it, or by reading a string as something
// else.
func remoteness(t *schema.AvroType, value output.Value) int {
	switch {
	case value.Kind == output.String && t.Kind == "enum":
		return 0
	case value.Kind == output.String && t.Kind != "string", t.Kind == "float":
		return 3
	case t.Kind == "double", t.Kind == "map":
		return 2
	}
	return 1
}

func (w *avroWriter) appendFields(
	data []byte, t *schema.AvroType, record output.Value, depth int,
) (_ []byte, err error) {
	members := make(map[string]output.Value, len(record.Items))
	for _, member := range record.Items {
		members[member.Key] = member
	}
	var missing string
	for _, field := range t.Fields {
		value, isGiven := members[field.Name]
		delete(members, field.Name)
		switch {
		case isGiven:
			data, err = w.append(data, field.Type, value, depth+1)
		case w.isLoose && (field.Default != nil || isNullable(field.Type)):
		case field.Default != nil:
			data, err = w.appendDefault(data, field, depth+1)
		default:
			missing = cmp.Or(missing, field.Name)
		}
		if err != nil {
			return nil, within("."+field.Name, err)
		}
	}
	if missing != "" {
		return nil, fmt.Errorf("the field %s is missing", missing)
	}
	for _, member := range record.Items {
		if _, isLeft := members[member.Key]; isLeft {
			return nil, fmt.Errorf("the field %.60q %w", member.Key, errUnknownField)
		}
	}
	return data, nil
}

func isNullable(t *schema.AvroType) bool {
	return t.Kind == "null" || t.Kind == "union" && slices.ContainsFunc(t.Children, isNullable)
}

func (w *avroWriter) appendDefault(data []byte, field schema.AvroField, depth int) ([]byte, error) {
	defer func(was bool) { w.isDefault = was }(w.isDefault)
	w.isDefault = true
	value, err := parseJSON(field.Default)
	if err == nil {
		data, err = w.append(data, field.Type, value, depth)
	}
	if err != nil {
		return nil, errors.New("it is missing, and its default does not fit its type")
	}
	return data, nil
}

// appendItems writes one block. Go's signed varint is Avro's zigzag encoding, and an empty block ends the list.
func (w *avroWriter) appendItems(
	data []byte, t *schema.AvroType, container output.Value, depth int,
) (_ []byte, err error) {
	if len(container.Items) > 0 {
		data = binary.AppendVarint(data, int64(len(container.Items)))
	}
	for i, item := range container.Items {
		if t.Kind == "map" {
			data = appendCounted(data, []byte(item.Key))
		}
		data, err = w.append(data, t.Children[0], item, depth+1)
		switch {
		case err != nil && t.Kind == "map":
			return nil, within(fmt.Sprintf("[%.60q]", item.Key), err)
		case err != nil:
			return nil, within(fmt.Sprintf("[%d]", i), err)
		}
	}
	return append(data, 0), nil
}

func appendCounted(data, item []byte) []byte {
	return append(binary.AppendVarint(data, int64(len(item))), item...)
}

func (w *avroWriter) appendScalar(data []byte, t *schema.AvroType, value output.Value) ([]byte, error) {
	text := value.Text
	isText := value.Kind == output.String
	switch t.Kind {
	case "boolean":
		if at := slices.Index([]string{"false", "true"}, text); at >= 0 && !isText {
			return append(data, byte(at)), nil
		}
	case "int", "long":
		if number, ok := wholeNumber(t, text, isText); ok && (t.Kind == "long" || number == int64(int32(number))) {
			return binary.AppendVarint(data, number), nil
		}
	case "float":
		if number, ok := fraction(text, isText, 32); ok {
			return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(number))), nil
		}
	case "double":
		if number, ok := fraction(text, isText, 64); ok {
			return binary.LittleEndian.AppendUint64(data, math.Float64bits(number)), nil
		}
	case "string":
		if isText && (t.Logical != "uuid" || isUUID(text) || w.isDefault) {
			return appendCounted(data, []byte(text)), nil
		}
	case "enum":
		if at := slices.Index(t.Symbols, text); at >= 0 && isText {
			return binary.AppendVarint(data, int64(at)), nil
		}
		return nil, fmt.Errorf("%s is none of the symbols %.200s", shown(value), strings.Join(t.Symbols, ", "))
	case "bytes", "fixed":
		return w.appendBytes(data, t, value)
	}
	return nil, unfit(value, t)
}

func fraction(text string, isText bool, bits int) (float64, bool) {
	if isText && !slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, text) {
		return 0, false
	}
	number, err := strconv.ParseFloat(text, bits)
	return number, err == nil
}

func (w *avroWriter) appendBytes(data []byte, t *schema.AvroType, value output.Value) ([]byte, error) {
	raw, err := w.bytesOf(t, value)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == "bytes":
		return appendCounted(data, raw), nil
	case len(raw) != t.Size:
		return nil, fmt.Errorf("%s has %d bytes, and a %s has %d", shown(value), len(raw), t.Name, t.Size)
	}
	return append(data, raw...), nil
}

func (w *avroWriter) bytesOf(t *schema.AvroType, value output.Value) (raw []byte, err error) {
	switch {
	case w.isDefault && value.Kind == output.String:
		for _, r := range value.Text {
			raw = append(raw, byte(r))
		}
		return raw, nil
	case isDecimal(t):
		return parseDecimal(t, value)
	case value.Kind != output.String:
		return nil, unfit(value, t)
	case t.Logical == "uuid" && isUUID(value.Text):
		return uuidBytes(value.Text), nil
	}
	raw, err = base64.StdEncoding.Strict().DecodeString(value.Text)
	if err != nil || strings.ContainsAny(value.Text, "\r\n") {
		return nil, fmt.Errorf("%s is not bytes in base64", shown(value))
	}
	return raw, nil
}

package codec

import (
	"encoding/binary"
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

const (
	// maxDepth and maxEmptyItems bound the work that a few bytes can ask for: a record may contain itself, and a null
	// takes no room.
	maxDepth      = 200
	maxEmptyItems = 1 << 20
)

var errNotAvro = errors.New("its bytes are not an Avro value of that schema")

// avroReader leaves dates and times as the numbers that they are stored as, as Pulsar's tool does. After a failure it
// returns zeros.
type avroReader struct {
	form   Form
	data   []byte
	budget int
	failed bool
}

func (f Form) newAvroReader(data []byte) *avroReader {
	return &avroReader{form: f, data: data, budget: 8*len(data) + maxEmptyItems}
}

func (f Form) avro(t *schema.AvroType, data []byte) (output.Value, error) {
	r := f.newAvroReader(data)
	if value := r.value(t, 0); !r.failed {
		return value, nil
	}
	return output.Value{}, errNotAvro
}

// checkAvro also refuses bytes after the value, since almost any text starts with one.
func checkAvro(t *schema.AvroType, data []byte) error {
	r := Form{}.newAvroReader(data)
	r.value(t, 0)
	if r.failed || len(r.data) > 0 {
		return errNotAvro
	}
	return nil
}

func (r *avroReader) value(t *schema.AvroType, depth int) output.Value {
	r.budget--
	if r.failed || r.budget < 0 || depth > maxDepth {
		r.failed = true
		return output.Value{}
	}
	switch t.Kind {
	case "record":
		record := output.Value{Kind: output.Object, Items: make([]output.Value, len(t.Fields))}
		for i, field := range t.Fields {
			record.Items[i] = r.value(field.Type, depth+1)
			record.Items[i].Key = field.Name
		}
		return record
	case "union":
		return r.branch(t, depth)
	case "enum":
		return output.Text(choose(r, t.Symbols))
	case "array":
		return r.blocks(output.Array, t.Children[0], depth)
	case "map":
		return r.blocks(output.Object, t.Children[0], depth)
	case "fixed":
		return r.bytes(t, int64(t.Size))
	case "bytes":
		return r.bytes(t, r.long())
	case "boolean":
		return output.Bool(r.littleEndian(1) != 0)
	case "int", "long":
		return output.Number(r.long())
	case "float":
		return float(uint32(r.littleEndian(4)))
	case "double":
		return double(r.littleEndian(8))
	case "string":
		return output.Text(ValidText(r.take(r.long())))
	}
	return output.Value{}
}

// branch names the type of a union's value in JSON only if the bare value would be taken for another.
func (r *avroReader) branch(union *schema.AvroType, depth int) output.Value {
	chosen := choose(r, union.Children)
	value := r.value(chosen, depth)
	if r.failed || !r.form.IsJSON || value.Kind == output.Null || !isAmbiguous(union, value) {
		return value
	}
	written, err := newAvroWriter(value, false).appendBranch(nil, union, value, depth)
	if at, _ := binary.Varint(written); err == nil && union.Children[at] == chosen {
		return value
	}
	return output.Value{Kind: output.Object}.With(chosen.Name, value)
}

func isAmbiguous(union *schema.AvroType, value output.Value) bool {
	if namedBranch(union, value) >= 0 {
		return true
	}
	others := 0
	for _, branch := range union.Children {
		if branch.Kind != "null" {
			others++
		}
	}
	return others > 1
}

func choose[T any](r *avroReader, choices []T) (choice T) {
	if at := r.long(); at >= 0 && at < int64(len(choices)) {
		return choices[at]
	}
	r.failed = true
	return choice
}

func (r *avroReader) blocks(kind output.Kind, items *schema.AvroType, depth int) output.Value {
	container := output.Value{Kind: kind}
	for count := r.long(); count != 0 && !r.failed; count = r.long() {
		if count < 0 {
			count = -count
			r.long() // The block's size in bytes.
		}
		for ; count > 0 && !r.failed; count-- {
			var key string
			if kind == output.Object {
				key = ValidText(r.take(r.long()))
			}
			item := r.value(items, depth+1)
			item.Key = key
			container.Items = append(container.Items, item)
		}
	}
	return container
}

func (r *avroReader) bytes(t *schema.AvroType, size int64) output.Value {
	data := r.take(size)
	if r.form.IsJSON && isDecimal(t) && len(data) <= maxDecimalDigits {
		return output.Value{Kind: output.Literal, Text: formatDecimal(data, t.Scale)}
	}
	return output.Text(r.form.bytes(data))
}

func (r *avroReader) long() int64 {
	number, size := binary.Varint(r.data)
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.data = r.data[size:]
	return number
}

func (r *avroReader) littleEndian(size int64) uint64 {
	var padded [8]byte
	copy(padded[:], r.take(size))
	return binary.LittleEndian.Uint64(padded[:])
}

func (r *avroReader) take(size int64) []byte {
	if size < 0 || size > int64(len(r.data)) {
		r.failed = true
		return nil
	}
	taken := r.data[:size]
	r.data = r.data[size:]
	return taken
}

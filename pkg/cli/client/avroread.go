package client

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"github.com/hamba/avro/v2"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

const (
	// maxDepth and maxEmptyItems bound the work that a few bytes can ask for: a record may contain itself, and a null takes no room.
	maxDepth      = 200
	maxEmptyItems = 1 << 20
)

var errNotAvro = errors.New("its bytes are not an Avro value of that schema")

// avroReader decodes a value without the logical types, which Pulsar's tool leaves as numbers. After a failure it returns zeros.
type avroReader struct {
	format formatter
	data   []byte
	budget int
	failed bool
}

func (f formatter) avro(schema avro.Schema, data []byte) (output.Value, error) {
	r := avroReader{format: f, data: data, budget: 8*len(data) + maxEmptyItems}
	if value := r.value(schema, 0); !r.failed {
		return value, nil
	}
	return output.Value{}, errNotAvro
}

func (r *avroReader) value(schema avro.Schema, depth int) output.Value {
	if r.budget--; r.failed || r.budget < 0 || depth > maxDepth {
		r.failed = true
		return output.Value{}
	}
	switch schema := schema.(type) {
	case *avro.RefSchema:
		return r.value(schema.Schema(), depth)
	case *avro.RecordSchema:
		record := output.Value{Kind: output.Object}
		for _, field := range schema.Fields() {
			member := r.value(field.Type(), depth+1)
			member.Key = field.Name()
			record.Items = append(record.Items, member)
		}
		return record
	case *avro.UnionSchema:
		return r.value(choose(r, schema.Types()), depth)
	case *avro.EnumSchema:
		return output.Text(choose(r, schema.Symbols()))
	case *avro.ArraySchema:
		return r.blocks(output.Array, schema.Items(), depth)
	case *avro.MapSchema:
		return r.blocks(output.Object, schema.Values(), depth)
	case *avro.FixedSchema:
		return output.Text(r.format.bytes(r.take(int64(schema.Size()))))
	case *avro.NullSchema:
		return output.Value{}
	default:
		return r.primitive(schema.Type())
	}
}

func choose[T any](r *avroReader, choices []T) (choice T) {
	if at := r.long(); at >= 0 && at < int64(len(choices)) {
		return choices[at]
	}
	r.failed = true
	return choice
}

func (r *avroReader) blocks(kind output.Kind, items avro.Schema, depth int) output.Value {
	container := output.Value{Kind: kind}
	for count := r.long(); count != 0 && !r.failed; count = r.long() {
		if count < 0 {
			count = -count
			r.long() // The block's size in bytes.
		}
		for ; count > 0 && !r.failed; count-- {
			var key string
			if kind == output.Object {
				key = validText(r.take(r.long()))
			}
			item := r.value(items, depth+1)
			item.Key = key
			container.Items = append(container.Items, item)
		}
	}
	return container
}

func (r *avroReader) primitive(kind avro.Type) output.Value {
	switch kind {
	case avro.Boolean:
		return literal(r.littleEndian(1) != 0)
	case avro.Int, avro.Long:
		return output.Number(r.long())
	case avro.Float:
		return literal(javaFloat(math.Float32frombits(uint32(r.littleEndian(4)))))
	case avro.Double:
		return literal(api.Double(math.Float64frombits(r.littleEndian(8))))
	case avro.String:
		return output.Text(validText(r.take(r.long())))
	case avro.Bytes:
		return output.Text(r.format.bytes(r.take(r.long())))
	default:
		return output.Value{}
	}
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

func (r *avroReader) take(size int64) (taken []byte) {
	if size < 0 || size > int64(len(r.data)) {
		r.failed = true
		return nil
	}
	taken, r.data = r.data[:size], r.data[size:]
	return taken
}

// javaFloat has the fewest digits that tell a float from its neighbours, which are fewer than a double needs.
func javaFloat(number float32) string {
	shortest, _ := strconv.ParseFloat(strconv.FormatFloat(float64(number), 'g', -1, 32), 64) // FormatFloat wrote it.
	return api.Double(shortest).String()
}

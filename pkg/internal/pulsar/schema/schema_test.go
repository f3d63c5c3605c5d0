package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

func avro(text string) schema.Schema { return schema.Schema{Type: schema.Avro, Data: []byte(text)} }

func record(fields ...string) schema.Schema {
	return avro(`{"type":"record","name":"User","fields":[` + strings.Join(fields, ",") + `]}`)
}

func field(kind string) string { return `{"name":"id","type":` + kind + `}` }

func history(schemas ...schema.Schema) (h schema.History) {
	for i, s := range schemas {
		h = append(h, schema.Version{Schema: s, Number: int64(i)})
	}
	return h
}

func TestWhichChangesReadBackwardAndForward(t *testing.T) {
	id := field(`"int"`)
	const list = `{"type":"record","name":"Node","fields":[{"name":"next","type":["null","Node"]}%s]}`
	for name, c := range map[string]struct {
		old, next         schema.Schema
		backward, forward bool
	}{
		"a field with a default":    {record(id), record(id, `{"name":"nick","type":["null","string"],"default":null}`), true, true},
		"a field without one":       {record(id), record(id, `{"name":"age","type":"int"}`), false, true},
		"a default of another type": {record(id), record(id, `{"name":"age","type":"int","default":null}`), false, true},
		"a wider number":            {record(id), record(field(`"long"`)), true, false},
		"another type":              {record(id), record(field(`"string"`)), false, false},
		"string to bytes":           {record(field(`"string"`)), record(field(`"bytes"`)), true, true},
		"a nullable type":           {record(id), record(field(`["null","int"]`)), true, false},
		"wider items":               {record(field(`{"type":"array","items":"int"}`)), record(field(`{"type":"array","items":"double"}`)), true, false},
		"another size":              {record(field(`{"type":"fixed","name":"F","size":1}`)), record(field(`{"type":"fixed","name":"F","size":2}`)), false, false},
		"a renamed record":          {record(id), avro(`{"type":"record","name":"com.Person","fields":[` + id + `]}`), true, true},
		"a record within itself":    {avro(fmt.Sprintf(list, "")), avro(fmt.Sprintf(list, ","+id)), false, true},
		"another schema type":       {record(id), schema.Schema{Type: schema.JSON, Data: record(id).Data}, false, false},
	} {
		for strategy, want := range map[api.SchemaStrategy]bool{
			api.Backward: c.backward, api.Forward: c.forward, api.Full: c.backward && c.forward, api.AlwaysCompatible: true, api.AlwaysIncompatible: false,
		} {
			if err := history(c.old).Allows(c.next, strategy); c.next.Validate() != nil || (err == nil) != want {
				t.Errorf("%s under %s: %v, %v", name, strategy, c.next.Validate(), err)
			}
		}
	}
}

func TestOnlyATransitiveStrategyLooksBeyondTheLatest(t *testing.T) {
	id := field(`"int"`)
	h := history(record(id), record(id, `{"name":"age","type":"int","default":0}`))
	required := record(id, `{"name":"age","type":"int"}`)
	for strategy, want := range map[api.SchemaStrategy]bool{api.Full: true, api.ForwardTransitive: true, api.BackwardTransitive: false, api.FullTransitive: false} {
		if err := h.Allows(required, strategy); (err == nil) != want {
			t.Errorf("%s: %v", strategy, err)
		}
	}
	if err := h.AllowsConsumer(record(), api.Full); err != nil {
		t.Errorf("a consumer that reads fewer fields: %v", err)
	}
}

func TestTheSameSchemaInOtherWordsIsTheSameVersion(t *testing.T) {
	h := history(record(field(`"long"`)), record(field(`"int"`)))
	if found, ok := h.Find(
		avro(`{ "name": "User", "doc": "x", "fields": [{"type": {"type": "int"}, "name": "id"}], "type": "record" }`),
	); !ok ||
		found.Number != 1 {
		t.Errorf("found %+v, %t", found, ok)
	}
	if _, ok := h.Find(record(field(`{"type":"int","logicalType":"date"}`))); ok {
		t.Error("a logical type made no difference")
	}
}

func TestInvalidDefinitions(t *testing.T) {
	for want, s := range map[string]schema.Schema{
		"not an Avro schema": avro(`{"type":`),
		`"recor"`:            avro(`{"type":"recor"}`),
		"used twice":         record(field(`"int"`), field(`"int"`)),
		"union":              avro(`["null","int"]`),
		"nested more":        avro(strings.Repeat(`{"type":"array","items":`, 200) + `"int"` + strings.Repeat("}", 200)),
		"must be empty":      {Type: "INT32", Data: []byte("x")},
		"no such type":       {Type: "COBOL"},
		"cut short":          {Type: schema.KeyValue, Data: []byte{0, 0, 0, 9, 0, 0, 0, 9}},
		"no message":         {Type: schema.ProtobufNative, Data: []byte(`{}`)},
	} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAKeyValueSchemaIsCheckedPartByPart(t *testing.T) {
	pair := func(keyType string, value schema.Schema) schema.Schema {
		text := `{"key":"","value":` + string(value.Data) + `}`
		s, err := schema.FromText(schema.KeyValue,
			text, map[string]string{"key.schema.type": keyType, "value.schema.type": "AVRO"})
		if err != nil || s.Validate() != nil || s.Text() != text {
			t.Fatalf("%s came back as %s: %v, %v", text, s.Text(), err, s.Validate())
		}
		return s
	}
	h := history(pair("STRING", record(field(`"int"`))))
	for want, next := range map[string]schema.Schema{
		"<nil>": pair("STRING", record(field(`"long"`))), "cannot be read": pair("STRING", record(field(`"string"`))), "has become INT32": pair("INT32", record(field(`"int"`))),
	} {
		if got := fmt.Sprint(h.Allows(next, api.Backward)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestANativeProtobufSchemaKeepsItsRootMessage(t *testing.T) {
	native := func(root string, messages ...string) schema.Schema {
		file := &descriptorpb.FileDescriptorProto{Name: new("a.proto"), Package: new("shop")}
		for _, name := range messages {
			file.MessageType = append(file.MessageType, &descriptorpb.DescriptorProto{Name: &name})
		}
		set, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
		data, _ := json.Marshal(struct {
			FileDescriptorSet                           []byte
			RootMessageTypeName, RootFileDescriptorName string
		}{set, root, "a.proto"})
		return schema.Schema{Type: schema.ProtobufNative, Data: data}
	}
	h := history(native("shop.Order", "Order"))
	if same, other := h.Allows(
		native("shop.Order", "Order", "Item"), api.Full,
	), h.Allows(native("shop.Item", "Order", "Item"), api.Full); same != nil ||
		other == nil {
		t.Errorf("the same root gave %v, and another %v", same, other)
	}
}

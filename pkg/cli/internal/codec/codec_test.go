package codec_test

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec/native"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

const (
	list  = `{"type":"record","name":"L","namespace":"n","fields":[{"name":"v","type":"int"},{"name":"next","type":["null","L"]}]}`
	money = `{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func avroOf(definition string) *schema.Schema {
	return &schema.Schema{Type: schema.Avro, Data: []byte(definition)}
}

func encode(s *schema.Schema, dialect codec.Dialect, text string) (codec.Encoded, error) {
	return must(codec.NewEncoder(s, dialect, native.Parse)).FromText([]byte(text))
}

func decode(s *schema.Schema, isJSON bool, key, payload []byte) (string, error) {
	return must(codec.Form{IsJSON: isJSON, Protobuf: native.Parse}.Decoder(s))(key, payload)
}

// The bytes are worked out from Avro's specification.
func TestAvro(t *testing.T) {
	logical := func(kind, name string) string { return `{"type":"` + kind + `","logicalType":"` + name + `"}` }
	for _, c := range []struct{ schema, given, binary, printed, java string }{
		{`"long"`, `-64`, "7f", `-64`, "-64"},
		{`"boolean"`, `true`, "01", `true`, "true"},
		{`"float"`, `0.1`, "cdcccc3d", `0.1`, "0.1"},
		{`"double"`, `1e7`, "00000000d0126341", `1.0E7`, "1.0E7"},
		{`"float"`, `"-Infinity"`, "000080ff", `"-Infinity"`, "-Infinity"},
		{`"bytes"`, `"Yf8="`, "0461ff", `"Yf8="`, "a\uFFFD"},
		{`{"type":"fixed","name":"F","size":2}`, `"YWI="`, "6162", `"YWI="`, "ab"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, `"B"`, "02", `"B"`, "B"},
		{`{"type":"array","items":"long"}`, `[3,27]`, "04063600", `[3,27]`, "[3, 27]"},
		{`{"type":"map","values":"string"}`, `{"k":"v"}`, "02026b027600", `{"k":"v"}`, "{k=v}"},
		{list, `{"next":{"v":2,"next":null},"v":1}`, "02020400", `{"v":1,"next":{"v":2,"next":null}}`, "{next={next=NULL, v=2}, v=1}"},
		{list, `{"next":{"n.L":{"v":2,"next":null}},"v":1}`, "02020400", `{"v":1,"next":{"v":2,"next":null}}`, ""},
		{money, `1.28`, "040080", `1.28`, ""},
		{money, `"-1.28"`, "0280", `-1.28`, ""},
		{money, `0`, "0200", `0.00`, ""},
		{`{"type":"fixed","name":"D","size":3,"logicalType":"decimal","precision":4}`, `-2`, "fffffe", `-2`, ""},
		{logical("int", "date"), `"1969-12-31"`, "01", `-1`, ""},
		{logical("int", "time-millis"), `"00:00:00.002"`, "04", `2`, ""},
		{logical("long", "timestamp-millis"), `"1970-01-01T01:00:00.001+01:00"`, "02", `1`, "1"},
		{logical("long", "local-timestamp-micros"), `"1970-01-01 00:00:00.000003"`, "06", `3`, ""},
		{`["double","long"]`, `5`, "020a", `5`, ""},
		{`["int","long"]`, `{"long":5}`, "020a", `{"long":5}`, "5"},
		{`["bytes","string"]`, `"abcd"`, "020861626364", `"abcd"`, ""},
		{`["bytes","string"]`, `{"bytes":"YQ=="}`, "000261", `{"bytes":"YQ=="}`, ""},
		{`["null",{"type":"map","values":"null"}]`, `{"map":{"null":null}}`, "0202086e756c6c00", `{"map":{"null":null}}`, ""},
		{`{"type":"record","name":"R","fields":[{"name":"b","type":"bytes","default":"\u00ff"},{"name":"u","type":["int","null"],"default":1}]}`,
			`{}`, "02ff0002", `{"b":"/w==","u":1}`, ""},
	} {
		s := avroOf(c.schema)
		for _, text := range []string{c.given, c.printed} {
			if got, err := encode(s, codec.PlainOnly, text); err != nil || hex.EncodeToString(got.Payload) != c.binary {
				t.Errorf("%s as %s is %x, %v; want %s", text, c.schema, got.Payload, err, c.binary)
			}
		}
		data := must(hex.DecodeString(c.binary))
		if got, err := decode(s, true, nil, data); err != nil || got != c.printed {
			t.Errorf("%s prints as %s, %v; want %s", c.given, got, err, c.printed)
		}
		if got, _ := decode(s, false, nil, data); c.java != "" && got != c.java {
			t.Errorf("%s prints for people as %s, want %s", c.given, got, c.java)
		}
		if _, err := decode(s, true, nil, data[:len(data)-1]); err == nil {
			t.Errorf("%s decodes without its last byte", c.given)
		}
	}
}

func TestAnotherAvroLibraryReadsWhatIsWritten(t *testing.T) {
	const definition = `{"type":"record","name":"R","fields":[{"name":"total","type":` + money + `},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"tags","type":{"type":"map","values":["null","int"]}}]}`
	encoded := must(
		encode(
			avroOf(definition),
			codec.PlainOnly,
			`{"total":-999.99,"at":"2025-01-31T12:00:00.000001Z","tags":{"a":null,"b":2}}`,
		),
	)
	var got map[string]any
	if err := avro.Unmarshal(avro.MustParse(definition), encoded.Payload, &got); err != nil {
		t.Fatal(err)
	}
	want := `{"at":"2025-01-31T12:00:00.000001Z","tags":{"a":null,"b":2},"total":"-99999/100"}`
	if text := string(must(json.Marshal(got))); text != want {
		t.Errorf("it reads %s, want %s", text, want)
	}
}

func TestWhatDoesNotFitIsRefusedByItsField(t *testing.T) {
	const unfitDefault = `{"type":"record","name":"R","fields":[{"name":"a","type":"string","default":null}]}`
	for _, c := range []struct{ schema, text, want string }{
		{`"int"`, `2147483648`, "2147483648 is not of type int"},
		{`"long"`, `"1"`, `"1" is not of type long`},
		{`"long"`, `1.5`, `1.5 is not of type long`},
		{`"string"`, `1`, "1 is not of type string"},
		{`"bytes"`, `"世"`, "is not bytes in base64"},
		{`"double"`, `{`, "it is not JSON"},
		{`"float"`, `1e39`, "is not of type float"},
		{`["int"]`, `null`, "null is none of int"},
		{`["int","boolean"]`, `"x"`, `"x" is none of int, boolean`},
		{`{"type":"fixed","name":"F","size":2}`, `"YQ=="`, "has 1 bytes, and a F has 2"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, `"B"`, "none of the symbols A"},
		{`{"type":"string","logicalType":"uuid"}`, `"123"`, "is not of type uuid"},
		{`{"type":"long","logicalType":"timestamp-millis"}`, `"2025-01-31T12:00:00.0001Z"`, "is not of type timestamp-millis"},
		{money, `1000`, "more than 3 digits before the point"},
		{money, `1e999999999`, "is not of type decimal"},
		{money, `"1/2"`, "is not of type decimal"},
		{list, `{"v":1,"next":{"v":2,"next":{"v":"x","next":null}}}`, `next.next.v: "x" is not of type int`},
		{list, `{"v":1}`, "the field next is missing"},
		{list, `{"v":1,"next":null,"w":2}`, `the field "w" is not in the schema`},
		{list, strings.Repeat(`{"v":1,"next":`, 5000) + "null" + strings.Repeat("}", 5000), "nested too deeply"},
		{unfitDefault, `{}`, "a: it is missing, and its default does not fit"},
	} {
		if _, err := encode(
			avroOf(c.schema), codec.PlainOnly, c.text,
		); err == nil || !strings.Contains(err.Error(), c.want) ||
			len(err.Error()) > 200 {
			t.Errorf("%.80s as %s gives %.300v, want %q", c.text, c.schema, err, c.want)
		}
	}
	_, err := decode(
		avroOf(`{"type":"array","items":"null"}`), true, nil, []byte("\xfe\xff\xff\xff\xff\xff\x7f\x00"),
	)
	if err == nil {
		t.Error("an array of billions of nulls decodes")
	}
}

func TestTheDialectDecidesWhatIsValidInBoth(t *testing.T) {
	for _, c := range []struct {
		dialect    codec.Dialect
		text, want string
	}{
		{codec.AvroFirst, `"abcd"`, "0861626364"},
		{codec.PlainFirst, `"abcd"`, "0669b71d"},
		{codec.PlainFirst, `"\u00ff"`, "02ff"},
	} {
		if got, err := encode(avroOf(`"bytes"`), c.dialect, c.text); err != nil ||
			hex.EncodeToString(got.Payload) != c.want {
			t.Errorf("%s in dialect %d is %x, %v; want %s", c.text, c.dialect, got.Payload, err, c.want)
		}
	}
}

func nativeSchema() *schema.Schema {
	file := protodesc.ToFileDescriptorProto(sourcecontextpb.File_google_protobuf_source_context_proto)
	set := must(proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}}))
	definition := map[string]any{"fileDescriptorSet": set, "rootMessageTypeName": "google.protobuf.SourceContext"}
	return &schema.Schema{Type: schema.ProtobufNative, Data: must(json.Marshal(definition))}
}

func TestTheOtherTypesGoBothWays(t *testing.T) {
	inline := schema.Pair("", schema.Schema{Type: schema.Bytes}, "", schema.Schema{Type: "INT8"})
	inline.Properties["kv.encoding.type"] = "INLINE"
	record := `{"type":"record","name":"R","fields":[{"name":"b","type":"int"},{"name":"a","type":["null","int"]}]}`
	for _, c := range []struct {
		schema              *schema.Schema
		json, payload, java string
	}{
		{&schema.Schema{Type: "INT16"}, `-2`, "\xff\xfe", "{value=-2, type=class java.lang.Short}"},
		{&schema.Schema{Type: "BOOLEAN"}, `true`, "\x01", "{value=true, type=class java.lang.Boolean}"},
		{&schema.Schema{Type: "FLOAT"}, `1.5`, "\x3f\xc0\x00\x00", "{value=1.5, type=class java.lang.Float}"},
		{&schema.Schema{Type: "LOCAL_DATE"}, `"1970-01-03"`, "\x00\x00\x00\x00\x00\x00\x00\x02", "{value=1970-01-03, type=class java.time.LocalDate}"},
		{&schema.Schema{Type: "INSTANT"}, `"1970-01-01T00:00:01.000000002Z"`, "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x02", ""},
		{&schema.Schema{Type: schema.String}, `"a\"b"`, `a"b`, `{value=a"b, type=class java.lang.String}`},
		{&schema.Schema{Type: schema.JSON, Data: []byte(record)}, `{"b":1}`, `{"b":1}`, "{a=NULL, b=1}"},
		{nativeSchema(), `{"file_name":"f"}`, "\x0a\x01f", "{file_name=f}"},
		{&inline, `{"key":"aw==","value":null}`, "\x00\x00\x00\x01k\xff\xff\xff\xff", "{key={value=k, type=class java.lang.String}, value={value=NULL}}"},
	} {
		encoder := must(codec.NewEncoder(c.schema, codec.PlainOnly, native.Parse))
		if got, err := encoder.FromJSON([]byte(c.json)); err != nil || string(got.Payload) != c.payload ||
			encoder.Check(got.Payload) != nil {
			t.Errorf("%s as %s is %q, %v; want %q", c.json, c.schema.Type, got.Payload, err, c.payload)
		}
		if got, err := decode(c.schema, true, nil, []byte(c.payload)); err != nil || got != c.json {
			t.Errorf("%s prints as %s, %v; want %s", c.schema.Type, got, err, c.json)
		}
		if got, _ := decode(c.schema, false, nil, []byte(c.payload)); c.java != "" && got != c.java {
			t.Errorf("%s prints for people as %s, want %s", c.schema.Type, got, c.java)
		}
		if _, err := encoder.FromJSON([]byte(`{"other":1}`)); err == nil {
			t.Errorf("%s takes any object", c.schema.Type)
		}
	}
}

func TestASeparatedPairHasItsKeyApart(t *testing.T) {
	pair := schema.Pair("", schema.Schema{Type: "INT8"}, "", schema.Schema{Type: schema.String})
	got := must(encode(&pair, codec.PlainOnly, `{"key":7,"value":null}`))
	if !got.HasKey || string(got.Key) != "\x07" || !got.IsNull {
		t.Errorf("got %+v", got)
	}
	if text := must(decode(&pair, true, []byte("Bw=="), []byte("v"))); text != `{"key":7,"value":"v"}` {
		t.Errorf("it prints as %s", text)
	}
}

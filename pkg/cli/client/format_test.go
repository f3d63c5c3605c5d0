package client

import (
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

func TestSplitIsJavas(t *testing.T) {
	for _, c := range []struct {
		text, separator string
		want            []string
	}{
		{",a,,b,,", ",", []string{"", "a", "", "b"}},
		{"", ",", []string{""}},
		{",,", ",", nil},
		{"i|j", "|", []string{"i", "|", "j"}},
		{"a;b  c", ";| +", []string{"a", "b", "c"}},
	} {
		if got := split(c.text, regexp.MustCompile(c.separator)); !slices.Equal(got, c.want) {
			t.Errorf("split(%q, %q) = %q, want %q", c.text, c.separator, got, c.want)
		}
	}
}

func TestKeysGoWhereJavaSendsThem(t *testing.T) {
	for _, c := range []struct {
		key              string
		partitions, want uint32
	}{{"customer-42", 3, 1}, {"customer-42", 7, 6}, {"é世🎉", 7, 1}} {
		if got := wire.JavaHash(c.key) % c.partitions; got != c.want {
			t.Errorf("%q on %d partitions goes to %d, want %d", c.key, c.partitions, got, c.want)
		}
	}
}

func TestBytesThatAreNotText(t *testing.T) {
	data := []byte("A\xffB\x01C\xe4\xb8 and more bytes")
	if got, want := validText(data), "A\uFFFDB\x01C\uFFFD and more bytes"; got != want {
		t.Errorf("text %q, want %q", got, want)
	}
	want := "00000000 41 FF 42 01 43 E4 B8 20 61 6E 64 20 6D 6F 72 65 A.B.C.. and more\n" +
		"00000010 20 62 79 74 65 73                                bytes\n"
	if got := hexDump(data); got != want {
		t.Errorf("dump\n%s, want\n%s", got, want)
	}
}

func avroFromJSON(t *testing.T, definition, text string) ([]byte, error) {
	t.Helper()
	encode, err := avroEncoder(definition)
	if err != nil {
		t.Fatal(err)
	}
	return encode(text)
}

func TestAvro(t *testing.T) {
	const list = `{"type":"record","name":"L","namespace":"n","fields":[{"name":"v","type":"int"},{"name":"next","type":["null","L"]}]}`
	for _, c := range []struct{ schema, json, binary, printed string }{
		{`"long"`, `-64`, "7f", "-64"},
		{`"boolean"`, `true`, "01", "true"},
		{`"float"`, `0.1`, "cdcccc3d", "0.1"},
		{`"double"`, `1e7`, "00000000d0126341", "1.0E7"},
		{`"bytes"`, `"a\u00ff"`, "0461ff", "a\uFFFD"},
		{`{"type":"long","logicalType":"timestamp-millis"}`, `1`, "02", "1"},
		{`{"type":"fixed","name":"F","size":2}`, `"ab"`, "6162", "ab"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, `"B"`, "02", "B"},
		{`{"type":"array","items":"long"}`, `[3,27]`, "04063600", "[3, 27]"},
		{`{"type":"map","values":"string"}`, `{"k":"v"}`, "02026b027600", "{k=v}"},
		{list, `{"next":{"n.L":{"v":2,"next":null}},"v":1}`, "02020400", "{next={next=NULL, v=2}, v=1}"},
	} {
		schema, err := parseAvro(c.schema)
		if err != nil {
			t.Fatal(err)
		}
		data, err := avroFromJSON(t, c.schema, c.json)
		if got := hex.EncodeToString(data); err != nil || got != c.binary {
			t.Fatalf("%s as %s is %s, %v; want %s", c.json, c.schema, got, err, c.binary)
		}
		if value, err := (formatter{}).avro(schema, data); err != nil || tidy(value).Java() != c.printed {
			t.Errorf("%s prints as %s, %v; want %s", c.json, tidy(value).Java(), err, c.printed)
		}
		if _, err := (formatter{}).avro(schema, data[:len(data)-1]); err == nil {
			t.Errorf("%s decodes without its last byte", c.json)
		}
	}
}

func TestAvroRefusesWhatDoesNotFit(t *testing.T) {
	for definition, text := range map[string]string{
		`"int"`: `2147483648`, `"long"`: `"1"`, `"string"`: `1`, `"bytes"`: `"世"`, `["null","int"]`: `1`, `["int"]`: `null`,
		`{"type":"fixed","name":"F","size":2}`: `"a"`, `{"type":"enum","name":"E","symbols":["A"]}`: `"B"`, `"double"`: `{`,
	} {
		if _, err := avroFromJSON(t, definition, text); err == nil {
			t.Errorf("%s passes as %s", text, definition)
		}
	}
	nulls, _ := parseAvro(`{"type":"array","items":"null"}`)
	if _, err := (formatter{}).avro(nulls, []byte("\xfe\xff\xff\xff\xff\xff\x7f\x00")); err == nil {
		t.Error("an array of billions of nulls decodes")
	}
}

func TestDecoders(t *testing.T) {
	set, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{
		File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(wrapperspb.File_google_protobuf_wrappers_proto)},
	})
	native, _ := json.Marshal(map[string]any{"fileDescriptorSet": set, "rootMessageTypeName": "google.protobuf.Int32Value"})
	separated := map[string]string{"key.schema.type": "INT8", "value.schema.type": "STRING", "kv.encoding.type": "SEPARATED"}
	for _, c := range []struct{ kind, definition, payload, want string }{
		{"Int16", "", "\xff\xfe", "{value=-2, type=class java.lang.Short}"},
		{"Bool", "", "\x01", "{value=true, type=class java.lang.Boolean}"},
		{"Float", "", "\x3f\xc0\x00\x00", "{value=1.5, type=class java.lang.Float}"},
		{"Json", `{"type":"record","name":"R","fields":[{"name":"b","type":"int"},{"name":"a","type":"int"}]}`, `{"b":1,"x":2}`, "{a=NULL, b=1}"},
		{"ProtobufNative", string(native), "\x08\x07", "7"},
		{"KeyValue", strings.Repeat("\x00", 8), "v", "{key={value=7, type=class java.lang.Byte}, value={value=v, type=class java.lang.String}}"},
	} {
		decode, err := formatter{}.decoder(c.kind, []byte(c.definition), separated)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode("Bw==", []byte(c.payload)); err != nil || got != c.want {
			t.Errorf("%s prints as %s, %v; want %s", c.kind, got, err, c.want)
		}
	}
}

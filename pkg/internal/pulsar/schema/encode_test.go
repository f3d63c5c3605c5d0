package schema_test

import (
	"testing"

	hamba "github.com/hamba/avro/v2"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

func FuzzWhatIsEncodedAsAvroIsReadByAnotherLibrary(f *testing.F) {
	const definition = `{"type":"record","name":"R","fields":[{"name":"v","type":["null","R","int","long","float","double","boolean","string","bytes",
		{"type":"enum","name":"E","symbols":["A"]},{"type":"fixed","name":"F","size":1},{"type":"array","items":"R"},{"type":"map","values":"R"}]}]}`
	encode, err := schema.Schema{Type: schema.Avro, Data: []byte(definition)}.Encoder()
	if err != nil {
		f.Fatal(err)
	}
	theirs := hamba.MustParse(definition)
	f.Add(
		`{"v":{"array":[{"v":{"map":{"k":{"v":{"F":"ÿ"}}}}},{"v":{"E":"A"}},{"v":{"R":{"v":{"double":1e3}}}},{"v":null},{"v":{"int":-1}}]}}`,
	)
	f.Fuzz(func(t *testing.T, text string) {
		if data, err := encode(text); err == nil {
			const sentinel = 42
			reader := hamba.NewReader(nil, 0).Reset(append(data, 2*sentinel))
			reader.ReadNext(theirs)
			if reader.ReadInt() != sentinel || reader.Error != nil {
				t.Fatalf("%s is %x: %v", text, data, reader.Error)
			}
		}
	})
}

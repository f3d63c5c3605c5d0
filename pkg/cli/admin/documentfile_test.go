package admin

import (
	"encoding/json"
	"testing"
)

func TestYAMLKeepsTheSpellingOfTextAndTheLastOfARepeatedKey(t *testing.T) {
	const file = `
tenant: 007
inputs: [1.10, on, 0x1F]
count: 1
count: 2
enabled: yes
labels: &labels {version: 1.0, version: 2.0}
settings: {<<: *labels, nested: {size: 010, quiet: on}}
`
	var document struct {
		Tenant   *string           `json:"tenant"`
		Inputs   []string          `json:"inputs"`
		Count    *int32            `json:"count"`
		Enabled  bool              `json:"enabled"`
		Labels   map[string]string `json:"labels"`
		Settings map[string]any    `json:"settings"`
	}
	if err := decodeDocument(nil, "file", []byte(file), &document); err != nil {
		t.Fatal(err)
	}
	const want = `{"tenant":"007","inputs":["1.10","on","0x1F"],"count":2,"enabled":true,"labels":{"version":"2.0"},` +
		`"settings":{"nested":{"quiet":true,"size":8},"version":2}}`
	if got, err := json.Marshal(document); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAFileThatIsNotUTF8IsRefused(t *testing.T) {
	var upload schemaUpload
	if err := decodeDocument(nil, "file", []byte("{\"schema\":\"caf\xe9\"}"), &upload); err == nil {
		t.Errorf("it was read as %+v", upload)
	}
}

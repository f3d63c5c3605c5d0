package admin

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// schemaUpload is a schema as the admin API takes it.
type schemaUpload struct {
	Type       string            `json:"type"`
	Schema     string            `json:"schema"`
	Properties map[string]string `json:"properties,omitzero"`
}

// readSchemaFile takes Pulsar's form, a bare Avro definition, or what 'schemas get' has printed.
func readSchemaFile(c *call, path string) (upload schemaUpload, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return upload, err
	}
	decoded, err := conffile.Text(data)
	if err != nil {
		return upload, fmt.Errorf("%s is not valid: %w", path, err)
	}
	text := []byte(decoded)
	document, _ := output.Parse(text) // What is not JSON may be Pulsar's form in YAML.
	if info := document.Field("schemaInfo"); info.Kind == output.Object {
		document = info
	}
	switch {
	case isAvroDefinition(document):
		return schemaUpload{Type: "AVRO", Schema: document.Compact(), Properties: map[string]string{}}, nil
	case document.Field("name").Kind == output.String && document.Field("timestamp").Kind == output.Literal:
		return printedSchema(c, path, document), nil
	case document.Field("schema").Kind == output.Object:
		text = []byte(document.With("schema", output.Text(document.Field("schema").Compact())).Compact())
	}
	if err := decodeDocument(c, path, text, &upload); err != nil {
		return upload, err
	}
	if upload.Type == "" {
		return upload, fmt.Errorf(`%s has no "type", such as AVRO, JSON or STRING`, path)
	}
	return upload, nil
}

// isAvroDefinition goes by the type, which Avro writes in lower case and Pulsar in upper.
func isAvroDefinition(document output.Value) bool {
	kind := document.Field("type").Text
	isComplex := slices.Contains([]string{"record", "enum", "array", "map", "fixed"}, kind)
	return document.Kind == output.Object && isComplex && document.Field("schema").Kind == output.Null
}

func printedSchema(c *call, path string, info output.Value) schemaUpload {
	upload := schemaUpload{Type: info.Field("type").Text, Properties: map[string]string{}}
	for _, property := range info.Field("properties").Items {
		upload.Properties[property.Key] = property.Text
	}
	definition := printedDefinition(info)
	if upload.Type == "KEY_VALUE" {
		half := func(side string) output.Value { return printedDefinition(definition.Field(side)) }
		definition = output.Value{Kind: output.Object}.With("key", half("key")).With("value", half("value"))
	}
	upload.Schema = definition.Text
	if definition.Kind != output.Object {
		return upload
	}
	upload.Schema = definition.Compact()
	if hasNullDefault := strings.Contains(upload.Schema, `"default":null`); hasNullDefault ||
		!strings.Contains(upload.Schema, `"null"`) {
		return upload
	}
	if stored, ok := storedDefinition(c, info.Field("name").Text, definition); ok {
		upload.Schema = stored
	} else {
		c.warn("%s may lack defaults that are null: 'schemas get' prints those only with --output json", path)
	}
	return upload
}

// printedDefinition is an object if the definition is JSON, and else its text.
func printedDefinition(info output.Value) output.Value {
	definition := info.Field("schema")
	if listed := info.Field("schemaDefinition"); listed.Kind == output.String {
		definition = listed
	}
	if definition.Kind == output.Object {
		return definition
	}
	if object, err := output.Parse([]byte(definition.Text)); err == nil && object.Kind == output.Object {
		return object
	}
	if data, err := base64.StdEncoding.DecodeString(definition.Text); err == nil {
		return output.Text(string(data))
	}
	return output.Text(definition.Text)
}

// storedDefinition finds the definition that was printed, on the command's topic or on the one of its namespace that
// the print names. Pulsar's form leaves out each member that is null, so only the broker knows whether a field had that
// default.
func storedDefinition(c *call, name string, printed output.Value) (definition string, ok bool) {
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return "", false
	}
	named := c.topic
	named.Local = name
	for _, topic := range []names.Topic{c.topic, named} {
		// A topic that cannot be asked has no such definition.
		all, _ := rest.Get[struct{ GetSchemaResponses []output.Schema }](c.ctx,
			client, rest.SchemaPath(topic)+"/schemas")
		for _, version := range slices.Backward(all.GetSchemaResponses) {
			if stored, err := output.Parse([]byte(version.Data)); err == nil && stored.Gson("") == printed.Gson("") {
				return version.Data, true
			}
		}
	}
	return "", false
}

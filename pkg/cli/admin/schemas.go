package admin

import (
	"encoding/json"
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func schemaCommands() []command {
	topic := target{[]string{"topic"}, func(c *call) error {
		err := onTopic().resolve(c)
		c.path = rest.SchemaPath(c.topic)
		return err
	}}
	version := cmdline.Int64("-v,--version", "This version instead of the latest; the first is 0")
	all := cmdline.Bool("-a,--all-version", "Every version")
	force := cmdline.Bool("-f,--force", "Erase the stored versions, so that the next is 0 again")
	file := cmdline.Path(
		"-f,--filename",
		`An .avsc file, what 'schemas get' printed, or {"type": "AVRO", "schema": "<the definition, as a string>", "properties": {}}`,
	).Required()
	schemaInFile := func(c *call) (any, error) { return readSchemaFile(c, file.Value) }
	return []command{
		{
			Name: "get", Short: "Show a topic's schema", On: topic, Flags: flags{version, all},
			Example: "pulsar-admin schemas get orders\npulsar-admin schemas get orders --version 0",
			Run:     func(c *call) error { return showSchema(c, version, all.Value) },
		},
		{
			Name:  "upload",
			Short: "Add a version of a topic's schema",
			On:    topic,
			Flags: flags{file},
			Call:  "POST ~/schema",
			Body:  schemaInFile,
			Example: "pulsar-admin schemas upload orders -f order.avsc\n" +
				`echo '{"type": "STRING", "schema": "", "properties": {}}' > schema.json` + "\npulsar-admin schemas upload orders -f schema.json",
		},
		{
			Name: "compatibility", Short: "Fail unless a schema could be uploaded", On: topic, Flags: flags{file},
			Call: "POST ~/compatibility", Body: schemaInFile, Print: failIfIncompatible,
		},
		{
			Name:  "metadata",
			Short: "Show where each version of a schema is stored",
			On:    topic,
			Call:  "GET ~/metadata",
			Print: asJSON,
		},
		{
			Name:  "delete",
			Short: "Delete a topic's schema",
			On:    topic,
			Flags: flags{force},
			Call:  "DELETE ~/schema?force={--force}",
		},
		needsJVM(command{
			Name: "extract", Short: "Derive a schema from a Java class", On: topic,
			Flags: flags{
				cmdline.String("-j,--jar", "The jar").Required(),
				cmdline.String("-c,--classname", "The class").Required(),
				cmdline.EnumAnyCase("-t,--type", "The schema's type", "avro", "json").Required(),
				cmdline.BoolWithValue("-a,--always-allow-null", "Whether every field may be null").Default("true"),
				cmdline.Bool("-n,--dry-run", "Print the schema instead of uploading it"),
			},
		}, "write the schema in a file, and use 'schemas upload'"),
	}
}

func failIfIncompatible(_ output.Printer, body []byte) error {
	var answer struct{ Compatibility *bool }
	if json.Unmarshal(body, &answer) == nil && answer.Compatibility != nil && !*answer.Compatibility {
		return errors.New("the schema is not compatible with the topic's")
	}
	return nil
}

func showSchema(c *call, version *cmdline.Value[int64], all bool) error {
	template := "GET ~/schema"
	show := c.out.SchemaWithVersion
	switch {
	case version.Given && all:
		return cmdline.Usagef("Only one of --version and --all-version can be given")
	case all:
		return showAllSchemas(c)
	case version.Value < 0:
		return cmdline.Usagef("Invalid value for option '--version': %d is negative", version.Value)
	case version.Given:
		template = "GET ~/schema/{--version}"
		show = c.out.Schema
	}
	schema, err := fetch[output.Schema](c, template)
	if err != nil {
		return err
	}
	return show(c.shownSchema(schema))
}

func showAllSchemas(c *call) error {
	all, err := fetch[struct{ GetSchemaResponses []output.Schema }](c, "GET ~/schemas")
	if err != nil {
		return err
	}
	return c.out.Series(func(out output.Printer) error {
		for _, schema := range all.GetSchemaResponses {
			if err := out.SchemaInList(c.shownSchema(schema)); err != nil {
				return err
			}
		}
		return nil
	})
}

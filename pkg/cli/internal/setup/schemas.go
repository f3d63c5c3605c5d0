package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// version is one of a topic's schemas.
type version struct {
	schema.Schema
	// isForced adds it whatever the strategy is, as happened when the strategy was another.
	isForced bool
	line     int
}

func (p *parser) versions(node *yaml.Node) (all []version) {
	fields := record(
		field{
			"type",
			"type",
			anyText(),
			required,
		},
		field{"definition", "definition", form{parse: (*parser).definition}, optional},
		field{
			"file",
			"file",
			anyText(),
			optional,
		},
		field{properties, properties, mapOf(anyText(), anyText()), optional},
		field{"force", "force", boolean(), optional},
	)
	for _, item := range p.items(node) {
		before := len(p.list)
		if given := fields.parse(p, item); len(p.list) == before {
			parsed, err := p.schema(given)
			if err != nil {
				p.add(item.Line, "%v", err)
			}
			all = append(all, version{parsed, given.Field("force").Text == "true", item.Line})
		}
	}
	return all
}

func (p *parser) schema(given output.Value) (schema.Schema, error) {
	text := given.Field("definition").Text
	if path := given.Field("file").Text; path != "" {
		if text != "" {
			return schema.Schema{}, errors.New("a schema has a definition or a file, not both")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(p.dir, path)
		}
		data, err := os.ReadFile(path)
		if err == nil {
			text, err = conffile.Text(data)
		}
		if err != nil {
			return schema.Schema{}, err
		}
	}
	parsed, err := schema.FromText(schema.Type(strings.ToUpper(given.Field("type").Text)),
		text, textsIn(given.Field(properties)))
	if err != nil {
		return parsed, err
	}
	return parsed, parsed.Validate()
}

// definition takes JSON as text, or written out as YAML.
func (p *parser) definition(node *yaml.Node) output.Value {
	node = p.resolve(node)
	if node.Kind == yaml.ScalarNode {
		return anyText().parse(p, node)
	}
	return output.Text(p.json(node, 0).Compact())
}

func (p *parser) json(node *yaml.Node, depth int) output.Value {
	node = p.resolve(node)
	switch {
	case depth > deepest:
		p.add(node.Line, "this is nested too deeply")
	case node.Kind == yaml.MappingNode:
		object := output.Value{Kind: output.Object}
		for _, pair := range p.pairs(node) {
			object = object.With(pair.key, p.json(pair.value, depth+1))
		}
		return object
	case node.Kind == yaml.SequenceNode:
		list := output.ArrayOf()
		for _, item := range node.Content {
			list.Items = append(list.Items, p.json(item, depth+1))
		}
		return list
	case node.ShortTag() != "!!str" && json.Valid([]byte(node.Value)):
		return output.Value{Kind: output.Literal, Text: node.Value}
	case node.ShortTag() == "!!bool":
		return boolean().parse(p, node)
	case !isNull(node):
		return output.Text(node.Value)
	}
	return output.Value{}
}

func (v version) show() output.Value {
	shown := output.Value{Kind: output.Object}.With("type", output.Text(string(v.Type)))
	if text := v.Text(); text != "" {
		shown = shown.With("definition", output.Text(text))
	}
	if len(v.Properties) > 0 {
		shown = shown.With(properties, output.ObjectOf(v.Properties))
	}
	if v.isForced {
		shown = shown.With("force", output.Bool(true))
	}
	return shown
}

func readVersions(ctx context.Context, client *rest.Client, topic id) (all []version, err error) {
	history, err := client.Schemas(ctx, topic.topic)
	for _, stored := range history {
		all = append(all, version{Schema: stored.Schema})
	}
	return all, err
}

func historyOf(versions []version) (history schema.History) {
	for i, v := range versions {
		history = append(history, schema.Version{Schema: v.Schema, Number: int64(i)})
	}
	return history
}

// markForced finds the versions that an empty topic would refuse under today's strategy.
func markForced(versions []version, strategy api.SchemaStrategy) {
	history := historyOf(versions)
	for i := range versions {
		versions[i].isForced = history[:i].Allows(versions[i].Schema, strategy) != nil
	}
}

// planSchemas adds the versions that the topic lacks. None is ever removed, because stored messages name them.
func (p *planner) planSchemas(want, have, final *resource, strategy api.SchemaStrategy) {
	history := historyOf(have.schemas)
	for _, v := range want.schemas {
		if _, ok := history.Find(v.Schema); ok {
			continue
		}
		change := Change{Action: Add, id: want.id, setting: schemaKey, to: v.show(), line: v.line}
		change.requests = one(http.MethodPost, rest.SchemaPath(want.topic)+"/schema", struct {
			Type       schema.Type       `json:"type"`
			Schema     string            `json:"schema"`
			Properties map[string]string `json:"properties"`
		}{v.Type, v.Text(), textsIn(output.ObjectOf(v.Properties))})
		if v.isForced {
			rule := p.attributes.ofPolicy(Topic, policy.SchemaStrategy)
			change.requests = slices.Concat(
				rule.set(edit{resource: final, value: output.Text(string(api.AlwaysCompatible))}), change.requests,
			)
			if own := final.values[rule.label()]; rule.isUnset(own) {
				change.cleanUp = rule.remove(edit{resource: final})
			} else {
				change.cleanUp = rule.set(edit{resource: final, value: own})
			}
		} else if err := history.Allows(v.Schema, strategy); err != nil {
			p.add(cmp.Or(v.line, want.line("")), "%s: %v", want, err)
		}
		history = append(history, schema.Version{Schema: v.Schema, Number: int64(len(history))})
		p.changes = append(p.changes, change)
	}
}

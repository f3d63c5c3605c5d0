package web

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

type schemaVersion struct {
	Version int64 `json:"version"`
}

type schemaDocument struct {
	schemaVersion
	Type       schema.Type       `json:"type"`
	Timestamp  int64             `json:"timestamp"`
	Data       string            `json:"data"`
	Properties map[string]string `json:"properties"`
}

// schemaEntry is where Pulsar keeps a version in BookKeeper. Here that is nowhere.
type schemaEntry struct {
	api.MessageID
	schemaVersion
}

func (s *Server) mountSchemas() {
	on := func(route string, rule auth.Rule, handle topicHandler) {
		s.mount(
			route,
			rule,
			withTopic(names.Persistent, handle),
			namespacePaths("/admin/v2/schemas", "/admin/schemas", "/{topic}")...)
	}
	on("GET /schema", auth.GetMetadata, s.getSchema)
	on("GET /schema/{version}", auth.GetMetadata, s.getSchema)
	on("GET /schemas", auth.GetMetadata, s.allSchemas)
	on("GET /metadata", auth.GetMetadata, s.schemaMetadata)
	on("DELETE /schema", auth.TenantAdmin, func(r *request, topic names.Topic) (any, error) {
		number, err := s.Engine.Catalog.Schemas.Delete(topic, r.flag("force"))
		return schemaVersion{number}, err
	})
	on("POST /schema", auth.Produce, withSchema(func(topic names.Topic, given schema.Schema) (any, error) {
		number, err := s.Engine.Catalog.Schemas.Upload(topic, given)
		return struct {
			Version schemaVersion `json:"version"`
		}{schemaVersion{number}}, err
	}))
	on("POST /version", auth.GetMetadata, withSchema(func(topic names.Topic, given schema.Schema) (any, error) {
		history, err := s.Engine.Catalog.Schemas.History(topic)
		if known, ok := history.Find(given); ok {
			return schemaVersion{known.Number}, err
		}
		return schemaVersion{schema.NoVersion}, err
	}))
	on("POST /compatibility", auth.TenantAdmin, withSchema(func(topic names.Topic, given schema.Schema) (any, error) {
		strategy, err := s.Engine.Catalog.Schemas.Check(topic, given)
		return accepted{struct {
			Strategy     api.SchemaStrategy `json:"schemaCompatibilityStrategy"`
			IsCompatible bool               `json:"compatibility"`
		}{strategy, err == nil}}, err
	}))
}

func withSchema(handle func(names.Topic, schema.Schema) (any, error)) topicHandler {
	return func(r *request, topic names.Topic) (any, error) {
		var body struct {
			Type       schema.Type
			Schema     string
			Properties map[string]string
		}
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		given, err := schema.FromText(body.Type, body.Schema, body.Properties)
		if err != nil {
			return nil, err
		}
		return handle(topic, given)
	}
}

func documentOf(v schema.Version) schemaDocument {
	if v.Properties == nil {
		v.Properties = map[string]string{}
	}
	return schemaDocument{
		schemaVersion: schemaVersion{v.Number},
		Type:          v.Type,
		Timestamp:     v.CreatedAt,
		Data:          v.Text(),
		Properties:    v.Properties,
	}
}

func (s *Server) getSchema(r *request, topic names.Topic) (any, error) {
	history, err := s.Engine.Catalog.Schemas.History(topic)
	if err == nil && r.param("version") != "" {
		var number int64
		number, err = r.intParam("version")
		history = slices.DeleteFunc(slices.Clone(history), func(v schema.Version) bool { return v.Number != number })
	}
	if err != nil {
		return nil, err
	}
	if len(history) == 0 {
		return nil, api.NotFound("Schema not found")
	}
	return documentOf(history[len(history)-1]), nil
}

func (s *Server) allSchemas(_ *request, topic names.Topic) (any, error) {
	history, err := s.Engine.Catalog.Schemas.History(topic)
	documents := make([]schemaDocument, len(history))
	for i, version := range history {
		documents[i] = documentOf(version)
	}
	return struct {
		All []schemaDocument `json:"getSchemaResponses"`
	}{documents}, err
}

func (s *Server) schemaMetadata(_ *request, topic names.Topic) (any, error) {
	history, err := s.Engine.Catalog.Schemas.History(topic)
	if err != nil {
		return nil, err
	}
	if len(history) == 0 {
		return nil, api.NotFound("Schema not found")
	}
	index := make([]schemaEntry, len(history))
	for i, version := range history {
		index[i] = schemaEntry{api.Earliest(), schemaVersion{version.Number}}
	}
	return struct {
		Info  schemaEntry   `json:"info"`
		Index []schemaEntry `json:"index"`
	}{index[len(index)-1], index}, nil
}

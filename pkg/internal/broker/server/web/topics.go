package web

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func (s *Server) mountTopics() {
	s.onDomain("GET", auth.GetTopics, func(r *request, ns names.Namespace, domain names.Domain) (any, error) {
		if r.query("properties") != "" {
			r.warn(
				"the properties have no effect: they are for a plugin that lists topics, and the bundled broker has none",
			)
		}
		return s.topicsInBundle(ns, domain, r.query("bundle"))
	})
	s.mount("GET", auth.GetBundle, withNamespace(func(r *request, ns names.Namespace) (any, error) {
		return s.topicsInBundle(ns, names.NonPersistent, r.param("bundle"))
	}), namespacePaths("/admin/v2/non-persistent", "/admin/non-persistent", "/{bundle}")...)
	s.onDomain(
		"GET /partitioned",
		auth.GetTopics,
		func(_ *request, ns names.Namespace, domain names.Domain) (any, error) {
			return fullNames(s.Engine.Catalog.Topics.ListPartitioned(ns, domain))
		},
	)
	s.onTopic("PUT", auth.CreateTopic, s.createTopic)
	s.onTopic("DELETE", auth.DeleteTopic, func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.DeleteTopic(topic, r.flag("force"))
	})
	s.onTopic("GET /partitions", auth.Lookup, func(r *request, topic names.Topic) (any, error) {
		return s.Engine.Catalog.Topics.Metadata(topic, r.flag("checkAllowAutoCreation"))
	})
	s.onTopic("PUT /partitions", auth.Policy("PARTITION"), s.createPartitionedTopic)
	s.onTopic("POST /partitions", auth.Policy("PARTITION"), func(r *request, topic names.Topic) (any, error) {
		var count int32
		if err := r.decode(&count); err != nil {
			return nil, err
		}
		return nil, s.Engine.Catalog.Topics.Grow(topic, count)
	})
	s.onTopic("DELETE /partitions", auth.DeleteTopic, func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.DeletePartitionedTopic(topic, r.flag("force"))
	})
	s.mountTopicLifecycle()
}

func (s *Server) createTopic(r *request, topic names.Topic) (any, error) {
	var properties map[string]string
	body, err := r.body()
	if body != nil && string(body) != `""` { // Some clients send an empty string for no body.
		err = api.Unmarshal(body, &properties)
	}
	if err != nil {
		return nil, err
	}
	if properties[shadowSource] != "" {
		return nil, noShadowTopics()
	}
	return nil, s.Engine.Catalog.Topics.Create(topic, properties)
}

func (s *Server) createPartitionedTopic(r *request, topic names.Topic) (any, error) {
	var metadata api.PartitionedMetadata
	var into any = &metadata.Partitions
	if r.mediaType() == api.PartitionedMetadataType {
		into = &metadata
	}
	if err := r.decode(into); err != nil {
		return nil, err
	}
	if metadata.Properties[shadowSource] != "" {
		return nil, noShadowTopics()
	}
	return nil, s.Engine.Catalog.Topics.CreatePartitioned(topic, metadata.Partitions, metadata.Properties)
}

// topicsInBundle lists all of them if the bundle is empty.
func (s *Server) topicsInBundle(ns names.Namespace, domain names.Domain, bundle string) (any, error) {
	topics, err := s.Engine.Catalog.Topics.List(ns, domain)
	if err != nil || bundle == "" {
		return fullNames(topics, err)
	}
	layers, err := s.Engine.Catalog.Policies.OfNamespace(ns)
	bundles := policy.Bundles.Effective(layers)
	if err == nil && domain == names.NonPersistent {
		_, err = bundles.Find(ns.String(), bundle)
	}
	return fullNames(
		slices.DeleteFunc(
			topics,
			func(topic names.Topic) bool { return err != nil || bundles.Of(topic.String()) != bundle },
		),
		err,
	)
}

package web

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

func (s *Server) mountBrokers() {
	s.onAdmin(
		"GET /brokers/health",
		auth.OnBroker("HEALTH_CHECK"),
		func(*request) (any, error) { return text("ok"), s.Engine.Health() },
	)
	s.onAdmin("GET /brokers/ready", auth.Authenticated, func(*request) (any, error) { return text("ok"), nil })
	s.onAdmin(
		"GET /brokers/version",
		auth.Authenticated,
		func(*request) (any, error) { return text(version.Full()), nil },
	)
	s.onAdmin(
		"GET /brokers",
		auth.OnBroker("LIST_BROKERS"),
		func(*request) (any, error) { return []string{s.BrokerID}, nil },
	)
	s.onAdmin(
		"GET /brokers/{cluster}",
		auth.OnBroker("LIST_BROKERS"),
		func(r *request) (any, error) { return []string{s.BrokerID}, s.checkOwnCluster(r.param("cluster")) },
	)
	s.onAdmin("GET /brokers/leaderBroker", auth.OnBroker("GET_LEADER_BROKER"), func(*request) (any, error) {
		return leader{cmp.Or(s.Addresses.HTTPURL, s.Addresses.HTTPURLTLS), s.BrokerID}, nil
	})
	s.onAdmin("GET /brokers/{cluster}/{broker}/ownedNamespaces", auth.OnBroker("LIST_OWNED_NAMESPACES"), s.ownedBundles)
	// It would name the metadata store and BookKeeper, and the bundled broker has neither.
	s.onAdmin(
		"GET /brokers/internal-configuration",
		auth.OnBroker("GET_INTERNAL_CONFIGURATION_DATA"),
		func(*request) (any, error) { return struct{}{}, nil },
	)
	s.onAdmin(
		"GET /brokers/backlog-quota-check",
		auth.OnBroker("CHECK_BACKLOG_QUOTA"),
		func(r *request) (any, error) { return noContent{}, s.Engine.CheckQuotas(r.Context()) },
	)
	s.onAdmin("POST /brokers/shutdown", auth.OnBroker("SHUTDOWN"), s.shutDown)
	s.mount("GET /status.html", auth.Public, s.status, "")

	s.onAdmin("GET /brokers/configuration", auth.OnBroker("LIST_DYNAMIC_CONFIGURATIONS"), func(*request) (any, error) {
		return api.Set(slices.Concat(settings.DynamicKeys(), settings.RecordedKeys())), nil
	})
	s.onAdmin(
		"GET /brokers/configuration/runtime",
		auth.OnBroker("LIST_RUNTIME_CONFIGURATIONS"),
		func(*request) (any, error) {
			values, err := s.Engine.Catalog.Dynamic.All()
			if err == nil {
				maps.Copy(values, s.Engine.Settings().Values()) // What is in force beats what is only recorded.
				settings.HideSecrets(values)
			}
			return values, err
		},
	)
	s.onAdmin(
		"GET /brokers/configuration/values",
		auth.OnBroker("LIST_DYNAMIC_CONFIGURATIONS"),
		func(*request) (any, error) {
			values, err := s.Engine.Catalog.Dynamic.All()
			settings.HideSecrets(values)
			return values, err
		},
	)
	s.onAdmin(
		"POST /brokers/configuration/{key}/{value}",
		auth.OnBroker("UPDATE_DYNAMIC_CONFIGURATION"),
		func(r *request) (any, error) {
			if slices.Contains(settings.RecordedKeys(), r.param("key")) {
				r.warn(recordedOnly)
			}
			return emptyOK{}, s.Engine.Catalog.Dynamic.Set(r.param("key"), r.param("value"))
		},
	)
	s.onAdmin(
		"DELETE /brokers/configuration/{key}",
		auth.OnBroker("DELETE_DYNAMIC_CONFIGURATION"),
		func(r *request) (any, error) { return emptyOK{}, s.Engine.Catalog.Dynamic.Delete(r.param("key")) },
	)

	s.onLookup("GET", auth.Lookup, func(r *request, topic names.Topic) (any, error) {
		addresses := s.Addresses
		_, err := s.Engine.Catalog.Policies.Bundle(topic)
		if err == nil {
			listener := cmp.Or(r.query("listenerName"), r.Header.Get("X-Pulsar-ListenerName"))
			addresses, err = s.Listeners.Lookup(listener, addresses)
		}
		s.Engine.Clients.CountLookup(err)
		return addresses, err
	})
	s.onLookup("GET /bundle", auth.GetBundle, func(_ *request, topic names.Topic) (any, error) {
		bundle, err := s.Engine.Catalog.Policies.Bundle(topic)
		return text(bundle), err
	})
}

type leader struct {
	ServiceURL string `json:"serviceUrl"`
	BrokerID   string `json:"brokerId"`
}

// checkOwnCluster refuses where Pulsar would send the client on to the other cluster.
func (s *Server) checkOwnCluster(cluster string) error {
	if _, err := s.Engine.Catalog.Clusters.Placement(cluster); err != nil ||
		cluster == s.Engine.Settings().ClusterName {
		return err
	}
	return api.Invalid("The bundled broker knows only the brokers of its own cluster, %s",
		s.Engine.Settings().ClusterName)
}

type ownership struct {
	Assignment   string `json:"broker_assignment"`
	IsControlled bool   `json:"is_controlled"`
	IsActive     bool   `json:"is_active"`
}

// ownedBundles lists those that have topics.
func (s *Server) ownedBundles(r *request) (any, error) {
	if r.param("broker") != s.BrokerID {
		return nil, api.NotFound("Broker id '%s' not found in available brokers.", r.param("broker"))
	}
	if err := s.checkOwnCluster(r.param("cluster")); err != nil {
		return nil, err
	}
	topics, err := s.Engine.Select(engine.Selection{})
	owned := map[string]ownership{}
	bundleOf := s.bundleFinder()
	for _, topic := range topics {
		if bundle, ok := bundleOf(topic); ok {
			owned[topic.Namespace.String()+"/"+bundle] = ownership{Assignment: "shared", IsActive: true}
		}
	}
	return owned, err
}

func (s *Server) shutDown(*request) (any, error) {
	if s.Shutdown == nil {
		return nil, api.NotAllowed("An in-process broker stops with the program that started it")
	}
	s.Shutdown()
	return nil, nil
}

// status lets an operator take the broker out of a load balancer by removing a file.
func (s *Server) status(r *request) (any, error) {
	if info, err := os.Stat(s.Engine.Settings().StatusFile); err != nil || !info.Mode().IsRegular() {
		return nil, api.NotFound("Not Found: the setting statusFilePath names no file")
	}
	r.response.Header().Set("Content-Type", "text/plain")
	return text("OK"), s.Engine.Health()
}

package web

import (
	"maps"
	"os"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/version"
)

func (s *Server) mountBrokers() {
	s.onAdmin("GET /brokers/health", func(*request) (any, error) { return text("ok"), s.Engine.Health() })
	s.onAdmin("GET /brokers/ready", func(*request) (any, error) { return text("ok"), nil })
	s.onAdmin("GET /brokers/version", func(*request) (any, error) { return text(version.Full()), nil })
	s.onAdmin("GET /brokers", func(*request) (any, error) { return []string{s.BrokerID}, nil })
	s.onAdmin("GET /brokers/{cluster}", func(r *request) (any, error) { return []string{s.BrokerID}, s.checkOwnCluster(r.param("cluster")) })
	s.onAdmin("GET /brokers/leaderBroker", func(*request) (any, error) { return leader{s.Addresses.HTTPURL, s.BrokerID}, nil })
	s.onAdmin("GET /brokers/{cluster}/{broker}/ownedNamespaces", s.ownedBundles)
	// It would name the metadata store and BookKeeper, and the bundled broker has neither.
	s.onAdmin("GET /brokers/internal-configuration", func(*request) (any, error) { return struct{}{}, nil })
	s.onAdmin("GET /brokers/backlog-quota-check", func(r *request) (any, error) { return noContent{}, s.Engine.CheckQuotas(r.Context()) })
	s.onAdmin("POST /brokers/shutdown", s.shutDown)
	s.mount("GET /status.html", s.status, "")

	s.onAdmin("GET /brokers/configuration", func(*request) (any, error) {
		return api.Set(slices.Concat(settings.DynamicKeys(), settings.RecordedKeys())), nil
	})
	s.onAdmin("GET /brokers/configuration/runtime", func(*request) (any, error) {
		values, err := s.Engine.DynamicSettings()
		if err == nil {
			maps.Copy(values, s.Engine.Settings().Values()) // What is in force beats what is only recorded.
		}
		return values, err
	})
	s.onAdmin("GET /brokers/configuration/values", func(*request) (any, error) { return s.Engine.DynamicSettings() })
	s.onAdmin("POST /brokers/configuration/{key}/{value}", func(r *request) (any, error) {
		if slices.Contains(settings.RecordedKeys(), r.param("key")) {
			r.warn(recordedOnly)
		}
		return emptyOK{}, s.Engine.SetDynamicSetting(r.param("key"), r.param("value"))
	})
	s.onAdmin("DELETE /brokers/configuration/{key}", func(r *request) (any, error) { return emptyOK{}, s.Engine.DeleteDynamicSetting(r.param("key")) })

	s.onLookup("GET", func(_ *request, topic names.Topic) (any, error) {
		_, err := s.Engine.Bundle(topic)
		return s.Addresses, err
	})
	s.onLookup("GET /bundle", func(_ *request, topic names.Topic) (any, error) {
		bundle, err := s.Engine.Bundle(topic)
		return text(bundle), err
	})
}

type leader struct {
	ServiceURL string `json:"serviceUrl"`
	BrokerID   string `json:"brokerId"`
}

// checkOwnCluster refuses where Pulsar would send the client on to the other cluster.
func (s *Server) checkOwnCluster(cluster string) error {
	if _, err := s.Engine.Placement(cluster); err != nil || cluster == s.Engine.Settings().ClusterName {
		return err
	}
	return api.Invalid("The bundled broker knows only the brokers of its own cluster, %s", s.Engine.Settings().ClusterName)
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
	owned, bundleOf := map[string]ownership{}, s.bundleFinder()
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

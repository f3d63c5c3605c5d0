package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/version"
)

func (s *Server) mountBrokers() {
	s.onAdmin("GET /brokers/health", func(*request) (any, error) { return text("ok"), s.Engine.Health() })
	s.onAdmin("GET /brokers/ready", func(*request) (any, error) { return text("ok"), nil })
	s.onAdmin("GET /brokers/version", func(*request) (any, error) { return text(version.Full()), nil })
	s.onAdmin("GET /brokers/configuration/runtime", func(*request) (any, error) { return s.Engine.Settings().Values(), nil })

	s.onLookup("GET", func(_ *request, topic names.Topic) (any, error) {
		_, err := s.Engine.Bundle(topic)
		return s.Addresses, err
	})
	s.onLookup("GET /bundle", func(_ *request, topic names.Topic) (any, error) {
		bundle, err := s.Engine.Bundle(topic)
		return text(bundle), err
	})
}

package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
)

func (s *Server) mountClusters() {
	s.onAdmin("GET /clusters", func(*request) (any, error) { return s.Engine.Clusters() })
	s.onAdmin("GET /clusters/{cluster}", func(r *request) (any, error) { return s.Engine.Cluster(r.param("cluster"), s.Addresses) })
	s.onAdmin("PUT /clusters/{cluster}", storeCluster(s.Engine.CreateCluster))
	s.onAdmin("POST /clusters/{cluster}", storeCluster(s.Engine.UpdateCluster))
	s.onAdmin("DELETE /clusters/{cluster}", func(r *request) (any, error) { return nil, s.Engine.DeleteCluster(r.param("cluster")) })
}

func storeCluster(store func(string, api.Cluster) error) handler {
	return func(r *request) (any, error) {
		cluster := api.NewCluster()
		if err := r.decode(&cluster); err != nil {
			return nil, err
		}
		if err := checkClusterURLs(cluster); err != nil {
			return nil, err
		}
		return nil, store(r.param("cluster"), cluster)
	}
}

func checkClusterURLs(c api.Cluster) error {
	for _, field := range []struct {
		value   *string
		schemes []string
		reason  string
	}{
		{c.ServiceURL, []string{"http"}, "Illegal service url, example: http://pulsar.example.com:8080"},
		{c.ServiceURLTLS, []string{"https"}, "Illegal service tls url, example: https://pulsar.example.com:8443"},
		{c.BrokerServiceURL, []string{"pulsar"}, "Illegal broker service url, example: pulsar://pulsar.example.com:6650"},
		{c.BrokerServiceURLTLS, []string{"pulsar+ssl"}, "Illegal broker service tls url, example: pulsar+ssl://pulsar.example.com:6651"},
		{c.ProxyServiceURL, []string{"pulsar", "pulsar+ssl"}, "Illegal proxy service url, example: pulsar+ssl://ats-proxy.example.com:4443 " +
			"or pulsar://ats-proxy.example.com:4080"},
	} {
		if field.value == nil || strings.TrimSpace(*field.value) == "" {
			continue
		}
		first, _, _ := strings.Cut(*field.value, ",") // Further hosts may follow.
		if parsed, err := url.Parse(first); err != nil || !slices.Contains(field.schemes, parsed.Scheme) {
			return api.Refuse(http.StatusBadRequest, "%s", field.reason)
		}
	}
	return nil
}

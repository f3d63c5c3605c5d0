package web

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func (s *Server) mountClusters() {
	s.onAdmin(
		"GET /clusters",
		auth.Authenticated,
		func(*request) (any, error) { return s.Engine.Catalog.Clusters.List() },
	)
	s.onAdmin(
		"GET /clusters/{cluster}",
		auth.OnCluster("GET_CLUSTER"),
		func(r *request) (any, error) { return s.Engine.Catalog.Clusters.Get(r.param("cluster"), s.Addresses) },
	)
	s.onAdmin("PUT /clusters/{cluster}",
		auth.OnCluster("CREATE_CLUSTER"), storeCluster(s.Engine.Catalog.Clusters.Create))
	s.onAdmin("POST /clusters/{cluster}",
		auth.OnCluster("UPDATE_CLUSTER"), storeCluster(s.Engine.Catalog.Clusters.Update))
	s.onAdmin(
		"DELETE /clusters/{cluster}",
		auth.OnCluster("DELETE_CLUSTER"),
		func(r *request) (any, error) { return nil, s.Engine.Catalog.Clusters.Delete(r.param("cluster")) },
	)
	s.onAdmin("GET /clusters/{cluster}/peers", auth.OnCluster("GET_PEER_CLUSTER"), func(r *request) (any, error) {
		cluster, err := s.Engine.Catalog.Clusters.Get(r.param("cluster"), s.Addresses)
		if cluster.PeerClusterNames == nil {
			return nil, err
		}
		return cluster.PeerClusterNames, err
	})
	s.onAdmin("POST /clusters/{cluster}/peers", auth.OnCluster("UPDATE_PEER_CLUSTER"), func(r *request) (any, error) {
		var peers []string
		if _, err := r.decodeOptional(&peers); err != nil {
			return nil, err
		}
		if len(peers) > 0 {
			r.warn(recordedOnly)
		}
		return nil, s.Engine.Catalog.Clusters.SetPeers(r.param("cluster"), peers)
	})
}

func storeCluster(store func(string, api.Cluster) error) handler {
	return func(r *request) (any, error) {
		body, err := r.body()
		if err != nil {
			return nil, err
		}
		if body == nil {
			return nil, api.Refuse(http.StatusBadRequest, "cluster data is required")
		}
		cluster := api.NewCluster()
		if err := api.Unmarshal(body, &cluster); err != nil {
			return nil, err
		}
		if namesTLSFactory(body) {
			r.warn("the TLS factory has no effect: it is Java code")
		}
		if err := checkClusterURLs(cluster); err != nil {
			return nil, err
		}
		return emptyOK{}, store(r.param("cluster"), cluster)
	}
}

// namesTLSFactory looks for the fields that Pulsar 5.0 has added to a cluster.
func namesTLSFactory(body []byte) bool {
	var factory struct {
		Class  string `json:"brokerClientTlsFactoryClassName"`
		Config string `json:"brokerClientTlsFactoryConfig"`
	}
	return json.Unmarshal(body, &factory) == nil && factory.Class+factory.Config != ""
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

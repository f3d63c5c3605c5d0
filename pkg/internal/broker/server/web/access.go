package web

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/ws"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// route is the only way to a handler. Whoever is not authenticated does not even learn which routes there are.
func (s *Server) route(w http.ResponseWriter, r *http.Request) (any, error) {
	s.mounting.Do(s.mountAll)
	found, params, missing := s.routes.find(r.Method, r.URL.EscapedPath())
	client, err := s.authenticate(w, r, found.rule)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(r.URL.EscapedPath(), ws.Prefix) {
		return nil, s.sockets.Serve(w, r, client)
	}
	if missing != nil {
		return nil, cmp.Or(s.refuseMissingFeature(r), missing)
	}
	request := &request{Request: r, response: w, params: params, client: client, pool: s.Engine.Memory.Requests}
	defer func() { request.pool.Release(request.reserved) }()
	if err := s.Guard.Check(client, found.rule, s.resource(request, found.pattern)); err != nil {
		s.Logger.Info("a request was not authorized",
			"client", r.RemoteAddr, "role", client.Role, "method", r.Method, "path", loggedPath(r))
		return nil, err
	}
	if err := request.checkRouteType(found.pattern); err != nil {
		return nil, err
	}
	result, err := found.handle(request)
	s.logRequest(request, found.pattern, err)
	return result, err
}

func (s *Server) authenticate(w http.ResponseWriter, r *http.Request, rule auth.Rule) (auth.Identity, error) {
	if rule == auth.Public && !s.Guard.GuestsOnly {
		return auth.Identity{}, s.Guard.CheckBrowser(r, auth.Identity{})
	}
	client, err := s.Guard.AuthenticateHTTP(w, r)
	if failure, ok := errors.AsType[*auth.Failure](err); ok {
		s.Logger.Info("a request was not authenticated", "client", r.RemoteAddr, "cause", failure.Cause)
		err = api.Refuse(http.StatusUnauthorized, "%s", failure.Reason)
	}
	return client, err
}

// resource reads the names as the handlers do. A malformed one is left out, so that no grant matches.
func (s *Server) resource(r *request, pattern string) auth.Resource {
	what := auth.Resource{
		Tenant:       r.param("tenant"),
		Subscription: r.subscription(),
		Cluster:      r.param("cluster"),
		Broker:       cmp.Or(r.param("broker"), s.BrokerID),
		IsChanged:    !strings.HasPrefix(pattern, http.MethodGet),
	}
	if ns, err := r.namespace(); err == nil {
		domain := names.Persistent
		if strings.Contains(pattern, "/"+string(names.NonPersistent)+"/") {
			domain = names.NonPersistent
		}
		what.Namespace = ns
		if r.params["topic"] != "" {
			what.Topic, _ = ns.Topic(domain, r.formParam("topic"))
		}
	}
	return what
}

// loggedPath leaves out the query, which may hold a token, and a setting's value.
func loggedPath(r *http.Request) string {
	const settings = "/brokers/configuration/"
	start, rest, isSetting := strings.Cut(r.URL.EscapedPath(), settings)
	if key, _, _ := strings.Cut(rest, "/"); isSetting {
		return start + settings + key
	}
	return start
}

// policyRule returns nil, which refuses everyone, for a policy that names no access.
func policyRule(access policy.Rule) auth.Rule {
	switch access {
	case "":
		return nil
	case policy.SuperUser:
		return auth.SuperUser
	case policy.TenantAdmin:
		return auth.TenantAdmin
	}
	return auth.Policy(access)
}

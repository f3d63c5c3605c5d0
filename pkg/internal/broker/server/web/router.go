package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// handler returns nil for an empty answer, a value of one of the types in reply.go, or any other to be written as JSON.
type handler func(*request) (any, error)

// node routes by path segment, and tries a literal before a {parameter}. http.ServeMux would not do:
// it refuses Pulsar's overlapping patterns, and it decodes and cleans paths in which users' names are encoded.
type node struct {
	literals  map[string]*node
	parameter *node
	methods   map[string]route
}

type route struct {
	// pattern is as in "GET /admin/v2/tenants/{tenant}".
	pattern string
	params  []string
	rule    auth.Rule
	handle  handler
}

func (n *node) add(pattern string, rule auth.Rule, handle handler) {
	method, path, _ := strings.Cut(pattern, " ")
	var params []string
	for segment := range strings.SplitSeq(path[1:], "/") {
		if name, ok := strings.CutPrefix(segment, "{"); ok {
			params = append(params, strings.TrimSuffix(name, "}"))
			if n.parameter == nil {
				n.parameter = new(node)
			}
			n = n.parameter
			continue
		}
		if n.literals == nil {
			n.literals = map[string]*node{}
		}
		if n.literals[segment] == nil {
			n.literals[segment] = new(node)
		}
		n = n.literals[segment]
	}
	if n.methods == nil {
		n.methods = map[string]route{}
	}
	if _, isTaken := n.methods[method]; isTaken {
		panic(fmt.Sprintf("the route %s is mounted twice", pattern))
	}
	n.methods[method] = route{pattern: pattern, params: params, rule: rule, handle: handle}
}

// find returns the parameters still encoded.
func (n *node) find(method, path string) (route, map[string]string, error) {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	m := matcher{method: method}
	found, ok := m.match(n, strings.Split(strings.Trim(path, "/"), "/"))
	switch {
	case !ok && m.isKnownPath:
		return route{}, nil, api.NotAllowed("Method Not Allowed")
	case !ok:
		return route{}, nil, api.NotFound("Not Found: the bundled broker has no route %s", path)
	}
	params := make(map[string]string, len(found.params))
	for i, name := range found.params {
		params[name] = m.values[i]
	}
	return found, params, nil
}

type matcher struct {
	method      string
	values      []string
	isKnownPath bool
}

func (m *matcher) match(n *node, segments []string) (route, bool) {
	if n == nil {
		return route{}, false
	}
	if len(segments) == 0 {
		m.isKnownPath = m.isKnownPath || len(n.methods) > 0
		found, ok := n.methods[m.method]
		return found, ok
	}
	if found, ok := m.match(n.literals[segments[0]], segments[1:]); ok || segments[0] == "" {
		return found, ok
	}
	m.values = append(m.values, segments[0])
	found, ok := m.match(n.parameter, segments[1:])
	if !ok {
		m.values = m.values[:len(m.values)-1]
	}
	return found, ok
}

package web

import "github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"

// Routes returns the pattern of every route, and a function that finds that of a request.
func Routes(e *engine.Engine) (patterns []string, find func(method, path string) string) {
	s := &Server{Options: Options{Engine: e}}
	s.mounting.Do(s.mountAll)
	var walk func(*node)
	walk = func(n *node) {
		if n == nil {
			return
		}
		for _, route := range n.methods {
			patterns = append(patterns, route.pattern)
		}
		for _, child := range n.literals {
			walk(child)
		}
		walk(n.parameter)
	}
	walk(&s.routes)
	return patterns, func(method, path string) string {
		found, _, _ := s.routes.find(method, path)
		return found.pattern
	}
}

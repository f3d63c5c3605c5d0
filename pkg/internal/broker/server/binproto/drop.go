package binproto

import (
	"maps"
	"slices"
)

// DropConnections cuts every connection as a network would, and returns when their producers and consumers are gone.
func (s *Server) DropConnections() {
	s.mu.Lock()
	conns := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()
	for _, c := range conns {
		_ = c.socket.Close() // Its client may have been quicker.
	}
	for _, c := range conns {
		<-c.ended
	}
}

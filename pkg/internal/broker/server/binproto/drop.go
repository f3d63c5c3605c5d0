package binproto

import (
	"maps"
	"slices"
)

// DropConnections cuts the chosen connections as a network would, and counts them once their producers and consumers
// are gone.
func (s *Server) DropConnections(isChosen func(address string) bool) int {
	s.mu.Lock()
	conns := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()
	conns = slices.DeleteFunc(conns, func(c *conn) bool { return !isChosen(c.Address()) })
	for _, c := range conns {
		_ = c.socket.Close() // Its client may have been quicker.
	}
	for _, c := range conns {
		<-c.ended
	}
	return len(conns)
}

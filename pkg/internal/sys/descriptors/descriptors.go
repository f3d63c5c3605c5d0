// Package descriptors divides the process's file descriptors, so that connections never take those that the log needs.
package descriptors

// reserved is for the log's segments, the metadata, the listeners, and connections that are being turned away.
const reserved = 160

// Shares is how many connections of each kind a broker can hold.
type Shares struct {
	Binary, HTTP, WebSocket int
}

// Available follows the limit as it is now, since another program can change it.
func Available() Shares { return sharesOf(limit()) }

func sharesOf(limit int) Shares {
	// An eighth is left for connections to other clusters.
	eighth := max((limit-min(reserved, limit/2))/8, 1)
	return Shares{Binary: 5 * eighth, HTTP: eighth, WebSocket: eighth}
}

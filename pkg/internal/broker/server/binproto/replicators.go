package binproto

import (
	"errors"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// Apache's replicator passes over any entry that is larger than the size that CONNECTED has announced, and a full chunk
// is, once it names its source. So a replicator is told no limit: what the broker cannot take then waits at the source.
// Any other producer needs the real limit, to cut its chunks. CONNECT does not say which of the two a client is, so the
// broker goes by the last producer from the same source, and closes the connection if that was the wrong guess.

const (
	sizeForReplicators = 1 << 30
	// maxReplicatorSources bounds the memory that clients can take by claiming to be replicators.
	maxReplicatorSources = 4096
)

var errWrongSize = errors.New("the announced message size does not suit this kind of producer")

// clientSource is all that is known of a client when it connects.
type clientSource struct {
	host, version string
}

func (c *conn) source() clientSource { return clientSource{host: c.host(), version: c.clientVersion} }

// replicatorSources is the sources whose last producer was a replicator. Its zero value is empty.
type replicatorSources struct {
	mu      sync.Mutex // a leaf
	sources map[clientSource]bool
}

func (r *replicatorSources) expects(source clientSource) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sources[source]
}

func (r *replicatorSources) set(source clientSource, isReplicator bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !isReplicator {
		delete(r.sources, source)
		return
	}
	if r.sources == nil || len(r.sources) >= maxReplicatorSources {
		r.sources = map[clientSource]bool{}
	}
	r.sources[source] = true
}

// checkAnnouncedSize fails if the producer must connect again to be told another size.
func (c *conn) checkAnnouncedSize(producerName string) error {
	isReplicator := wire.ReplicatorOrigin(producerName) != "" && c.isJavaClient()
	if isReplicator == c.forReplicator {
		return nil
	}
	c.replicators.set(c.source(), isReplicator)
	return errWrongSize
}

// isJavaClient also knows releases before 3.0, which give only their number.
func (c *conn) isJavaClient() bool {
	return strings.HasPrefix(c.clientVersion, "Pulsar-Java-") || strings.HasPrefix(c.clientVersion, "2.")
}
